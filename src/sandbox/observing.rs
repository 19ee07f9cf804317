//! What the runner is asked, and what it reports, in the search for a missing test. It is the same for
//! snippets and projects. User code could have written any report, so nothing in one is ever source text.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};

use super::results::Lines;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Task<'a> {
    /// Report a [`Visit`] for each call of a function in a test file, and a [`Use`] for some of the code's.
    Follow {
        /// The test file by whose globals values are named.
        home: &'a str,
        test_files: &'a BTreeSet<String>,
        /// The files whose lines are to be reported.
        code_files: &'a BTreeSet<String>,
    },
    /// Report what is [`Seen`] of each script, in order, when a test calls `__claimcheck__.run_scripts`.
    Run {
        scripts: &'a [Program],
        watches_surroundings: bool,
    },
}

/// A script as the runner takes it.
#[derive(Debug, Clone, Serialize)]
pub struct Program {
    pub fixtures: Vec<String>,
    pub set_up: Vec<String>,
    /// The last statement, which is the one that is observed.
    pub subject: String,
    pub is_expression: bool,
    /// To be described at the end.
    pub variables: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observed {
    Visit(Visit),
    Use(Use),
    Script(#[serde(deserialize_with = "seen_or_unknown")] Box<Seen>),
}

/// A report is matched to its script by its place, so one with a name that is no name must not drop out.
fn seen_or_unknown<'de, D: Deserializer<'de>>(report: D) -> Result<Box<Seen>, D::Error> {
    let report = serde_json::Value::deserialize(report)?;
    Ok(serde_json::from_value(report).unwrap_or_default())
}

/// All that was seen in following some tests.
#[derive(Debug, Default)]
pub struct Followed {
    pub visits: Vec<Visit>,
    pub uses: Vec<Use>,
}

/// One call of a public function of the code, at any depth beneath a test: `receiver.attribute(arguments)`.
#[derive(Debug, Clone, Deserialize)]
pub struct Use {
    pub test: String,
    /// The function itself, or the object or the class whose method it is. For a constructor, what it makes.
    pub receiver: Value,
    pub attribute: Option<Dotted>,
    /// `None` for a property or a constructor.
    pub arguments: Option<Arguments>,
    pub is_async: bool,
    /// The lines of the code that it ran.
    pub lines: Lines,
}

/// One call of a test, of its set-up or of a helper. It is reported as it returns.
#[derive(Debug, Clone, Deserialize)]
pub struct Visit {
    pub test: String,
    pub file: String,
    pub function: String,
    /// The function's first, which may be a decorator's.
    pub line: u32,
    pub steps: Vec<Step>,
}

/// One line of a visit.
#[derive(Debug, Clone, Deserialize)]
pub struct Step {
    pub line: u32,
    /// Those that have changed since the step before. An attribute of the test case is `self.name`.
    pub variables: BTreeMap<String, Value>,
    /// The lines of the code that it ran.
    pub lines: Lines,
    #[serde(default)]
    pub has_raised: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub ending: Ending,
    pub variables: Vec<(String, Value)>,
    /// Those of the subject alone.
    pub warnings: Vec<Complaint>,
    pub printed: String,
    /// It read a clock, the working folder or the command line, or drew a random number.
    pub reads_surroundings: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It took too long or too much memory, or was never reached.
    #[default]
    Unknown,
    SetUpFailed,
    Returned(Value),
    Raised(Complaint),
}

/// An exception or a warning.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Complaint {
    pub class: Option<Name>,
    /// The names of its class and of that one's bases.
    pub kinds: Vec<String>,
    pub message: String,
    /// The user's file with the `raise` statement that it came from, if it came from one.
    #[serde(default)]
    pub raised_in: Option<String>,
    /// The exception itself, if `raised_in` is set.
    #[serde(default)]
    pub object: Option<Box<Value>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Python's `repr`, since JSON has no infinity.
    Float(String),
    Str(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    Frozenset(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    /// A class, a function, a module or a member of an enum.
    Named(Name),
    /// A date, a decimal or the like.
    Made(Call),
    /// An object that a test has used, as the call that made it.
    Built(Call),
    /// An object that a script has come to, as it reads from outside.
    Object {
        class: Option<Name>,
        attributes: Vec<(Dotted, Value)>,
        views: Vec<(View, Value)>,
    },
    /// It is too large, or cannot be described.
    Opaque,
    /// Reading it raised an error.
    Failed,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Call {
    pub callee: Name,
    pub arguments: Arguments,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Dotted, Value)>,
}

/// A built-in function through which an object was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Str,
    Repr,
    Len,
    Dict,
    List,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Name {
    pub path: Dotted,
    /// Set if the test file does not have the first part of the path.
    #[serde(default)]
    pub import: Option<Origin>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Origin {
    /// `None` for a module that is in no package.
    pub module: Option<Dotted>,
}

/// Identifiers with dots between them, and nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Dotted(String);

impl Dotted {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Dotted {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_identifier = |part: &str| {
            part.starts_with(|it: char| !it.is_numeric())
                && part.chars().all(|it| it.is_alphanumeric() || it == '_')
        };
        match text.split('.').all(is_identifier) {
            true => Ok(Self(text)),
            false => Err("not a name"),
        }
    }
}

impl Observed {
    pub fn scripts(all: impl IntoIterator<Item = Self>) -> Vec<Seen> {
        let script = |it| match it {
            Self::Script(seen) => Some(*seen),
            Self::Visit(_) | Self::Use(_) => None,
        };
        all.into_iter().filter_map(script).collect()
    }

    pub fn followed(all: impl IntoIterator<Item = Self>) -> Followed {
        let mut followed = Followed::default();
        for observed in all {
            match observed {
                Self::Visit(visit) => followed.visits.push(visit),
                Self::Use(it) => followed.uses.push(it),
                Self::Script(_) => {}
            }
        }
        followed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_with_a_bad_name_keeps_its_place() {
        let report = r#"{"script": {"ending": {"returned": {"named": {"path": "Box[int]"}}}}}"#;
        let observed = serde_json::from_str(report).ok();
        assert_eq!(Observed::scripts(observed), [Seen::default()]);
    }
}
