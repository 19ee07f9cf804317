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

impl Rule {
    /// The rules that set one claim against another, most severe first.
    pub const BETWEEN_CLAIMS: [Self; 4] = [
        Self::Negation,
        Self::DuplicateRank,
        Self::RankConflict,
        Self::StatusConflict,
    ];

    /// For a rank-drop, this is the least that it can be.
    pub fn severity(self) -> f64 {
        match self {
            Self::Negation => 0.7,
            Self::DuplicateRank | Self::RankConflict => 0.6,
            Self::StatusConflict => 0.5,
            Self::RankDrop => 0.4,
        }
    }
}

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

/// What a claim says on one topic. "The API is not up" takes a position on "the API is up".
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
    let mut stances = Vec::new();
    let mut take = |rule, topic, position| {
        stances.push(Stance {
            rule,
            topic,
            position,
        })
    };
    // Two negations cancel out: "runs if ready" agrees with "does not run if not ready".
    let is_denied = negations % 2;
    take(
        Rule::Negation,
        format!("{entity}\n{statement}"),
        is_denied.to_string(),
    );
    if let Some(rank) = claim.rank() {
        take(Rule::DuplicateRank, rank.to_string(), entity.clone());
        take(Rule::RankConflict, entity.clone(), rank.to_string());
    }
    if claim.kind == "status" {
        take(Rule::StatusConflict, entity, plain(&claim.claim));
    }
    stances
}

impl Conflict {
    /// The row for `claim`, given a `rival` on another position of a topic.
    pub fn between(kind: Rule, claim: &Claim, rival: &Claim) -> Self {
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
            severity: kind.severity(),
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

/// The ranks that entities have had in the three newest valid periods.
pub struct Standings {
    /// Only for entities that every signal ranks in all three.
    ranges: BTreeMap<String, RankRange>,
    /// How many entities were ranked.
    entities: usize,
}

#[derive(Clone, Copy)]
struct RankRange {
    best: f64,
    worst: f64,
}

/// One signal's ranks, by the plain form of each entity.
type Signal<'a> = HashMap<String, &'a Ranks>;

impl Observed {
    fn is_valid(&self, period: usize) -> bool {
        let marks = self.valid_periods.as_deref().unwrap_or_default();
        marks.get(period) != Some(&false)
    }
}

fn by_plain_entity(signal: &BTreeMap<String, Ranks>) -> Signal<'_> {
    signal
        .iter()
        .map(|(entity, ranks)| (plain(entity), ranks))
        .collect()
}

impl RankRange {
    /// None if a signal has no rank for the entity in one of the periods.
    fn of(entity: &str, signals: &[Signal<'_>], periods: &[usize]) -> Option<Self> {
        let (mut best, mut worst) = (f64::INFINITY, f64::NEG_INFINITY);
        for signal in signals {
            for &period in periods {
                let rank = (*signal.get(entity)?.get(period)?)?;
                best = best.min(rank);
                worst = worst.max(rank);
            }
        }
        Some(Self { best, worst })
    }
}

impl Standings {
    pub fn new(observed: &Observed) -> Self {
        let periods: Vec<_> = (0..).filter(|&it| observed.is_valid(it)).take(3).collect();
        let signals: Vec<_> = observed.signals.iter().map(by_plain_entity).collect();
        let mut ranges = BTreeMap::new();
        for entity in signals.first().into_iter().flat_map(HashMap::keys) {
            if let Some(range) = RankRange::of(entity, &signals, &periods) {
                ranges.insert(entity.clone(), range);
            }
        }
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
        let &RankRange { best, worst } = self.ranges.get(&plain(&claim.entity))?;
        let fall = (worst - rank) / (self.entities as f64 * rank);
        (best > rank + 2.0).then(|| Conflict {
            kind: Rule::RankDrop,
            entity: claim.entity.clone(),
            claim_id: claim.id.clone(),
            other_claim_id: None,
            severity: (Rule::RankDrop.severity() + fall).min(1.0),
            detail: format!(
                "{} claims rank {rank}, but has ranked no better than {best} for 3 periods, and as low as {worst}",
                brief(&claim.entity, 120)
            ),
        })
    }
}

#[cfg(test)]
mod tests;
