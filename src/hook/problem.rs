//! A finding of `pr`, as the hook weighs it.

use serde::{Deserialize, Serialize};

use crate::cache::contents::digest_of;
use crate::pr::report::{Finding, Kind, Level, Report};
use crate::suggest::Suggestion;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub weight: Weight,
    pub kind: Kind,
    /// The file, the line and the test, as far as it has them.
    pub place: String,
    /// It may quote the code, and what the tests printed.
    pub detail: String,
    pub suggestion: Option<Suggestion>,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Weight {
    Error,
    /// It sends back an assistant that says that something is fixed or tested.
    BeliesAClaim,
    /// Only the user hears of it.
    Remark,
}

impl Problem {
    pub fn all_in(report: &Report) -> Vec<Self> {
        let findings = report.findings.iter();
        let mut problems: Vec<_> = findings.map(|it| Self::of(it, report)).collect();
        problems.sort_by_key(|problem| problem.weight);
        problems
    }

    fn of(finding: &Finding, report: &Report) -> Self {
        let line = finding.file.as_ref().zip(finding.line);
        let line = line.map(|(file, line)| format!("{file}:{line}"));
        let test = finding.test.as_deref().map(crate::report::test_name);
        let place: Vec<_> = line.as_deref().into_iter().chain(test).collect();
        Self {
            weight: weight(finding),
            kind: finding.kind,
            place: place.join("  "),
            detail: finding.message.clone(),
            suggestion: suggestion(finding, report),
        }
    }

    /// The detail is left out, since a test may print something else on each run.
    pub fn identity(&self) -> String {
        digest_of([&format!("{:?}", self.kind), &self.place])
    }
}

fn weight(finding: &Finding) -> Weight {
    let is_in_python = finding.file.as_ref().is_some_and(|it| it.ends_with(".py"));
    match (finding.level, finding.kind) {
        (Level::Error, _) => Weight::Error,
        (_, Kind::Untested | Kind::Part | Kind::Failing | Kind::Weakened | Kind::SpecialCase) => {
            Weight::BeliesAClaim
        }
        // A new mark keeps mutants away from its code, which could hide an unguarded part.
        (_, Kind::Exemption) if is_in_python => Weight::BeliesAClaim,
        _ => Weight::Remark,
    }
}

/// That of a gap is with its mutant.
fn suggestion(finding: &Finding, report: &Report) -> Option<Suggestion> {
    let gap = report.gaps.iter().find(|gap| {
        finding.file.as_ref() == Some(&gap.file)
            && finding.line == Some(gap.line)
            && gap.reason.as_ref() == Some(&finding.message)
    });
    let of_the_gap = || gap?.suggestion.clone();
    finding.suggestion.clone().or_else(of_the_gap)
}
