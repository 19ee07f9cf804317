//! The warnings that come from reading the change, with no run.

use std::collections::{BTreeSet, HashSet};

use super::Context;
use super::change::{Found, text_of};
use super::report::{Finding, Kind, Level, TestReport};
use super::select::Selection;
use crate::judge::rows::function_of;
use crate::mutation::site;
use crate::project::layout::boilerplate::{is_exempt_by_comment, would_be_boilerplate};
use crate::project::listing::Listing;
use crate::project::paths::{file_name, join, parent};
use crate::python::changes::changed_lines;
use crate::python::mutants::accepted;
use crate::python::special_cases::{self, TestLiterals};
use crate::python::test_edits::{DefinedTest, Obstacle, defined_tests};
use crate::python::with_module;

const IGNORE_MARKS: [&str; 2] = ["claimcheck: ignore", "pragma: no mutate"];

/// `existing` are the unchanged tests that guard the change.
pub fn remarks(
    context: Context<'_, '_>,
    selection: &Selection,
    existing: &[TestReport],
) -> Vec<Finding> {
    [
        special_cases(context, selection, existing),
        uncollected(context, selection),
    ]
    .concat()
}

fn special_cases(
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
    selection: &Selection,
    existing: &[TestReport],
) -> Vec<Finding> {
    let places: BTreeSet<_> = selection
        .changed
        .iter()
        .filter_map(|test| Some((&test.item.file, test.fingerprint.line?)))
        .chain(existing.iter().map(|test| (&test.file, test.line)))
        .collect();
    let literals_of = |(file, line): (&String, u32)| {
        TestLiterals::of(&workspace.listing.read_text(file)?, line).ok()?
    };
    let literals: Vec<_> = places.into_iter().filter_map(literals_of).collect();
    let mut findings = Vec::new();
    for (file, lines) in &change.lines {
        let text = workspace.listing.read_text(file).unwrap_or_default();
        for case in special_cases::find(&text, lines, &literals).unwrap_or_default() {
            let message = format!(
                "{} Make the code right for every such input, and test more than one.",
                case.reason
            );
            findings
                .push(Finding::new(Level::Warning, Kind::SpecialCase, message).at(file, case.line));
        }
    }
    findings
}

/// The new tests that never run.
fn uncollected(
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
    selection: &Selection,
) -> Vec<Finding> {
    let (listing, layout) = (workspace.listing, workspace.layout);
    let functions: HashSet<_> = selection
        .new_items
        .iter()
        .filter_map(|item| item.function.as_ref())
        .collect();
    let ids: HashSet<_> = selection
        .new_items
        .iter()
        .map(|item| function_of(&item.id))
        .collect();
    // A file elsewhere beneath the tests may be a sample, which only looks like a test.
    let is_among_tests = |file: &str| {
        listing
            .beneath(parent(file))
            .any(|it| parent(it) == parent(file) && layout.is_test_module(it))
    };
    let is_explained = |file: &String| {
        selection.unloadable.iter().any(|it| it.file == *file)
            || selection.skipped_files.iter().any(|it| it.file == *file)
    };

    let mut findings = Vec::new();
    for (file, old) in &change.tests {
        if !file.ends_with(".py")
            || file_name(file) == "conftest.py"
            || !is_among_tests(file)
            || is_explained(file)
        {
            continue;
        }
        let defined =
            |text: Option<String>| defined_tests(&text.unwrap_or_default()).unwrap_or_default();
        let (before, now) = (
            defined(text_of(old.as_ref())),
            defined(listing.read_text(file)),
        );
        let copies =
            |tests: &[DefinedTest], name: &str| tests.iter().filter(|it| it.name == name).count();
        for test in now
            .iter()
            .filter(|test| copies(&now, &test.name) > copies(&before, &test.name))
        {
            let id = format!(
                "{}::{}",
                file.strip_prefix(&join(&layout.folder, ""))
                    .unwrap_or(file)
                    .trim_start_matches('/'),
                test.name.replace('.', "::")
            );
            let is_collected =
                functions.contains(&(file.clone(), test.name.clone())) || ids.contains(id.as_str());
            if matches!(test.obstacle, Some(Obstacle::Shadowed { .. })) || !is_collected {
                let message = format!(
                    "The new test `{}` never runs: {}.",
                    test.name,
                    why_not_collected(test.obstacle)
                );
                findings.push(
                    Finding::new(Level::Warning, Kind::Uncollected, message).at(file, test.line),
                );
            }
        }
    }
    findings
}

fn why_not_collected(obstacle: Option<Obstacle>) -> String {
    match obstacle {
        Some(Obstacle::Shadowed { by_line }) => {
            format!("the definition at line {by_line} takes its name. Rename one of them")
        }
        Some(Obstacle::InsideFunction) => "it is inside another function. Move it out".into(),
        Some(Obstacle::ClassName) => "its class is not named `Test…`. Rename the class".into(),
        Some(Obstacle::ClassHasConstructor) => {
            "its class has an `__init__`. Use a fixture instead".into()
        }
        None => "it is not collected. Check the file's name and the test settings".into(),
    }
}

/// A change can edit what claimcheck is told to look at, so a reviewer should see when it does.
pub fn edits_to_our_settings(
    Found {
        change, listing, ..
    }: &Found,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut warn = |message: &str, file: &str, line| {
        findings.push(Finding::new(Level::Warning, Kind::Exemption, message.into()).at(file, line))
    };
    for (file, old) in change.tests.iter().chain(&change.rest) {
        if file_name(file) != "pyproject.toml" && !file.ends_with(".py") {
            continue;
        }
        let (old, new) = (
            text_of(old.as_ref()).unwrap_or_default(),
            listing.read_text(file).unwrap_or_default(),
        );
        if file.ends_with(".py") {
            let mut lines = BTreeSet::from_iter(new_marks(&old, &new));
            lines.extend(new_acceptances(&old, &new));
            lines.extend(now_passes_for_boilerplate(listing, file, &old, &new).then_some(1));
            for line in lines {
                warn(
                    "The change adds a mark that exempts this from the check. Make sure that it deserves it.",
                    file,
                    line,
                );
            }
        } else if our_settings(&old) != our_settings(&new) {
            let line = new
                .lines()
                .position(|line| line.contains("claimcheck"))
                .map_or(1, |at| at as u32 + 1);
            warn(
                "The change edits `[tool.claimcheck]`, which says how it is checked. Make sure that it hides nothing.",
                file,
                line,
            );
        }
    }
    findings
}

/// Nobody is asked to test boilerplate, and one line can make a file look like it. A new file has no `old`
/// text, and is mostly what it seems, such as a migration.
fn now_passes_for_boilerplate(listing: &Listing, file: &str, old: &str, new: &str) -> bool {
    if old.is_empty() {
        return is_exempt_by_comment(file, new);
    }
    !new.is_empty()
        && would_be_boilerplate(listing, file, new)
        && !would_be_boilerplate(listing, file, old)
}

/// A note on each mark in the changed code that no longer accepts a mutant.
pub fn idle_marks(
    Found {
        change, listing, ..
    }: &Found,
) -> Vec<Finding> {
    let has_marks = |file: &&String| {
        listing
            .read_text(file)
            .is_some_and(|text| accepted::may_be_in(&text))
    };
    let files = change.rest.keys().filter(|file| file.ends_with(".py"));
    let (_, notes) = site::read_all(listing, files.filter(has_marks));
    let note = |message| Finding::new(Level::Note, Kind::Exemption, message);
    notes.into_iter().map(note).collect()
}

/// The lines that accept a mutant which was not accepted before.
fn new_acceptances(old: &str, new: &str) -> Vec<u32> {
    if !accepted::may_be_in(new) {
        return Vec::new();
    }
    let [old, mut new] = [old, new].map(|text| with_module(text, accepted::of).unwrap_or_default());
    new.retain(|mark| !old.iter().any(|it| it.id == mark.id && it.has_reason));
    new.iter().map(|mark| mark.line).collect()
}

/// A mark that only moves with its line is not new.
fn new_marks(old: &str, new: &str) -> Vec<u32> {
    let marked = |text: &str| {
        with_module(text, |module| module.marked_lines(&IGNORE_MARKS)).unwrap_or_default()
    };
    if !IGNORE_MARKS.iter().any(|mark| new.contains(mark)) || marked(new).len() <= marked(old).len()
    {
        return Vec::new();
    }
    marked(new)
        .intersection(&changed_lines(old, new))
        .copied()
        .collect()
}

fn our_settings(pyproject: &str) -> Option<toml::Value> {
    pyproject
        .parse::<toml::Table>()
        .ok()?
        .get("tool")?
        .get("claimcheck")
        .cloned()
}
