//! Claims as tables, for a terminal.

use unicode_width::UnicodeWidthStr;

use super::output::{DIM, DOUBTFUL, paint};
use crate::claims::{Added, Conflict, Recalled, Stale, Version};
use crate::common::text::printable;

pub fn claims(claims: &[Recalled]) -> String {
    aged(claims.iter(), "No claims.")
}

pub fn stale(stale: &[Stale]) -> String {
    aged(stale.iter().map(|it| &it.claim), "No stale claims.")
}

pub fn added(added: &Added) -> String {
    let mut lines = vec![claims(std::slice::from_ref(&added.claim))];
    if let Some(state) = &added.previous_state
        && state != "active"
    {
        lines.push(paint(
            DOUBTFUL,
            format!("It was {state}, and is active again."),
        ));
    }
    for Conflict { kind, detail, .. } in &added.conflicts {
        lines.push(paint(DOUBTFUL, format!("{kind}: {detail}")));
    }
    lines.join("\n")
}

fn aged<'a>(claims: impl Iterator<Item = &'a Recalled>, if_none: &str) -> String {
    let heading = [
        "ID",
        "ENTITY",
        "KIND",
        "STATE",
        "DECAYED",
        "STALENESS",
        "CLAIM",
    ];
    table(heading, claims.map(claim_row), if_none)
}

fn claim_row(recalled: &Recalled) -> [String; 7] {
    let (aged, claim) = (&recalled.aged, &recalled.aged.claim);
    let mut state = claim.state.clone();
    if recalled.in_conflict {
        state += ", in conflict";
    }
    if recalled.code_changed == Some(true) {
        state += ", code changed";
    }
    let text = match (&recalled.project, &recalled.commit) {
        (Some(project), Some(commit)) => {
            format!("{} (proved in {project} at {commit:.10})", claim.claim)
        }
        (Some(project), None) => format!("{} (proved in {project})", claim.claim),
        (None, _) => claim.claim.clone(),
    };
    let kind = match claim.rank() {
        Some(rank) => format!("{} {rank}", claim.kind),
        None => claim.kind.clone(),
    };
    [
        claim.id.clone(),
        claim.entity.clone(),
        kind,
        state,
        format!("{:.2}", aged.decayed),
        format!("{:.2}", aged.staleness),
        text,
    ]
}

pub fn conflicts(conflicts: &[Conflict]) -> String {
    let heading = ["SEVERITY", "KIND", "ID", "DETAIL"];
    table(heading, conflicts.iter().map(conflict_row), "No conflicts.")
}

fn conflict_row(conflict: &Conflict) -> [String; 4] {
    [
        format!("{:.2}", conflict.severity),
        conflict.kind.to_string(),
        conflict.claim_id.clone(),
        conflict.detail.clone(),
    ]
}

pub fn history(versions: &[Version]) -> String {
    let heading = [
        "TIME",
        "CHANGE",
        "STATE",
        "CONFIDENCE",
        "VOLATILITY",
        "RANK",
        "SOURCE",
        "EVIDENCE",
    ];
    table(heading, versions.iter().map(version_row), "")
}

fn version_row(Version { change, claim }: &Version) -> [String; 8] {
    let state = match &claim.state_reason {
        Some(reason) => format!("{}: {reason}", claim.state),
        None => claim.state.clone(),
    };
    let rank = claim.rank().map_or(String::new(), |rank| rank.to_string());
    [
        claim.updated_at.clone(),
        change.to_string(),
        state,
        claim.confidence.to_string(),
        claim.volatility.clone(),
        rank,
        claim.source.clone(),
        claim.evidence_json.clone(),
    ]
}

/// A cell wider than this pushes its own row along, rather than widening every row.
const WIDEST_COLUMN: usize = 40;

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_none: &str,
) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(flatten)).collect();
    if rows.is_empty() {
        return if_none.into();
    }
    let mut widths = heading.map(str::width);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().min(WIDEST_COLUMN).max(*width);
        }
    }
    let mut lines = vec![paint(DIM, aligned(&heading.map(String::from), &widths))];
    lines.extend(rows.iter().map(|row| aligned(row, &widths)));
    lines.join("\n")
}

fn flatten(cell: String) -> String {
    printable(&cell).replace(['\n', '\t'], " ")
}

fn aligned(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        line += cell;
        line += &" ".repeat(width.saturating_sub(cell.width()) + 2);
    }
    line.trim_end().to_owned()
}
