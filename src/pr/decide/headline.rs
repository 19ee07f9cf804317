//! The result in one sentence. It puts the weakest true statement first.

use super::Facts;
use crate::common::text::count;
use crate::judge::verdict::Verdict;
use crate::pr::old_tests::Fate;
use crate::pr::report::{Against, PartStatus, Skipped, TestReport, Unrun};

pub fn of(facts: &Facts) -> String {
    let clauses: Vec<_> = [old_tests(facts), parts(facts), tests(facts), unrun(facts)].concat();
    let sentence = clauses.join("; ");
    format!("{}{}.", sentence[..1].to_uppercase(), &sentence[1..])
}

/// "1 test fails", "2 tests fail", or nothing for none.
fn counted(number: usize, subject: &str, of_one: &str, of_many: &str) -> Option<String> {
    (number > 0).then(|| format!("{subject} {}", if number == 1 { of_one } else { of_many }))
}

fn old_tests(facts: &Facts) -> Vec<String> {
    let clause = |is_counted: fn(&Fate) -> bool, of_one, of_many| {
        let number = facts
            .casualties
            .iter()
            .filter(|casualty| is_counted(&casualty.fate))
            .count();
        counted(number, &count(number, "existing test"), of_one, of_many)
    };
    let regressions = clause(
        |fate| matches!(fate, Fate::Regression | Fate::StillNeeded(_)),
        "fails with the change",
        "fail with the change",
    );
    let weakened = clause(
        |fate| matches!(fate, Fate::Weakened(_)),
        "is weakened",
        "are weakened",
    );
    regressions.into_iter().chain(weakened).collect()
}

fn parts(facts: &Facts) -> Vec<String> {
    let with = |status| {
        facts
            .parts
            .iter()
            .filter(|part| part.status == status)
            .count()
    };
    let (all, guarded, unchecked) = (
        count(facts.parts.len(), "changed part"),
        with(PartStatus::Guarded),
        with(PartStatus::Unchecked),
    );
    let of_guarded = (unchecked < facts.parts.len()).then(|| {
        format!(
            "{guarded} of {all} {} guarded",
            if guarded == 1 || facts.parts.len() == 1 {
                "is"
            } else {
                "are"
            }
        )
    });
    let of_unchecked = counted(
        unchecked,
        &format!("{unchecked} of {all}"),
        "was not checked",
        "were not checked",
    );
    of_guarded.into_iter().chain(of_unchecked).collect()
}

fn tests(facts: &Facts) -> Vec<String> {
    let clause = |is_counted: &dyn Fn(&TestReport) -> bool, of_one, of_many| {
        let number = facts.tests.iter().filter(|test| is_counted(test)).count();
        counted(
            number,
            &format!("{number} of {}", count(facts.tests.len(), "judged test")),
            of_one,
            of_many,
        )
    };
    let clauses = [
        clause(
            &|test| test.verdict == Verdict::BrokenTest,
            "is broken",
            "are broken",
        ),
        clause(
            &|test| test.is_guard() && test.against == Against::Change,
            "fails without the change",
            "fail without the change",
        ),
        clause(
            &|test| test.is_guard() && test.against == Against::Mutants,
            "notices faults put into the code",
            "notice faults put into the code",
        ),
        clause(
            &|test| test.verdict == Verdict::Rejected,
            "was rejected",
            "were rejected",
        ),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    let otherwise = match facts.tests.first() {
        _ if !clauses.is_empty() => return clauses,
        None if facts.skipped.is_empty() => "the change adds or alters no test",
        None if facts.skipped.iter().any(Skipped::is_expected_to_fail) => {
            "every changed test is expected to fail or was skipped"
        }
        None => "every changed test was skipped",
        Some(test) if test.against == Against::Mutants => {
            "no changed test notices a fault put into the code"
        }
        Some(_) => "no changed test fails without the change",
    };
    vec![otherwise.into()]
}

fn unrun(facts: &Facts) -> Vec<String> {
    match facts.unrun_tests {
        Unrun::None => Vec::new(),
        Unrun::Some(tests) => counted(
            tests,
            &count(tests, "unchanged test"),
            "was not run",
            "were not run",
        )
        .into_iter()
        .collect(),
        Unrun::All => vec!["the unchanged tests were not run".into()],
    }
}
