//! Claims as tables, for a terminal.

use unicode_width::UnicodeWidthStr;

use super::output::{DIM, DOUBTFUL, paint};
use crate::claims::{Added, Aged, Conflict, Stale, Version};
use crate::common::text::printable;

pub fn claims(claims: &[Aged]) -> String {
    aged(claims.iter(), "No claims.")
}

pub fn stale(stale: &[Stale]) -> String {
    aged(stale.iter().map(|it| &it.claim), "No stale claims.")
}

pub fn added(added: &Added) -> String {
    let revived = added
        .previous_state
        .iter()
        .filter(|state| *state != "active");
    let notes = (revived.map(|state| format!("It was {state}, and is active again."))).chain(
        added
            .conflicts
            .iter()
            .map(|conflict| format!("{}: {}", conflict.kind, conflict.detail)),
    );
    notes.fold(claims(std::slice::from_ref(&added.claim)), |text, note| {
        text + "\n" + &paint(DOUBTFUL, note)
    })
}

fn aged<'a>(claims: impl Iterator<Item = &'a Aged>, if_none: &str) -> String {
    let rows = claims.map(
        |Aged {
             claim,
             decayed,
             staleness,
         }| {
            let kind = claim.rank().map_or_else(
                || claim.kind.clone(),
                |rank| format!("{} {rank}", claim.kind),
            );
            let (decayed, staleness) = (format!("{decayed:.2}"), format!("{staleness:.2}"));
            [
                claim.id.clone(),
                claim.entity.clone(),
                kind,
                claim.state.clone(),
                decayed,
                staleness,
                claim.claim.clone(),
            ]
        },
    );
    table(
        [
            "ID",
            "ENTITY",
            "KIND",
            "STATE",
            "DECAYED",
            "STALENESS",
            "CLAIM",
        ],
        rows,
        if_none,
    )
}

pub fn conflicts(conflicts: &[Conflict]) -> String {
    let rows = (conflicts.iter()).map(|it| {
        [
            format!("{:.2}", it.severity),
            it.kind.to_string(),
            it.claim_id.clone(),
            it.detail.clone(),
        ]
    });
    table(["SEVERITY", "KIND", "ID", "DETAIL"], rows, "No conflicts.")
}

pub fn history(versions: &[Version]) -> String {
    let rows = versions.iter().map(|Version { change, claim }| {
        [
            claim.updated_at.clone(),
            change.to_string(),
            claim
                .state_reason
                .iter()
                .fold(claim.state.clone(), |state, reason| {
                    format!("{state}: {reason}")
                }),
            claim.confidence.to_string(),
            claim.volatility.clone(),
            claim
                .rank()
                .map(|rank| rank.to_string())
                .unwrap_or_default(),
            claim.source.clone(),
            claim.evidence_json.clone(),
        ]
    });
    table(
        [
            "TIME",
            "CHANGE",
            "STATE",
            "CONFIDENCE",
            "VOLATILITY",
            "RANK",
            "SOURCE",
            "EVIDENCE",
        ],
        rows,
        "",
    )
}

/// A cell wider than this pushes its own row along, rather than widening every row.
const WIDEST_COLUMN: usize = 40;

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_none: &str,
) -> String {
    let one_line = |cell: String| printable(&cell).replace(['\n', '\t'], " ");
    let rows: Vec<_> = std::iter::once(heading.map(String::from))
        .chain(rows.map(|row| row.map(one_line)))
        .collect();
    if rows.len() == 1 {
        return if_none.into();
    }
    let widths: [_; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].width())
            .max()
            .unwrap_or(0)
            .min(WIDEST_COLUMN)
    });
    let mut lines = rows.iter().map(|row| {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width.saturating_sub(cell.width()) + 2)
        };
        row.iter()
            .zip(widths)
            .map(pad)
            .collect::<String>()
            .trim_end()
            .to_owned()
    });
    let heading = paint(DIM, lines.next().unwrap_or_default());
    lines.fold(heading, |text, line| text + "\n" + &line)
}
