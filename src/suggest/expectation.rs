//! Compares what a script came to on the two versions, and says what a test could assert.

use super::excerpt::Excerpt;
use crate::sandbox::observing::{Complaint, Ending, Name, Seen, Value, View};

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
    /// It is an instance of this class.
    IsA(Place, Name),
    Raises(Trouble),
    Warns(Trouble),
    DoesNotWarn,
    Prints(Excerpt),
    /// The subject raises nothing.
    Succeeds,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trouble {
    pub class: Name,
    /// Set if the class alone does not tell the versions apart.
    pub message: Option<Excerpt>,
}

/// The way to a value.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub root: Root,
    pub steps: Vec<Access>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Root {
    /// The value of the script's subject.
    Result,
    /// A variable, once the subject has run.
    Variable(String),
    /// The exception that the subject raises, which is of this class.
    Error(Name),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Access {
    Attribute(String),
    Item(Value),
    View(View),
}

impl Expectation {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Equals(place, _) | Self::Says(place, _) | Self::IsA(place, _) => Some(place),
            _ => None,
        }
    }

    /// Whether a bare `assert` cannot say it.
    pub fn needs_a_framework(&self) -> bool {
        let is_about_an_error = |place: &Place| matches!(place.root, Root::Error(_));
        matches!(self, Self::Raises(_) | Self::Warns(_))
            || self.place().is_some_and(is_about_an_error)
    }
}

impl Place {
    fn at(root: Root) -> Self {
        let steps = Vec::new();
        Self { root, steps }
    }

    /// The names of the attributes on the way.
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            Access::Attribute(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

/// `is_code` says whether a file is the project's own code.
pub fn between(control: &Seen, variant: &Seen, is_code: &dyn Fn(&str) -> bool) -> Vec<Expectation> {
    if !is_usable(control, is_code) || variant.ending == Ending::Unknown {
        return Vec::new();
    }
    let mut found = Vec::new();
    match (&control.ending, &variant.ending) {
        (Ending::Raised(error), Ending::Raised(other)) => {
            found.extend(trouble(error, std::slice::from_ref(other)).map(Expectation::Raises));
            found.extend(in_fields(error, other));
        }
        (Ending::Raised(error), _) => found.extend(trouble(error, &[]).map(Expectation::Raises)),
        (Ending::Returned(value), Ending::Returned(other)) => {
            compare(value, other, Place::at(Root::Result), &mut found);
            found.extend(in_effects(control, variant, is_code));
        }
        (Ending::Returned(value), failure) => {
            compare(value, &Value::Failed, Place::at(Root::Result), &mut found);
            found.extend(in_effects(control, variant, is_code));
            found.extend(matches!(failure, Ending::Raised(_)).then_some(Expectation::Succeeds));
        }
        (Ending::Unknown | Ending::SetUpFailed, _) => {}
    }
    found
}

/// The differences in what a subject has done beside returning: to its variables, and in warnings and output.
fn in_effects(control: &Seen, variant: &Seen, is_code: &dyn Fn(&str) -> bool) -> Vec<Expectation> {
    let mut found = Vec::new();
    let has_failed = !matches!(variant.ending, Ending::Returned(_));
    for (name, value) in &control.variables {
        let other = entry(&variant.variables, name).or(has_failed.then_some(&Value::Failed));
        if let Some(other) = other {
            compare(
                value,
                other,
                Place::at(Root::Variable(name.clone())),
                &mut found,
            );
        }
    }
    let is_own = |it: &&Complaint| it.raised_in.as_deref().is_some_and(is_code);
    let warning = control.warnings.iter().find(is_own);
    found.extend(
        warning
            .and_then(|it| trouble(it, &variant.warnings))
            .map(Expectation::Warns),
    );
    if control.warnings.is_empty() && variant.warnings.iter().any(|it| is_own(&it)) {
        found.push(Expectation::DoesNotWarn);
    }
    if control.printed != variant.printed {
        let excerpt = Excerpt::telling_apart(&control.printed, &variant.printed);
        found.push(Expectation::Prints(excerpt));
    }
    found
}

/// The differences in the attributes of two exceptions, such as a status or a position.
fn in_fields(error: &Complaint, other: &Complaint) -> Vec<Expectation> {
    let mut found = Vec::new();
    if let (Some(class), Some(own), Some(other)) = (&error.class, &error.object, &other.object) {
        compare(
            own,
            other,
            Place::at(Root::Error(class.clone())),
            &mut found,
        );
    }
    // Its class and its message are a `Trouble`.
    let is_field = |place: &Place| matches!(place.steps[..], [Access::Attribute(_), ..]);
    found.retain(|it| it.place().is_some_and(is_field));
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
                class,
                attributes,
                views,
            },
            _,
        ) => {
            let (other_class, other_attributes, other_views) = match other {
                Value::Object {
                    class,
                    attributes,
                    views,
                } => (class, &attributes[..], &views[..]),
                _ => (&None, &[][..], &[][..]),
            };
            for (name, value) in attributes {
                let access = Access::Attribute(name.as_str().into());
                within(access, value, entry(other_attributes, name));
            }
            for (view, value) in views {
                within(Access::View(*view), value, entry(other_views, view));
            }
            let own_class = class.clone().filter(|_| class != other_class);
            return found.extend(own_class.map(|it| Expectation::IsA(place, it)));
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
        // It may be too long to be asserted whole.
        (Value::Str(text), Value::None | Value::Failed) => {
            return found.push(Expectation::Says(place, Excerpt::opening(text)));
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
