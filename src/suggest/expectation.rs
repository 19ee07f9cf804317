//! Compares what a script came to on the two versions, and says what a test could assert.

use super::excerpt::Excerpt;
use super::literal::{self, Imports};
use super::test_file::{Style, TestFile};
use crate::sandbox::observing::{Complaint, Ending, Name, Seen, Value, View};

/// A longer expected value is too much to check by eye.
const LONGEST_LITERAL: usize = 160;
/// Nobody expects these of the code, even where it raises them itself.
const NEVER_EXPECTED: [&str; 4] = [
    "AssertionError",
    "RecursionError",
    "NameError",
    "KeyboardInterrupt",
];

/// Something that holds on the code and not on the variant.
#[derive(Debug, Clone, PartialEq)]
pub enum Expectation {
    Equals(Place, Value),
    Says(Place, Excerpt),
    Raises(Trouble),
    Warns(Trouble),
    Prints(Excerpt),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trouble {
    pub class: Name,
    /// Set if the class alone does not tell the versions apart.
    pub message: Option<Excerpt>,
}

/// The way to a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    /// `None` for the value of the script's subject.
    pub variable: Option<String>,
    pub steps: Vec<Access>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Access {
    Attribute(String),
    Item(Value),
    View(View),
}

/// `is_code` says whether a file is the project's own code.
pub fn between(control: &Seen, variant: &Seen, is_code: &dyn Fn(&str) -> bool) -> Vec<Expectation> {
    let mut found = Vec::new();
    match (&control.ending, &variant.ending) {
        (_, Ending::Unknown) | (Ending::Unknown | Ending::SetUpFailed, _) => {}
        (Ending::Raised(error), other) if is_meant(error, is_code) => {
            let others = match other {
                Ending::Raised(other) => std::slice::from_ref(other),
                _ => &[],
            };
            found.extend(trouble(error, others).map(Expectation::Raises));
        }
        (Ending::Raised(_), _) => {}
        (Ending::Returned(value), other) => {
            let other = match other {
                Ending::Returned(other) => other,
                _ => &Value::Failed,
            };
            compare(value, other, Place::default(), &mut found);
            for (name, value) in &control.variables {
                let place = Place {
                    variable: Some(name.clone()),
                    steps: Vec::new(),
                };
                match variant.variables.iter().find(|(other, _)| other == name) {
                    Some((_, other)) => compare(value, other, place, &mut found),
                    None if *other == Value::Failed => compare(value, other, place, &mut found),
                    None => {}
                }
            }
            let warning = control
                .warnings
                .iter()
                .find(|it| it.raised_in.as_deref().is_some_and(is_code))
                .and_then(|it| trouble(it, &variant.warnings));
            found.extend(warning.map(Expectation::Warns));
            if control.printed != variant.printed && !control.printed.is_empty() {
                found.push(Expectation::Prints(Excerpt::telling_apart(
                    &control.printed,
                    &variant.printed,
                )));
            }
        }
    }
    found
}

/// Whether a test could be made of a script that came to this on the code.
pub fn is_usable(control: &Seen, is_code: &dyn Fn(&str) -> bool) -> bool {
    match &control.ending {
        Ending::Returned(_) => true,
        Ending::Raised(error) => is_meant(error, is_code),
        Ending::Unknown | Ending::SetUpFailed => false,
    }
}

/// An error that the code only lets through is an accident of today's way of writing it.
fn is_meant(error: &Complaint, is_code: &dyn Fn(&str) -> bool) -> bool {
    error.raised_in.as_deref().is_some_and(is_code)
        && !error
            .kinds
            .iter()
            .any(|kind| NEVER_EXPECTED.contains(&kind.as_str()))
}

fn trouble(own: &Complaint, others: &[Complaint]) -> Option<Trouble> {
    let kind = own.kinds.first()?;
    let message = match others.iter().find(|other| other.kinds.contains(kind)) {
        Some(other) if other.message == own.message => return None,
        Some(other) => Some(Excerpt::telling_apart(&own.message, &other.message)),
        None => None,
    };
    Some(Trouble {
        class: own.class.clone()?,
        message,
    })
}

fn compare(value: &Value, other: &Value, place: Place, found: &mut Vec<Expectation>) {
    if are_equal(value, other) {
        return;
    }
    let mut within = |access: Access, value: &Value, other: Option<&Value>| {
        let mut place = place.clone();
        place.steps.push(access);
        compare(value, other.unwrap_or(&Value::Failed), place, found);
    };
    let length = |items: usize| Value::Int(items as i64);
    match (value, other) {
        (
            Value::Object {
                attributes, views, ..
            },
            _,
        ) => {
            let (other_attributes, other_views) = match other {
                Value::Object {
                    attributes, views, ..
                } => (&attributes[..], &views[..]),
                _ => (&[][..], &[][..]),
            };
            for (name, value) in attributes {
                within(
                    Access::Attribute(name.as_str().into()),
                    value,
                    entry(other_attributes, name),
                );
            }
            for (view, value) in views {
                within(Access::View(*view), value, entry(other_views, view));
            }
        }
        (Value::List(items), Value::List(others)) | (Value::Tuple(items), Value::Tuple(others)) => {
            let mut pairs = items.iter().zip(others).enumerate();
            if let Some((at, (item, other))) = pairs.find(|(_, (a, b))| !are_equal(a, b)) {
                within(Access::Item(length(at)), item, Some(other));
            }
            within(
                Access::View(View::Len),
                &length(items.len()),
                Some(&length(others.len())),
            );
        }
        (Value::List(items) | Value::Tuple(items), _) => {
            items
                .iter()
                .take(1)
                .for_each(|item| within(Access::Item(length(0)), item, None));
        }
        (Value::Dict(pairs), _) => {
            let others = match other {
                Value::Dict(others) => &others[..],
                _ => &[],
            };
            for (key, item) in pairs {
                within(Access::Item(key.clone()), item, entry(others, key));
            }
        }
        (Value::Str(text), Value::Str(other)) => {
            return found.push(Expectation::Says(
                place,
                Excerpt::telling_apart(text, other),
            ));
        }
        _ => {}
    }
    found.push(Expectation::Equals(place, value.clone()));
}

fn entry<'a, Key: PartialEq>(pairs: &'a [(Key, Value)], key: &Key) -> Option<&'a Value> {
    pairs.iter().find(|(other, _)| other == key).map(|it| &it.1)
}

/// As Python's `==` has it, where that is more lenient.
fn are_equal(first: &Value, second: &Value) -> bool {
    let all_equal = |a: &[Value], b: &[Value]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b))
    };
    match (first, second) {
        (Value::Int(whole), Value::Float(text)) | (Value::Float(text), Value::Int(whole)) => {
            text.parse() == Ok(*whole as f64)
        }
        (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => all_equal(a, b),
        (Value::Dict(a), Value::Dict(b)) => {
            let is_in_both =
                |(key, item): &(Value, Value)| entry(b, key).is_some_and(|it| are_equal(item, it));
            a.len() == b.len() && a.iter().all(is_in_both)
        }
        _ => first == second,
    }
}

impl Expectation {
    /// How much less a reader would like it than the plainest assertion. `None` if it cannot be written.
    pub fn awkwardness(&self, file: &TestFile) -> Option<u32> {
        let of_literal = |value: &Value| {
            let text = literal::of(value, &mut Imports::new())?;
            let is_an_address = text.contains(" at 0x");
            let length = text.len() as u32;
            (text.len() <= LONGEST_LITERAL && !is_an_address)
                .then_some(length / 20 + length.saturating_sub(60) / 5)
        };
        let of_text = |it: &Excerpt| {
            let is_partial = !matches!(it, Excerpt::Whole(_));
            Some(of_literal(&Value::Str(it.text().into()))? + 4 * u32::from(is_partial))
        };
        let of_trouble = |trouble: &Trouble| {
            literal::name(&trouble.class, &mut Imports::new())?;
            trouble
                .message
                .as_ref()
                .map_or(Some(2), |it| Some(8 + of_text(it)? / 2))
        };
        match self {
            Self::Equals(place, value) => {
                // Where a call only has to succeed, an empty field of its result says least.
                let is_nothing = match value {
                    Value::None | Value::Named(_) => true,
                    Value::List(items) | Value::Tuple(items) => {
                        items.is_empty() && !place.steps.is_empty()
                    }
                    Value::Dict(pairs) => pairs.is_empty() && !place.steps.is_empty(),
                    _ => false,
                };
                Some(place.awkwardness(file)? + of_literal(value)? + 5 * u32::from(is_nothing))
            }
            Self::Says(place, text) => Some(place.awkwardness(file)? + of_text(text)?),
            Self::Raises(trouble) => of_trouble(trouble),
            Self::Warns(trouble) => Some(of_trouble(trouble)? + 4),
            Self::Prints(text) if file.style == Style::Pytest => Some(of_text(text)? + 6),
            Self::Prints(_) => None,
        }
    }
}

impl Place {
    fn awkwardness(&self, file: &TestFile) -> Option<u32> {
        let mut sum = u32::from(self.variable.is_some()) * 2;
        for step in &self.steps {
            sum += match step {
                // What the tests already read is known to be meant for callers.
                Access::Attribute(name) if file.words.contains(name) => 2,
                Access::Attribute(_) => 10,
                Access::Item(key) => literal::of(key, &mut Imports::new()).map(|_| 3)?,
                Access::View(View::List | View::Dict) => 1,
                Access::View(View::Str) => 2,
                Access::View(View::Len) => 5,
                Access::View(View::Repr) => 16,
            };
        }
        Some(sum)
    }
}
