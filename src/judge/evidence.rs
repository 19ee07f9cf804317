//! What an exception from the sandbox shows: a real failure of some kind, or nothing at all.

use std::collections::BTreeSet;

use crate::common::text::{brief, clip};
use crate::judge::verdict::{Cause, Failure, Outcome};
use crate::sandbox::snippet::protocol::{Exception, Link, TestResult};

/// The errors that confinement causes. `EXDEV` is how Landlock refuses a link or a move.
const DENIALS: [i32; 6] = [
    libc::EACCES,
    libc::EPERM,
    libc::ENOSYS,
    libc::EFBIG,
    libc::EXDEV,
    libc::EMFILE,
];
/// What stands just before a name in Python's messages about one that is not there.
const MISSING: [&str; 3] = ["name '", "attribute '", "unexpected keyword argument '"];

/// What is known of the sources that an exception came from.
pub trait Sources {
    /// The name that the user knows a file by.
    fn label(&self, file: &str) -> String;
    fn is_test(&self, file: &str) -> bool;
    /// The statement at a line of a test file.
    fn statement(&self, file: &str, line: u32) -> Option<String>;
    /// Names that the fix introduced.
    fn new_names(&self) -> &BTreeSet<String>;
    fn advice_on_missing_module(&self) -> &'static str;
    fn advice_on_denial(&self, denial: &Link) -> String;
}

/// A test's id without its parameters.
pub fn function_of(id: &str) -> &str {
    // The file's path may hold a bracket too.
    let start = id.find(".py::").unwrap_or(0);
    id[start..].find('[').map_or(id, |at| &id[..start + at])
}

impl TestResult {
    pub fn outcome(&self, sources: &dyn Sources, most_characters: usize) -> Outcome {
        match (&self.error, &self.skipped) {
            (Some(error), _) => error.outcome(sources, most_characters),
            (None, Some(why)) => Outcome::Skipped(brief(why, 200)),
            (None, None) => Outcome::Passed,
        }
    }
}

impl Link {
    /// "IndexError: list index out of range".
    pub fn summary(&self) -> String {
        let class = self.types.first().map_or("Exception", String::as_str);
        if self.message.is_empty() {
            class.to_owned()
        } else {
            format!("{class}: {}", self.message)
        }
    }

    pub fn is_denial(&self) -> bool {
        // Looking up a host, and SQLite, do not pass on the system's error number.
        let by_system = self.errno.is_some_and(|number| DENIALS.contains(&number))
            || self.is("gaierror")
            || (self.is("OperationalError")
                && self.message.contains("unable to open database file"));
        !self.by_raise
            && (by_system || (self.is("RuntimeError") && self.message.contains("start new thread")))
    }

    fn missing_name(&self) -> Option<&str> {
        if self.is("FileNotFoundError") {
            return self
                .message
                .trim_end_matches('\'')
                .rsplit(['/', '\''])
                .next();
        }
        let may_be = ["NameError", "AttributeError", "ImportError", "TypeError"]
            .iter()
            .any(|class| self.is(class))
            || self.message.contains("<missing name");
        let rest = MISSING
            .iter()
            .find_map(|words| self.message.split_once(words))
            .filter(|_| may_be)?
            .1;
        rest.split('\'').next()
    }
}

impl Exception {
    pub fn head(&self) -> Link {
        self.chain.first().cloned().unwrap_or_default()
    }

    /// " (test_code line 2)", for the innermost of the user's frames.
    pub fn place(&self, sources: &dyn Sources) -> String {
        self.places
            .last()
            .map(|(file, line)| format!(" ({} line {line})", sources.label(file)))
            .unwrap_or_default()
    }

    /// The module whose import failed, if that is what this is.
    pub fn missing_module(&self) -> Option<&str> {
        let head = self
            .chain
            .first()
            .filter(|head| head.is("ModuleNotFoundError"))?;
        head.message
            .strip_prefix("No module named '")?
            .split('\'')
            .next()
    }

    /// Why this is no evidence about the code, if it is not.
    pub fn obstacle(&self, sources: &dyn Sources) -> Option<String> {
        let place = self.place(sources);
        if let Some(denial) = self.chain.iter().find(|link| link.is_denial()) {
            let (what, advice) = (
                brief(&denial.summary(), 200),
                sources.advice_on_denial(denial),
            );
            return Some(format!(
                "The sandbox denied something that the test needs{place}: {what}. {advice}"
            ));
        }
        let is_new = |module: &&str| {
            module
                .split('.')
                .any(|part| sources.new_names().contains(part))
        };
        let module = self.missing_module().filter(|module| !is_new(module))?;
        Some(format!(
            "The module `{}` is not installed{place}. {}",
            brief(module, 100),
            sources.advice_on_missing_module()
        ))
    }

    pub fn outcome(&self, sources: &dyn Sources, most_characters: usize) -> Outcome {
        if let Some(obstacle) = self.obstacle(sources) {
            return Outcome::Void(obstacle);
        }
        let (head, place) = (self.head(), self.place(sources));
        let raised_in_test = self
            .places
            .last()
            .is_none_or(|(file, _)| sources.is_test(file));
        let is_new = |name: &str| {
            name.split('.')
                .chain([name])
                .any(|part| sources.new_names().contains(part))
        };
        let cause = if self.is_out_of_memory() {
            Cause::Memory
        } else if raised_in_test
            && head
                .missing_name()
                .or(self.missing_module())
                .is_some_and(is_new)
        {
            Cause::MissingName
        } else if raised_in_test
            && (head.is("AssertionError") || head.is("Failed") || self.is_raised_by_test(sources))
        {
            Cause::Assertion
        } else {
            Cause::Exception
        };
        let statement = self
            .places
            .iter()
            .rev()
            .find_map(|(file, line)| sources.statement(file, *line));
        let subject = statement.map_or("it".to_owned(), |statement| {
            format!("`{}`", brief(&statement, 120))
        });
        let clause = match cause {
            Cause::Memory => format!("{subject} runs out of memory"),
            Cause::Assertion if head.message.is_empty() => format!("{subject} fails"),
            Cause::Assertion if head.is("AssertionError") || head.is("Failed") => {
                format!("{subject} fails: {}", brief(&head.message, 280))
            }
            _ if raised_in_test => format!("{subject} raises {}", brief(&head.summary(), 200)),
            _ => format!("{subject} raises {}{place}", brief(&head.summary(), 200)),
        };
        let error = clip(&(head.summary() + &place), most_characters).into_owned();
        Outcome::Failed(Failure {
            cause,
            error,
            clause,
        })
    }

    /// Whether the test's own `raise` made it, as a hand-written check does.
    fn is_raised_by_test(&self, sources: &dyn Sources) -> bool {
        let statement = self
            .places
            .last()
            .and_then(|(file, line)| sources.statement(file, *line));
        self.head().by_raise
            && statement.is_some_and(|statement| {
                statement.split(": ").any(|part| part.starts_with("raise "))
            })
    }
}
