//! The rules of conflict, as pure functions. A claim takes stances, and two claims conflict when they take different
//! positions on one topic. So an index of stances finds every conflict without comparing claims in pairs.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::wording::{affirmative, plain};
use crate::common::text::brief;

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Negation = 0,
    DuplicateRank = 1,
    RankConflict = 2,
    StatusConflict = 3,
    RankDrop = 4,
}

/// The rules that set one claim against another, most severe first.
pub const SEVERITIES: [(Rule, f64); 4] = [
    (Rule::Negation, 0.7),
    (Rule::DuplicateRank, 0.6),
    (Rule::RankConflict, 0.6),
    (Rule::StatusConflict, 0.5),
];

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    pub kind: Rule,
    pub entity: String,
    pub claim_id: String,
    /// One of the claims that it conflicts with. Null for a rank-drop.
    pub other_claim_id: Option<String>,
    pub severity: f64,
    pub detail: String,
}

#[derive(Debug, PartialEq)]
pub struct Stance {
    pub rule: Rule,
    pub topic: String,
    pub position: String,
}

pub fn stances(claim: &Claim) -> Vec<Stance> {
    if !claim.is_active() {
        return Vec::new();
    }
    let entity = plain(&claim.entity);
    let (statement, negations) = affirmative(&claim.claim);
    // "runs if ready" agrees with "does not run if not ready".
    let mut stances = vec![(
        Rule::Negation,
        format!("{entity}\n{statement}"),
        (negations % 2).to_string(),
    )];
    if let Some(rank) = claim.rank() {
        stances.push((Rule::DuplicateRank, rank.to_string(), entity.clone()));
        stances.push((Rule::RankConflict, entity.clone(), rank.to_string()));
    }
    if claim.kind == "status" {
        stances.push((Rule::StatusConflict, entity, plain(&claim.claim)));
    }
    stances
        .into_iter()
        .map(|(rule, topic, position)| Stance {
            rule,
            topic,
            position,
        })
        .collect()
}

impl Conflict {
    /// The row for `claim`, given a `rival` on another position of a topic.
    pub fn between((kind, severity): (Rule, f64), claim: &Claim, rival: &Claim) -> Self {
        let short = |text: &str| brief(text, 120);
        let (entity, rank) = (short(&claim.entity), &claim.asserted_rank);
        let detail = match kind {
            Rule::DuplicateRank => format!(
                "{entity} and {} both claim rank {rank}",
                short(&rival.entity)
            ),
            Rule::RankConflict => format!(
                "{entity} claims both rank {rank} and rank {}",
                rival.asserted_rank
            ),
            _ => format!(
                "{entity} has both \"{}\" and \"{}\"",
                short(&claim.claim),
                short(&rival.claim)
            ),
        };
        let (entity, claim_id) = (claim.entity.clone(), claim.id.clone());
        Self {
            kind,
            entity,
            claim_id,
            other_claim_id: Some(rival.id.clone()),
            severity,
            detail,
        }
    }
}

type Ranks = Vec<Option<f64>>;

/// Measured ranks, to compare with the claimed ones.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// Each maps an entity to its rank in each period, newest first.
    signals: Vec<BTreeMap<String, Ranks>>,
    /// Newest first. A period that is false is skipped.
    valid_periods: Option<Vec<bool>>,
}

/// For each entity that every signal ranks in the three newest valid periods, its best and worst rank there.
pub struct Standings {
    ranges: BTreeMap<String, (f64, f64)>,
    entities: usize,
}

impl Standings {
    pub fn new(observed: &Observed) -> Self {
        let is_valid = |&period: &usize| {
            observed
                .valid_periods
                .as_ref()
                .and_then(|all| all.get(period))
                != Some(&false)
        };
        let periods: Vec<_> = (0..).filter(is_valid).take(3).collect();
        let signals: Vec<HashMap<_, _>> = (observed.signals.iter())
            .map(|signal| {
                signal
                    .iter()
                    .map(|(entity, ranks)| (plain(entity), ranks))
                    .collect()
            })
            .collect();
        let range = |entity: &String| {
            let (mut best, mut worst) = (f64::INFINITY, f64::NEG_INFINITY);
            for (signal, &period) in signals
                .iter()
                .flat_map(|signal| periods.iter().map(move |it| (signal, it)))
            {
                let rank = (*signal.get(entity)?.get(period)?)?;
                (best, worst) = (best.min(rank), worst.max(rank));
            }
            Some((entity.clone(), (best, worst)))
        };
        let ranges = signals
            .first()
            .into_iter()
            .flat_map(HashMap::keys)
            .filter_map(range)
            .collect();
        Self {
            ranges,
            entities: signals.iter().map(HashMap::len).max().unwrap_or(0),
        }
    }

    /// In their plain form.
    pub fn entities(&self) -> impl Iterator<Item = &String> {
        self.ranges.keys()
    }

    pub fn rank_drop(&self, claim: &Claim) -> Option<Conflict> {
        let rank = claim.rank().filter(|&rank| rank > 0.0)?;
        let &(best, worst) = self.ranges.get(&plain(&claim.entity))?;
        (best > rank + 2.0).then(|| Conflict {
            kind: Rule::RankDrop,
            entity: claim.entity.clone(),
            claim_id: claim.id.clone(),
            other_claim_id: None,
            severity: (0.4 + (worst - rank) / (self.entities as f64 * rank)).min(1.0),
            detail: format!(
                "{} claims rank {rank}, but has ranked no better than {best} for 3 periods, and as low as {worst}",
                brief(&claim.entity, 120)
            ),
        })
    }
}

#[cfg(test)]
mod tests;
