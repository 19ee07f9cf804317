//! The kinds of fault that a mutant stands for.

/// They are in order of how much a survivor tells. A missed case comes before a constant that no test pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    MissingRaise,
    WrongCondition,
    WrongConnective,
    MissingCall,
    MissingAssignment,
    MissingResult,
    WrongBoundary,
    MissingMethod,
    MissingKeyword,
    WrongArithmetic,
    MissingBreak,
    MissingContinue,
    WrongValue,
    WrongText,
    /// In a text with no word in it: an empty one, punctuation, or a set of characters.
    WrongFiller,
    /// `self.name = None` is gone from a constructor.
    MissingPlaceholder,
}

impl Fault {
    /// Whether a survivor seldom stands for a bug.
    pub fn is_minor(self) -> bool {
        matches!(self, Self::WrongFiller | Self::MissingPlaceholder)
    }

    /// What a test would have to do to notice it.
    pub fn hint(self) -> &'static str {
        match self {
            Self::MissingRaise => "give an input that must raise here, and expect that error",
            Self::WrongCondition => {
                "try an input for which this is true and one for which it is false"
            }
            Self::WrongConnective => "try an input for which only one side is true",
            Self::MissingCall => "assert on the effect of this call",
            Self::MissingAssignment | Self::MissingPlaceholder => {
                "assert on what this statement changes"
            }
            Self::MissingResult => "assert on the value returned here",
            Self::WrongBoundary => "try an input for which the two sides are equal",
            Self::MissingMethod => "try an input that this call changes",
            Self::MissingKeyword => "try a case in which this argument differs from its default",
            Self::WrongArithmetic => "assert on a result, with operands other than 0 and 1",
            Self::MissingBreak => "try an input with more items after the one that ends the loop",
            Self::MissingContinue => "try an input with more items after the one that is skipped",
            Self::WrongValue | Self::WrongText | Self::WrongFiller => {
                "assert on a result that depends on this value"
            }
        }
    }
}
