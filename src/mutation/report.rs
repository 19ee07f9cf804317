//! The result of `claimcheck mutate`. Paths are relative to the project's folder.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::site::Site;
use super::status::{Judged, Status};
use crate::common::error::{Error, Result};
use crate::common::text::list;
use crate::project::origin::Origin;
use crate::suggest::Suggestion;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MutantReport {
    pub id: String,
    pub file: String,
    pub line: u32,
    /// Byte offsets into the file.
    pub start: usize,
    pub end: usize,
    pub from: String,
    pub to: String,
    pub status: Status,
    /// The test that noticed it. Null if none did, or if it broke the import.
    pub test: Option<String>,
    /// The whole lines, as they are and with the mutant.
    pub before: String,
    pub after: String,
    /// For a survivor: what is not tested, and which test to write. For one that the sandbox left untried: why.
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Suggestion>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub killed: usize,
    pub timeout: usize,
    pub survived: usize,
    pub uncovered: usize,
    pub untried: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// Of all the run's mutants, so that shards of different runs are not joined.
    pub digest: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub summary: Summary,
    /// The percentage of tried mutants that a test noticed. Null if none was tried.
    pub score: Option<f64>,
    /// In order of file and place.
    pub mutants: Vec<MutantReport>,
    /// Files that had to be left out, and the like.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl MutantReport {
    pub fn new(site: &Site, judged: Judged) -> Self {
        let (mutant, from, (head, tail)) = (&site.mutant, site.original(), site.context());
        let edit = site.edit_in_words();
        let reason = match &judged {
            Judged::Survived => Some(format!(
                "No test notices when {edit}. To catch it, {}.",
                mutant.fault.hint()
            )),
            Judged::Uncovered => Some(format!(
                "No test runs this line, so none notices when {edit}. Add one that reaches it."
            )),
            Judged::Unknown(why) => Some(format!(
                "Untried: when {edit}, the run shows nothing about the code. {why}"
            )),
            Judged::Noticed { .. } | Judged::OutOfTime => None,
        };
        let shown = |middle: &str| {
            crate::common::text::clip(&format!("{head}{middle}{tail}").replace('\r', ""), 2_000)
                .into_owned()
        };
        let bytes = site.byte_range();
        Self {
            id: site.id.clone(),
            file: site.file.name.clone(),
            line: mutant.line,
            start: bytes.start,
            end: bytes.end,
            from: from.to_owned(),
            to: mutant.to.clone(),
            status: judged.status(),
            test: judged.killer().map(str::to_owned),
            before: shown(from),
            after: shown(&mutant.to),
            reason,
            suggestion: None,
        }
    }
}

impl Summary {
    pub fn of(mutants: &[MutantReport]) -> Self {
        let count = |status| {
            mutants
                .iter()
                .filter(|mutant| mutant.status == status)
                .count()
        };
        let [killed, timeout, survived, uncovered, untried] = [
            Status::Killed,
            Status::Timeout,
            Status::Survived,
            Status::Uncovered,
            Status::Untried,
        ]
        .map(count);
        Self {
            killed,
            timeout,
            survived,
            uncovered,
            untried,
        }
    }

    pub fn noticed(self) -> usize {
        self.killed + self.timeout
    }

    pub fn tried(self) -> usize {
        self.noticed() + self.survived + self.uncovered
    }

    /// The percentage of the tried mutants that a test noticed, rounded down to a tenth.
    pub fn score(self) -> Option<f64> {
        let per_thousand = (self.noticed() * 1000).checked_div(self.tried())?;
        Some(per_thousand as f64 / 10.0)
    }

    /// Whether the score reaches `least` percent. `None` if the untried mutants could decide it either way.
    pub fn reaches(self, least: f64) -> Option<bool> {
        let reaches =
            |noticed: usize| noticed as f64 * 100.0 >= least * (self.tried() + self.untried) as f64;
        Some(reaches(self.noticed()))
            .filter(|&at_worst| at_worst == reaches(self.noticed() + self.untried))
    }
}

impl Report {
    pub fn new(mut mutants: Vec<MutantReport>, notes: Vec<String>, shard: Option<Shard>) -> Self {
        mutants.sort_by(|a, b| {
            (&a.file, a.start, a.end, &a.to).cmp(&(&b.file, b.start, b.end, &b.to))
        });
        let summary = Summary::of(&mutants);
        Self {
            summary,
            score: summary.score(),
            mutants,
            notes,
            shard,
            origin: None,
        }
    }

    pub fn about(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    /// The whole run that `parts` are the shards of. One whole run stands for itself.
    pub fn join(mut parts: Vec<Self>) -> Result<Self> {
        let Some(shards) = parts
            .iter()
            .map(|part| part.shard.as_ref())
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())
        else {
            return parts.pop().filter(|_| parts.is_empty()).ok_or_else(|| {
                Error::Refused("only shards can be joined, and one of these is a whole run".into())
            });
        };
        if shards
            .iter()
            .any(|shard| (shard.count, &shard.digest) != (shards[0].count, &shards[0].digest))
        {
            return Err(Error::Refused(
                "these shards are of different runs: their code, paths or number of shards differ"
                    .into(),
            ));
        }
        let present: BTreeSet<_> = shards.iter().map(|shard| shard.index).collect();
        let missing: Vec<_> = (1..=shards[0].count)
            .filter(|index| !present.contains(index))
            .take(1000)
            .collect();
        if !missing.is_empty() {
            return Err(Error::Refused(format!(
                "of {} shards, these are missing: {}",
                shards[0].count,
                list(missing)
            )));
        } else if present.len() < shards.len() {
            return Err(Error::Refused("a shard is given twice".into()));
        }
        let (notes, origin) = (parts[0].notes.clone(), parts[0].origin.clone());
        let mutants = parts.into_iter().flat_map(|part| part.mutants).collect();
        Ok(Self::new(mutants, notes, None).about(origin))
    }
}
