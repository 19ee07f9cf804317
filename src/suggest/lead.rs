//! A lead is a script that tells the two versions apart. Its cost says how much less a reader would like
//! its test than the plainest one, and the cheapest is written.

use super::draft::Draft;
use super::excerpt::Excerpt;
use super::expectation::{Access, Expectation, Place, Root, Trouble};
use super::fault::Fault;
use super::literal::{self, Imports};
use super::script::Script;
use super::syntax;
use super::test_file::{Style, TestFile};
use crate::sandbox::observing::{Ending, Name, Seen, Value, View};

/// A longer expected value is too much to check by eye.
const LONGEST_LITERAL: usize = 160;
/// Words are easier to check than data.
const LONGEST_TEXT: usize = 240;

#[derive(Clone)]
pub struct Lead {
    pub script: Script,
    pub on_variant: Seen,
    pub expectation: Expectation,
    pub cost: u32,
}

impl Lead {
    /// With the cheapest of `expectations`. `None` if none of them can be written.
    pub fn best(
        script: Script,
        expectations: Vec<Expectation>,
        on_variant: Seen,
        fault: &Fault,
        file: &TestFile,
    ) -> Option<Self> {
        let places = expectations.iter().filter_map(Expectation::place);
        let fields = places.filter_map(|it| it.attributes().next());
        let costs = Costs {
            most_reads: fields.map(|it| file.times_named(it)).max().unwrap_or(0),
            script: &script,
            on_variant: &on_variant,
            fault,
            file,
        };
        let with_cost = |it| Some((costs.of_expectation(&it)?, it));
        let mut priced: Vec<_> = expectations.into_iter().filter_map(with_cost).collect();
        priced.sort_by_key(|(cost, _)| *cost);
        let is_writable = |(_, it): &(_, _)| Draft::new(&script, it, fault, file).is_some();
        let (cost, expectation) = priced.into_iter().find(is_writable)?;
        let cost = cost + costs.of_script();
        Some(Self {
            script,
            on_variant,
            expectation,
            cost,
        })
    }
}

/// Each gives `None` for what nobody would write.
struct Costs<'a> {
    /// How often the test file reads its favourite among the attributes that differ.
    most_reads: usize,
    script: &'a Script,
    on_variant: &'a Seen,
    fault: &'a Fault,
    file: &'a TestFile,
}

impl Costs<'_> {
    fn of_script(&self) -> u32 {
        let script = self.script;
        // The subject is then beside the point, and a shorter script will show the same.
        let fails_early = self.on_variant.ending == Ending::SetUpFailed;
        // A name that the file has already is the way in which its tests call the code.
        3 * script.imports().count() as u32
            + 2 * script.oddness
            + 3 * script.set_up().len().min(6) as u32
            + script.text().len() as u32 / 25
            + (script.text().lines().count() - script.statements.len()) as u32
            + 4 * u32::from(fails_early)
    }

    fn of_expectation(&self, expectation: &Expectation) -> Option<u32> {
        match expectation {
            Expectation::Equals(_, Value::Bool(false)) if self.has_varied_an_equality() => None,
            Expectation::Equals(place, value) => {
                let emptiness = self.of_emptiness(place, value);
                Some(self.of_place(place)? + of_literal(value)? + emptiness)
            }
            // A piece of a `repr` cannot be read without the rest.
            Expectation::Says(place, Excerpt::Start(_) | Excerpt::Part(_))
                if place.steps.contains(&Access::View(View::Repr)) =>
            {
                None
            }
            Expectation::Says(place, text) => Some(self.of_place(place)? + of_text(text)?),
            Expectation::IsA(place, class) if self.is_made_by(class, place) => None,
            Expectation::IsA(place, _) => Some(self.of_place(place)? + 11),
            Expectation::Raises(trouble) => of_trouble(trouble),
            Expectation::Warns(trouble) => Some(of_trouble(trouble)? + 4),
            Expectation::Prints(text) if self.file.style == Style::Pytest => {
                Some(of_text(text)? + 6)
            }
            Expectation::Prints(_) => None,
            Expectation::DoesNotWarn => Some(9),
            Expectation::Succeeds => Some(12),
        }
    }

    /// If so, every value differs between the versions, though few have to do with the fault.
    fn variant_fails(&self) -> bool {
        !matches!(self.on_variant.ending, Ending::Returned(_))
    }

    /// The same holds for the fields of a result that the variant does not give at all.
    fn variant_has_no_result(&self) -> bool {
        self.variant_fails() || self.on_variant.ending == Ending::Returned(Value::None)
    }

    /// That a changed input no longer equals the old answer says nothing about what it does give.
    fn has_varied_an_equality(&self) -> bool {
        let function = self.fault.function.as_ref();
        let is_about_equality =
            function.is_some_and(|it| ["__eq__", "__ne__"].contains(&&*it.name));
        let subject = self.script.subject().value.as_ref();
        self.script.oddness > 0 && !is_about_equality && subject.is_some_and(|it| it.is_equality)
    }

    /// If all the fields of a result differ, the one that the file reads most is what the result is for.
    fn of_a_minor_field(&self, place: &Place) -> u32 {
        let field = place.attributes().next();
        let is_minor = field.is_some_and(|it| self.file.times_named(it) < self.most_reads);
        4 * u32::from(is_minor && self.variant_has_no_result())
    }

    /// Where a call only has to succeed, an empty field of its result says least.
    fn of_emptiness(&self, place: &Place, value: &Value) -> u32 {
        let is_empty = match value {
            Value::None | Value::Named(_) | Value::Bool(_) | Value::Int(0) => true,
            Value::List(items) | Value::Tuple(items) => items.is_empty(),
            Value::Dict(pairs) => pairs.is_empty(),
            _ => false,
        };
        match value {
            _ if is_empty && self.variant_has_no_result() && !place.steps.is_empty() => 12,
            Value::None if self.variant_fails() && !self.subject_returns_a_value() => 13,
            Value::None | Value::Named(_) => 5,
            _ => 0,
        }
    }

    /// Whether `place` is plainly an instance of `class`, since the subject calls that.
    fn is_made_by(&self, class: &Name, place: &Place) -> bool {
        let callee = self.script.subject().callee.as_deref();
        place.steps.is_empty() && class.path.as_str().rsplit('.').next() == callee
    }

    fn subject_returns_a_value(&self) -> bool {
        let subject = self.script.subject();
        let mut signatures = self.fault.signatures.iter();
        !subject.binds.is_empty()
            || signatures.any(|it| it.returns_a_value && Some(&it.name) == subject.callee.as_ref())
    }

    fn of_place(&self, place: &Place) -> Option<u32> {
        let mut sum = match &place.root {
            Root::Result => 0,
            Root::Variable(name) if self.variant_fails() && !self.may_change(name, place) => {
                return None;
            }
            Root::Variable(_) => 2,
            Root::Error(_) => 9,
        };
        for step in &place.steps {
            sum += match step {
                // A test of a constant would only say it twice.
                Access::Attribute(name) if !name.contains(char::is_lowercase) => return None,
                // It only holds the message again.
                Access::Attribute(name)
                    if name == "args" && matches!(place.root, Root::Error(_)) =>
                {
                    return None;
                }
                // What the tests already read is known to be meant for callers.
                Access::Attribute(name) if self.file.words.contains(name) => 2,
                Access::Attribute(name) if self.fault.clues.mentions(name) => 6,
                Access::Attribute(_) => 10,
                Access::Item(key) => literal::of(key, &mut Imports::new()).map(|_| 3)?,
                Access::View(View::List | View::Dict) => 1,
                Access::View(View::Str) => 2,
                Access::View(View::Len) => 5,
                Access::View(View::Repr) => 14,
            };
        }
        Some(sum + self.of_a_minor_field(place))
    }

    /// Whether the subject is likely to have changed `place`, which is within `variable`.
    fn may_change(&self, variable: &str, place: &Place) -> bool {
        let mut words = syntax::words(&self.script.subject().text).filter(|it| *it != "del");
        match place.steps.first() {
            Some(Access::Attribute(name)) => self.fault.clues.changed_attributes.contains(name),
            Some(Access::View(View::Repr)) => false,
            Some(Access::View(_)) => words.next() == Some(variable),
            Some(Access::Item(_)) | None => !self.subject_returns_a_value(),
        }
    }
}

fn of_literal(value: &Value) -> Option<u32> {
    let text = literal::of(value, &mut Imports::new())?;
    let length = text.len() as u32;
    (text.len() <= LONGEST_LITERAL && !has_an_address(&text))
        .then_some(length / 20 + length.saturating_sub(60) / 5)
}

fn has_an_address(text: &str) -> bool {
    text.contains(" at 0x")
}

fn of_text(excerpt: &Excerpt) -> Option<u32> {
    let is_partial = !matches!(excerpt, Excerpt::Whole(_));
    // "Must be at least None" shows an input that the code was never meant for.
    let shows_misuse = syntax::words(excerpt.text()).any(|word| word == "None");
    let text = literal::string(excerpt.text());
    let cost = text.len() as u32 / 16 + 6 * u32::from(is_partial) + 10 * u32::from(shows_misuse);
    (text.len() <= LONGEST_TEXT && !has_an_address(&text)).then_some(cost)
}

fn of_trouble(trouble: &Trouble) -> Option<u32> {
    literal::name(&trouble.class, &mut Imports::new())?;
    match &trouble.message {
        Some(message) => Some(8 + of_text(message)? / 2),
        None => Some(2),
    }
}
