//! A failure of the code's own making: its kind, and the words for it.

use serde::{Deserialize, Serialize};

use super::evidence::{Sources, place_of};
use super::facts::{Exception, Link, Stop};
use super::verdict::Cause;
use crate::common::text::brief;

/// What stands just before a name in messages about one that is not there. The last two are Django's,
/// for a model's field.
const BEFORE_A_MISSING_NAME: [&str; 5] = [
    "name '",
    "attribute '",
    "unexpected keyword argument '",
    "unexpected keyword arguments: '",
    "Cannot resolve keyword '",
];
const MISSING_NAME_ERRORS: [&str; 5] = [
    "NameError",
    "AttributeError",
    "ImportError",
    "TypeError",
    "FieldError",
];

/// Only the judge can make one, and only from a run in which it has found no obstacle. The cache
/// reads back those that the judge has made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    cause: Cause,
    error: String,
    clause: String,
    raised: Option<Box<Raised>>,
}

/// The exception that a test has failed with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Raised {
    pub class: String,
    pub message: String,
    /// It arose in the test's own files, and not inside the code.
    pub is_in_test: bool,
}

impl Failure {
    pub fn raised(&self) -> Option<&Raised> {
        self.raised.as_deref()
    }

    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The whole error, with its place.
    pub fn error(&self) -> &str {
        &self.error
    }

    /// What happened, as a clause: "`assert f() == 0` fails: 1 != 0".
    pub fn clause(&self) -> &str {
        self.clause.trim_end_matches('.')
    }

    pub(super) fn by_stop(stop: Stop) -> Self {
        let cause = match stop {
            Stop::OutOfCpu(_) | Stop::OutOfTime(_) => Cause::Timeout,
            Stop::Over(_) | Stop::Signal(_) | Stop::Exit(_) => Cause::Crash,
        };
        Self {
            cause,
            error: format!("Stopped: {stop}"),
            clause: stop.to_string(),
            raised: None,
        }
    }

    /// The test could not even start, which shows only that it needs something new.
    pub(super) fn by_absence(clause: String) -> Self {
        Self {
            cause: Cause::MissingName,
            error: clause.clone(),
            clause,
            raised: None,
        }
    }

    pub(super) fn of_framework(words: &str) -> Self {
        Self {
            cause: Cause::Exception,
            error: words.to_owned(),
            clause: brief(words, 280),
            raised: None,
        }
    }

    pub(super) fn by_exception(error: &Exception, sources: &dyn Sources) -> Self {
        let (head, place) = (error.head(), place_of(error, sources));
        let cause = cause_of(error, sources);
        let statement = error
            .places
            .iter()
            .rev()
            .find_map(|(file, line)| sources.statement(file, *line));
        let subject = statement.map_or("it".to_owned(), |statement| {
            format!("`{}`", brief(&statement, 120))
        });
        let raised = brief(&head.summary(), 200);
        let clause = match cause {
            Cause::Memory => format!("{subject} runs out of memory"),
            Cause::Assertion if head.message.is_empty() => format!("{subject} fails"),
            Cause::Assertion if is_assertion(&head) => {
                format!("{subject} fails: {}", brief(&head.message, 280))
            }
            _ if arose_in_test(error, sources) => format!("{subject} raises {raised}"),
            _ => format!("{subject} raises {raised}{place}"),
        };
        Self {
            cause,
            error: head.summary() + &place,
            clause,
            raised: Some(Box::new(Raised {
                class: head.types.into_iter().next().unwrap_or_default(),
                message: head.message,
                is_in_test: arose_in_test(error, sources),
            })),
        }
    }
}

fn cause_of(error: &Exception, sources: &dyn Sources) -> Cause {
    if error.is_out_of_memory() {
        Cause::Memory
    } else if !arose_in_test(error, sources) {
        Cause::Exception
    } else if lacks_a_new_name(error, sources) {
        Cause::MissingName
    } else if is_assertion(&error.head()) || is_raised_by_hand(error, sources) {
        Cause::Assertion
    } else {
        Cause::Exception
    }
}

fn arose_in_test(error: &Exception, sources: &dyn Sources) -> bool {
    error
        .places
        .last()
        .is_none_or(|(file, _)| sources.is_test(file))
}

/// `pytest.fail` and `pytest.raises` raise `Failed`.
fn is_assertion(link: &Link) -> bool {
    link.is("AssertionError") || link.is("Failed")
}

/// Whether the test's own `raise` made it, as a hand-written check does.
fn is_raised_by_hand(error: &Exception, sources: &dyn Sources) -> bool {
    let statement = error
        .places
        .last()
        .and_then(|(file, line)| sources.statement(file, *line));
    // It may follow a condition on the same line: `if wrong: raise ValueError`.
    let raises = |statement: String| statement.split(": ").any(|part| part.starts_with("raise "));
    error.head().by_raise && statement.is_some_and(raises)
}

fn lacks_a_new_name(error: &Exception, sources: &dyn Sources) -> bool {
    let head = error.head();
    missing_name(&head)
        .or(error.missing_module())
        .is_some_and(|name| is_new(name, sources))
}

/// `name` may be a file's, such as `rates.json`, or a module's, of which any part may be new.
pub(super) fn is_new(name: &str, sources: &dyn Sources) -> bool {
    name.split('.')
        .chain([name])
        .any(|part| sources.new_names().contains(part))
}

fn missing_name(link: &Link) -> Option<&str> {
    if link.is("FileNotFoundError") {
        return link
            .message
            .trim_end_matches('\'')
            .rsplit(['/', '\''])
            .next();
    }
    // The runner's stand-in for a missing name shows itself like this in any message.
    let is_about_a_name = MISSING_NAME_ERRORS.iter().any(|class| link.is(class))
        || link.message.contains("<missing name");
    if !is_about_a_name {
        return None;
    }
    let (_, rest) = BEFORE_A_MISSING_NAME
        .iter()
        .find_map(|words| link.message.split_once(words))?;
    rest.split('\'').next()
}
