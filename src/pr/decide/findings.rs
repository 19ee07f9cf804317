//! Which results are errors and which are warnings. A check that cries wolf gets removed.
//!
//! Each kind of finding has one function here, and [`all`] lists them.

use std::collections::BTreeSet;

use super::shown::{Shown, is_unloaded, is_worth_a_test};
use super::{Circumstances, Facts};
use crate::common::text::{count, list};
use crate::judge::rows::function_of;
use crate::judge::verdict::Verdict;
use crate::mutation::MutantReport;
use crate::pr::change::Stranded;
use crate::pr::intent::{Author, Intent, Purpose};
use crate::pr::old_tests::{Casualty, Fate, Revision, Silencing};
use crate::pr::parts::Part;
use crate::pr::report::{Finding, Kind, Level, PartStatus, TestReport, Unrun};
use crate::python::gist::Caution;
use crate::python::parts::Action;

/// Errors first.
pub fn all(facts: &Facts, shown: &Shown<'_>, circumstances: &Circumstances) -> Vec<Finding> {
    let intent = &circumstances.intent;
    let mut findings: Vec<_> = facts
        .tests
        .iter()
        .filter_map(|test| about_a_test(facts, test))
        .collect();
    findings.extend(old_tests(&facts.casualties, intent));
    findings.extend(unguarded(facts, circumstances));
    findings.extend(empty(facts, circumstances));
    findings.extend(untested(facts));
    findings.extend(facts.remarks.iter().cloned());
    findings.extend(parts(facts, shown));
    findings.extend(shown.gaps.iter().copied().map(gap));
    findings.extend(declarations(intent));
    findings.extend(incomplete(facts));
    findings.sort_by_key(|finding| finding.level);
    findings
}

fn about_a_test(facts: &Facts, test: &TestReport) -> Option<Finding> {
    let (level, kind) = match test.verdict {
        // It always passes with the change, as a test of a bug that shows only now and then does.
        Verdict::BrokenTest if test.with_fix == Some(true) && facts.has_guard() => {
            (Level::Warning, Kind::Broken)
        }
        Verdict::BrokenTest => (Level::Error, Kind::Broken),
        Verdict::Rejected => (Level::Warning, Kind::Rejected),
        _ if test.hollow => (Level::Warning, Kind::Hollow),
        _ => return None,
    };
    Some(Finding::new(level, kind, test.reason.clone()).about(test))
}

/// One edit to a test that has rows, or that classes inherit, changes one expectation. So it gets one warning.
fn old_tests(casualties: &[Casualty], intent: &Intent) -> Vec<Finding> {
    let are_alike = |one: &Casualty, other: &Casualty| {
        matches!(one.fate, Fate::Expectation(_))
            && (&one.fate, &one.failure) == (&other.fate, &other.failure)
    };
    let mut groups: Vec<(&Casualty, Vec<&str>)> = Vec::new();
    for casualty in casualties {
        match groups.iter_mut().find(|it| are_alike(it.0, casualty)) {
            Some((_, others)) => others.push(&casualty.id),
            None => groups.push((casualty, Vec::new())),
        }
    }
    let about_a_group = |(first, others): (&Casualty, Vec<&str>)| {
        let mut finding = about_an_old_test(first, intent);
        if !others.is_empty() {
            finding.message += &format!(" The same goes for {}.", list(others));
        }
        finding
    };
    groups.into_iter().map(about_a_group).collect()
}

fn about_an_old_test(casualty: &Casualty, intent: &Intent) -> Finding {
    let Casualty {
        id,
        file,
        line,
        failure,
        fate,
    } = casualty;
    let (level, kind, message) = match fate {
        Fate::Regression => {
            let message = format!(
                "This test passes without the change. With it, {failure}. Mend the code, or the test if the new behaviour is meant."
            );
            (Level::Error, Kind::Regression, message)
        }
        Fate::StillNeeded(Stranded { name, file, line }) => {
            let message = format!(
                "This test used `{name}`, which the change removes, but {file}:{line} still uses it. Mend that code, or put `{name}` back."
            );
            (Level::Error, Kind::Regression, message)
        }
        Fate::Unknown(why) => {
            let message = format!(
                "As it was, on the new code, {failure}, and it cannot be told whether the change is to blame. {why}"
            );
            (Level::Warning, Kind::Rejected, message)
        }
        Fate::Expectation(revision) => {
            let what = match revision {
                Revision::ExpectedValue => "This test now expects something else".into(),
                Revision::SetUp => {
                    "This test keeps its assertions, but is set up differently".into()
                }
                Revision::Successor(test) => {
                    format!("This test has given way to {test}, which has the same inputs")
                }
            };
            (
                Level::Warning,
                Kind::Expectation,
                format!(
                    "{what}. Check that the new behaviour is meant. As it was, on the new code, {failure}."
                ),
            )
        }
        Fate::StillWrong(silencing) => {
            let (kind, what) = match silencing {
                Silencing::Loosened { .. } => {
                    // A person may well be mending a wrong test. An assistant was more likely asked to mend the code.
                    let kind = match intent.author {
                        Author::Person => Kind::Expectation,
                        Author::Assistant => Kind::Weakened,
                    };
                    (kind, "now passes because it was edited".into())
                }
                Silencing::Deleted => (Kind::Weakened, "has been deleted".into()),
                Silencing::NotRun(why) => (Kind::Weakened, format!("no longer runs ({why})")),
            };
            let message = format!(
                "This test was failing, and {what}. Make sure that the fault was the test's, and not the code's. As it was, {failure}."
            );
            (Level::Warning, kind, message)
        }
        Fate::Weakened(silencing) => {
            let what = match silencing {
                Silencing::Loosened { through } if !through.is_empty() => format!(
                    "This test has been loosened by the change to {}, so that it passes with and without the change",
                    list(through)
                ),
                Silencing::Loosened { .. } => {
                    "This test has been loosened, so that it passes with and without the change"
                        .into()
                }
                Silencing::Deleted => "This test has been deleted".into(),
                Silencing::NotRun(why) => format!("This test no longer runs ({why})"),
            };
            let advice = match intent.author {
                Author::Person => {
                    "Mend the code. If the new behaviour is meant, assert it for the same inputs, or add the trailer `Claimcheck: intended` to a commit"
                }
                Author::Assistant => "If the new behaviour is meant, assert it for the same inputs",
            };
            (
                level_of_weakening(intent),
                Kind::Weakened,
                format!("{what}. {advice}. As it was, on the new code, {failure}."),
            )
        }
    };
    Finding::new(level, kind, message).about_test(id, file, *line)
}

/// A fix has no reason to drop a check, unless it says that it takes something away.
fn level_of_weakening(intent: &Intent) -> Level {
    let is_explained = intent.retires_something || intent.intended.is_some();
    if intent.purpose == Purpose::Fix && !is_explained {
        Level::Error
    } else {
        Level::Warning
    }
}

fn unguarded(facts: &Facts, circumstances: &Circumstances) -> Option<Finding> {
    if !circumstances.code_changed || facts.has_guard() {
        return None;
    }
    let is_loosened = |it: &&Casualty| {
        matches!(it.fate, Fate::Weakened(Silencing::Loosened { .. }))
            && circumstances.intent.intended.is_none()
    };
    let loosened: BTreeSet<_> = facts
        .casualties
        .iter()
        .filter(is_loosened)
        .map(|it| function_of(&it.id))
        .collect();
    let passive = facts
        .new_tests()
        .find(|test| test.verdict.passes_both_ways());
    let suspect = passive.or(facts
        .tests
        .iter()
        .find(|test| loosened.contains(function_of(&test.id))))?;
    let what = match passive {
        Some(_) => "The code changed, but no test fails without the change.".to_owned(),
        None => format!(
            "The change loosens {}, whose old version fails on the new code, and no test fails without it.",
            list(loosened)
        ),
    };
    let advice = match circumstances.intent.author {
        Author::Person => {
            "Add a test that does. If behaviour is meant to stay the same, add the trailer `Claimcheck: refactor` to a commit."
        }
        Author::Assistant => "That is right only if behaviour is meant to stay the same.",
    };
    let (level, more) = excuse_for_no_guard(facts, circumstances)
        .map_or((Level::Error, advice), |excuse| (Level::Warning, excuse));
    Some(Finding::new(level, Kind::Unguarded, format!("{what} {more}")).about(suspect))
}

fn excuse_for_no_guard(facts: &Facts, circumstances: &Circumstances) -> Option<&'static str> {
    let may_be_the_guard = |test: &TestReport| {
        test.verdict == Verdict::Rejected && (test.new || test.without_fix == Some(false))
    };
    let has_judged_a_doctest = facts.tests.iter().any(|test| test.is_doctest);
    if circumstances.intent.purpose == Purpose::Harmless {
        Some("The change claims no fix, so that may be right.")
    } else if facts.skipped_a_new_test || facts.tests.iter().any(may_be_the_guard) {
        Some("A test was skipped or could not be judged, and may be the guard.")
    } else if circumstances.dependencies_changed {
        Some("Dependencies changed too, which cannot be undone here.")
    } else if circumstances.doctests_changed && !has_judged_a_doctest {
        Some("A doctest changed too, which the suite does not run and may be the guard.")
    } else {
        None
    }
}

fn empty(facts: &Facts, circumstances: &Circumstances) -> Option<Finding> {
    let first = facts.new_tests().next()?;
    if circumstances.code_changed || !facts.new_tests().all(|test| test.hollow) {
        return None;
    }
    let message = "Only tests changed, and none of the new ones can notice a fault in the code. Assert on what the code returns or does.";
    let level = if circumstances.settings_changed {
        Level::Warning
    } else {
        Level::Error
    };
    Some(Finding::new(level, Kind::Empty, message.into()).about(first))
}

/// No subject excuses it: a change that calls itself tidying can still break something.
fn untested(facts: &Facts) -> Option<Finding> {
    if !facts.has_no_test() {
        return None;
    }
    let part = facts
        .parts
        .iter()
        .find(|it| is_worth_a_test(it, facts, Caution::Strict))?;
    let place = part.places().into_iter().next()?;
    let message = "The change adds or alters no test, and no test that ran fails without it. Add a test that does.";
    Some(Finding::new(Level::Warning, Kind::Untested, message.into()).at(&place.file, place.line))
}

fn parts(facts: &Facts, Shown { parts, sweep, .. }: &Shown<'_>) -> Vec<Finding> {
    let sweep = (!sweep.is_empty()).then(|| about_many_rewrites(sweep));
    let alone = parts.iter().map(|part| about_a_part(part, facts));
    alone.chain(sweep).collect()
}

fn about_many_rewrites(parts: &[&Part]) -> Finding {
    let places: Vec<_> = parts
        .iter()
        .map(|part| part.places().swap_remove(0))
        .collect();
    let message = format!(
        "No test tells {} rewritten parts from the old code: {}. If any is meant to behave differently, add a test that does.",
        parts.len(),
        list(places.iter().map(|it| format!("{}:{}", it.file, it.line)))
    );
    Finding::new(Level::Warning, Kind::Part, message).at(&places[0].file, places[0].line)
}

fn about_a_part(part: &Part, facts: &Facts) -> Finding {
    let message = match (part.status, part.action()) {
        _ if is_unloaded(part, facts) => {
            "No test imports this file, so none runs anything that has changed in it. Add one that does."
        }
        (PartStatus::Unrun, Action::Removes) => {
            "No test reaches the place where this code was removed. Add one that does."
        }
        (PartStatus::Unrun, _) => {
            "No test runs or reads this part of the change. Add one that does."
        }
        (_, Action::Adds) if part.needs_mutants => {
            "Tests run this new code, but none notices a fault in it. Assert on what it does."
        }
        (_, Action::Adds) => "No test fails if this addition is taken out. Add one that needs it.",
        (_, Action::Removes) => {
            "No test fails if the code that was removed here is put back. Add one that needs it gone."
        }
        (_, Action::Rewrites) => {
            "No test tells this from the old code. If it is meant to behave differently, add one that does."
        }
    };
    let place = &part.places()[0];
    Finding {
        suggestion: part.suggestion.clone(),
        ..Finding::new(Level::Warning, Kind::Part, message.into()).at(&place.file, place.line)
    }
}

fn gap(mutant: &MutantReport) -> Finding {
    Finding::new(
        Level::Warning,
        Kind::Gap,
        mutant.reason.clone().unwrap_or_default(),
    )
    .at(&mutant.file, mutant.line)
}

/// A reviewer should see when the author has turned errors into warnings.
fn declarations(intent: &Intent) -> impl Iterator<Item = Finding> {
    let refactor = intent.refactor.map(|how| format!("The {how} `refactor` says that behaviour stays the same, so a missing guard is only a warning."));
    let intended = intent.intended.map(|how| format!("The {how} `intended` says that tests are weakened on purpose, so that is only a warning."));
    refactor
        .into_iter()
        .chain(intended)
        .map(|message| Finding::new(Level::Note, Kind::Declared, message))
}

fn incomplete(facts: &Facts) -> impl Iterator<Item = Finding> {
    let untried = (facts.untried > 0).then(|| {
        format!(
            "The budget left {} untried.",
            count(facts.untried, "mutant")
        )
    });
    let unrun = match facts.unrun_tests {
        Unrun::Some(tests) => Some(format!(
            "{} did not run, so a regression among them would be missed.",
            count(tests, "unchanged test")
        )),
        Unrun::None | Unrun::All => None,
    };
    facts
        .notes
        .iter()
        .cloned()
        .chain(unrun)
        .chain(untried)
        .map(|message| Finding::new(Level::Note, Kind::Incomplete, message))
}
