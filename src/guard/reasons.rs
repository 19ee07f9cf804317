//! The sentences that explain a snippet's verdict.

use std::collections::BTreeSet;

use super::pairing::Test;
use super::prepare::Snippet;
use crate::common::text::{brief, list};
use crate::judge::{Conclusion, Tally};
use crate::python::top_package;
use crate::sandbox::snippet::protocol::TOP_LEVEL;

/// Changed lines that the test never ran.
pub struct Missed {
    pub source: &'static str,
    pub lines: BTreeSet<u32>,
}

/// What is known besides the deciding test's result.
pub struct Setting<'a> {
    pub snippet: &'a Snippet,
    pub tests: usize,
    /// The modules that stood for the code.
    pub aliases: &'a [String],
    pub missed: Option<Missed>,
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    Some(list(names.into_iter().map(|name| format!("`{name}`")))).filter(|names| !names.is_empty())
}

impl Setting<'_> {
    pub fn explain(&self, deciding: &Test, tally: &Tally) -> String {
        let named = |sentence: String| match deciding.id.as_str() {
            TOP_LEVEL => sentence,
            id => format!(
                "`{}` {}{}",
                brief(id, 120),
                sentence[..1].to_lowercase(),
                &sentence[1..]
            ),
        };
        match tally.conclusion() {
            _ if deciding.unreached => named(tally.explain("fix")),
            Conclusion::Unknown(why) => why.to_owned(),
            Conclusion::NoAssertions => format!(
                "No assertion ran with the fix{}",
                self.why_no_assertions(tally)
            ),
            Conclusion::PassesBothWays if tally.variant.skipped.is_some() => {
                named(tally.explain("fix"))
            }
            Conclusion::PassesBothWays if self.tests > 1 => {
                format!(
                    "No test fails without the fix{}",
                    self.why_decorative(deciding)
                )
            }
            Conclusion::PassesBothWays => {
                named("Passes without the fix too".into()) + &self.why_decorative(deciding)
            }
            Conclusion::FailsOnControl(_) => {
                named(tally.explain("fix")) + &self.note_on(&self.snippet.test.names.globals)
            }
            _ => named(tally.explain("fix")) + &self.note_on(&self.snippet.prepared.definitions),
        }
    }

    /// Those of `names` that replace something of the code's.
    fn rebound<'a>(&'a self, names: &'a BTreeSet<String>) -> Option<String> {
        let Snippet {
            fixed,
            test,
            prepared,
            ..
        } = self.snippet;
        let is_same_import = |name: &str| {
            [fixed, test]
                .iter()
                .all(|source| source.names.plain_imports.contains(name))
        };
        quoted(
            names
                .intersection(&prepared.code_names)
                .filter(|name| *name != "main" && !is_same_import(name)),
        )
    }

    fn note_on(&self, names: &BTreeSet<String>) -> String {
        let names = self.rebound(names).filter(|_| self.aliases.is_empty());
        names
            .map(|names| format!(" test_code also rebinds {names}, which the code shares with it."))
            .unwrap_or_default()
    }

    fn why_no_assertions(&self, tally: &Tally) -> String {
        match (&tally.control.skipped, self.snippet.assertions.total) {
            (Some(why), _) => format!(", because the test was skipped ({why}). Let it run."),
            (None, 0) => ". Add one that compares a result with the right value.".into(),
            (None, _) => {
                ", though test_code has some. Put them in a plain `test_…` function or call the one that holds them, \
                          and check that no loop around them is empty."
                    .into()
            }
        }
    }

    fn why_decorative(&self, test: &Test) -> String {
        let snippet = self.snippet;
        let is_real = |module: &String| {
            !self.aliases.contains(module)
                && snippet
                    .fixed
                    .names
                    .packages()
                    .all(|it| it != top_package(module))
        };
        let shadow = snippet
            .prepared
            .aliases
            .iter()
            .filter(|(module, _)| is_real(module))
            .find_map(|(module, names)| Some((module, quoted(names)?)));
        let always_true = snippet
            .assertions
            .always_true
            .first()
            .and_then(|&line| Some((line, snippet.test.statement(line)?)));
        if snippet.is_unchanged() {
            ", because fixed_code and broken_code are the same code. Pass the version from before the fix as broken_code.".into()
        } else if test.swallowed {
            ": an assertion does fail, but the error is swallowed. Remove the `except`, or assert outside the thread or callback.".into()
        } else if let Some(names) = self.rebound(&snippet.prepared.definitions) {
            format!(
                ", because test_code defines its own copy of {names}. Remove that, so that it tests the code."
            )
        } else if let Some((line, statement)) = always_true {
            format!(
                ": `{}` (test_code line {line}) is always true. Compare a result with the right value.",
                brief(&statement, 120)
            )
        } else if let (Some((module, names)), Some(_)) = (shadow, &self.missed) {
            format!(
                ": it takes {names} from the real module `{module}`, not from the code. Remove that import."
            )
        } else if let Some(Missed { source, lines }) = &self.missed {
            let (noun, pronoun) = if lines.len() == 1 {
                ("line", "it")
            } else {
                ("lines", "them")
            };
            format!(
                ": changed {noun} {} of {source} never ran. Add an input that reaches {pronoun}.",
                list(lines)
            )
        } else {
            ". Assert on an input for which the two versions give different results.".into()
        }
    }
}
