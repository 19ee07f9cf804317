//! What a result says about each file.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::judge::evidence::function_of;
use crate::mutation::Status;
use crate::pr::diff::FileDiff;
use crate::pr::report::{Kind, PartReport};
use crate::report::edit::Edit;
use crate::report::rule::Rule;
use crate::report::view::{FindingView, Stretch, TestView};
use crate::report::{CheckResult, View, of_pr};

#[derive(Default)]
pub struct Marks<'a> {
    pub diff: Option<&'a FileDiff>,
    /// The added lines of code. Results from before there was a diff have only these.
    pub changed: &'a [[u32; 2]],
    pub parts: Vec<Label<'a>>,
    pub findings: Vec<Numbered<'a, FindingView>>,
    pub tests: Vec<Numbered<'a, TestView>>,
    pub unreached: &'a [Stretch<'a>],
    /// The lines of mutants that a test noticed.
    pub noticed: Vec<u32>,
}

/// Something with its position in the view's list, which links to it are made from.
#[derive(Serialize)]
pub struct Numbered<'a, T> {
    pub number: usize,
    pub it: &'a T,
}

/// What stands beside one place of a part.
#[derive(Serialize)]
pub struct Label<'a> {
    pub place: &'a PartReport,
    /// The part's position in the view's list, at its first place only.
    pub number: Option<usize>,
    /// The name of the guarding test, and its position in the view's list if it is there.
    guard: Option<&'a str>,
    guard_number: Option<usize>,
}

pub fn by_file<'a>(result: CheckResult<'a>, view: &'a View) -> BTreeMap<&'a str, Marks<'a>> {
    let mut files = BTreeMap::<&str, Marks>::new();
    for (number, it) in view.findings.iter().enumerate() {
        if let Some(place) = it.place.as_ref().filter(|_| stands_at_a_line(it)) {
            let marks = files.entry(&place.file).or_default();
            marks.findings.push(Numbered { number, it });
        }
    }
    for unreached in &view.unreached {
        files.entry(&unreached.file).or_default().unreached = &unreached.stretches;
    }
    for (number, it) in view.tests.iter().enumerate() {
        if it.is_in_source {
            let marks = files.entry(&it.place.file).or_default();
            marks.tests.push(Numbered { number, it });
        }
    }
    match result {
        CheckResult::Pr { report, .. } => {
            for changed in &report.changed {
                files.entry(&changed.file).or_default().changed = &changed.lines;
            }
            for diff in &report.diff {
                files.entry(&diff.file).or_default().diff = Some(diff);
            }
            for label in labels(&report.parts, &view.tests) {
                let marks = files.entry(&label.place.file).or_default();
                marks.parts.push(label);
            }
        }
        // A file with no gap is not listed, so this adds no file.
        CheckResult::Mutation { report, .. } => {
            for mutant in &report.mutants {
                if matches!(mutant.status, Status::Killed | Status::Timeout)
                    && let Some(marks) = files.get_mut(mutant.file.as_str())
                {
                    marks.noticed.push(mutant.line);
                }
            }
        }
    }
    files
}

/// A finding about a deleted test does not, since its line now holds something else.
pub fn stands_at_a_line(finding: &FindingView) -> bool {
    finding.place.is_some() && (is_about_code(finding) || finding.source.is_some())
}

/// Whether it is about a mutant or a part.
pub fn is_about_code(finding: &FindingView) -> bool {
    finding.edit.is_some() || finding.rule == Rule::Of(Kind::Part)
}

fn labels<'a>(places: &'a [PartReport], tests: &[TestView]) -> Vec<Label<'a>> {
    let mut labels = Vec::new();
    for (number, of_part) in places.chunk_by(|a, b| a.part == b.part).enumerate() {
        let guard = of_part[0].test.as_deref();
        let guard_number = guard.and_then(|id| position(id, tests));
        labels.extend(of_part.iter().enumerate().map(|(index, place)| Label {
            place,
            number: (index == 0).then_some(number),
            guard: guard.map(of_pr::name),
            guard_number,
        }));
    }
    labels
}

/// Where a test is among `tests`, which may show its parameter rows as one.
fn position(id: &str, tests: &[TestView]) -> Option<usize> {
    let (file, name) = function_of(id).split_once("::")?;
    let is_it = |test: &TestView| test.name.split('[').next() == Some(name);
    tests
        .iter()
        .position(|it| it.place.file == file && is_it(it))
}

impl Marks<'_> {
    /// Whether a file with these lines is still the one that was checked.
    pub fn fit(&self, source: &[String]) -> bool {
        // A removal at the end of a file is marked on the line after it.
        let is_inside = |&[_, last]: &[u32; 2]| last as usize <= source.len() + 1;
        let mut of_findings = self.findings.iter().filter_map(|it| it.it.edit.as_ref());
        let mut unreached = self.unreached.iter().flat_map(|it| &it.mutants);
        of_findings.all(|edit| edit.fits(source))
            && unreached.all(|mutant| Edit::of(mutant).fits(source))
            && self.changed.iter().all(is_inside)
    }
}
