//! The judge, on scripted facts. No Python runs here.

mod evidence;
mod obstacles;
mod rounds;
mod rows;

use std::collections::BTreeSet;

use super::facts::{Exception, Link, Observation, Outcome};
use super::{Evidence, Sources, Withheld};

/// A project with `test.py` and `code.py`, whose change adds the name `new`. The user has a file
/// `.env`, and the variables `KEY` and `TERM`, of which only `KEY` is likely to matter.
struct Sample {
    new_names: BTreeSet<String>,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            new_names: ["new".into(), "new.json".into()].into(),
        }
    }
}

impl Sources for Sample {
    fn label(&self, file: &str) -> String {
        file.to_owned()
    }

    fn is_test(&self, file: &str) -> bool {
        file == "test.py"
    }

    fn statement(&self, file: &str, line: u32) -> Option<String> {
        let statement = if line == 1 {
            "assert f()"
        } else {
            "if wrong: raise ValueError"
        };
        self.is_test(file).then(|| statement.to_owned())
    }

    fn new_names(&self) -> &BTreeSet<String> {
        &self.new_names
    }

    fn advice_on_missing_module(&self) -> Option<&'static str> {
        Some("Install it.")
    }

    fn advice_on_denial(&self, denial: &Link) -> String {
        format!("Allow {}.", denial.message)
    }

    fn is_withheld(&self, thing: Withheld<'_>) -> bool {
        use Withheld::*;
        matches!(
            thing,
            File(".env") | RequiredVariable("KEY" | "TERM") | OptionalVariable("KEY")
        )
    }
}

fn link(class: &str, message: &str) -> Link {
    Link {
        types: vec![class.into()],
        message: message.into(),
        ..Link::default()
    }
}

fn system_error(errno: i32) -> Link {
    Link {
        errno: Some(errno),
        ..link("OSError", "it")
    }
}

/// `places` are files and lines, outermost first.
fn exception(link: Link, places: &[(&str, u32)]) -> Exception {
    Exception {
        chain: vec![link],
        places: places
            .iter()
            .map(|&(file, line)| (file.to_owned(), line))
            .collect(),
    }
}

fn raised(link: Link) -> Observation {
    Observation::of(Outcome::Raised(exception(link, &[("test.py", 1)])))
}

fn failed() -> Observation {
    raised(link("AssertionError", "1 != 0"))
}

fn passed() -> Observation {
    Observation {
        assertions: 1,
        ..Observation::default()
    }
}

fn weigh(seen: &Observation, other: Option<&Observation>) -> Evidence {
    Evidence::of(seen, other, &Sample::default())
}
