//! Whether a result proves the claim that came with the change.

use crate::judge::verdict::Verdict;
use crate::pr::parts::Part;
use crate::pr::report::{Kind, Level, PartStatus, Report};

/// Why a result whose verdict is `KILLED` still does not prove a claim about `entity`, as a clause.
pub fn claim_shortfall(report: &Report, parts: &[Part], entity: &str) -> Option<String> {
    if report.verdict != Some(Verdict::Killed) {
        return None;
    }
    if report
        .findings
        .iter()
        .any(|finding| finding.level == Level::Error)
    {
        return Some("the check has found an error".into());
    }
    if report
        .findings
        .iter()
        .any(|finding| finding.kind == Kind::SpecialCase)
    {
        return Some("the code special-cases a test".into());
    }
    if report
        .tests
        .iter()
        .all(|test| !test.is_guard() || test.weak)
    {
        return Some("the tests fail without the change only because a name is new".into());
    }
    // If the entity names nothing that has changed, the claim is about all of the change.
    let names_a_part = parts.iter().any(|part| part.is_in(entity));
    let mut concerned = parts
        .iter()
        .filter(|part| !names_a_part || part.is_in(entity));
    let part = concerned.find(|part| part.status != PartStatus::Guarded)?;
    let place = &part.places()[0];
    Some(format!(
        "the part of the change at {}:{} is {}",
        place.file, place.line, part.status
    ))
}
