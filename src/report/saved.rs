//! Reads the JSON that `pr` and `mutate` printed.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::common::error::{Context, Error, Result};
use crate::common::input::read_bounded;
use crate::mutation;
use crate::pr;

const MOST_BYTES: u64 = 256 << 20;

pub enum Saved {
    /// `json` is the whole of it, with what became of the claim.
    Pr {
        report: Box<pr::Report>,
        json: Value,
    },
    Mutation(mutation::Report),
}

/// One result, or the run that `paths` are the shards of.
pub fn read(paths: &[PathBuf]) -> Result<Saved> {
    let mut parts = Vec::new();
    for path in paths {
        match read_one(path)? {
            Saved::Mutation(part) => parts.push(part),
            result if paths.len() == 1 => return Ok(result),
            Saved::Pr { .. } => {
                let path = path.display();
                return Err(Error::Refused(format!(
                    "only shards can be joined, and {path} is a result of `pr`"
                )));
            }
        }
    }
    mutation::Report::join(parts).map(Saved::Mutation)
}

fn read_one(path: &Path) -> Result<Saved> {
    let name = path.display();
    let bytes = read_bounded(
        File::open(path),
        &name,
        MOST_BYTES,
        format!("{} MiB", MOST_BYTES >> 20),
    )?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::Refused(format!("{name} is not UTF-8")));
    } else if text.trim().is_empty() {
        return Err(Error::Refused(format!(
            "{name} is empty. The run that was to write it may have failed"
        )));
    }
    let json: Value = serde_json::from_str(&text).or_refuse(format!("{name} is not JSON"))?;
    if json.get("mutants").is_some() {
        let mutation::Report {
            mutants,
            notes,
            shard,
            origin,
            ..
        } = parse(&json, path)?;
        let report = mutation::Report::new(mutants, notes, shard);
        Ok(Saved::Mutation(report.about(origin)))
    } else if json.get("findings").is_some() {
        Ok(Saved::Pr {
            report: parse(&json, path)?,
            json,
        })
    } else {
        Err(Error::Refused(format!(
            "{name} is not what `claimcheck pr --json` or `claimcheck mutate --json` prints"
        )))
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a Value, path: &Path) -> Result<T> {
    serde_path_to_error::deserialize(json)
        .or_refuse(format!("{} is not a whole result", path.display()))
}

impl Saved {
    /// The source files that it speaks of.
    pub fn files(&self) -> Vec<&str> {
        let mut files: Vec<&str> = match self {
            Self::Pr { report, .. } => report
                .tests
                .iter()
                .map(|test| &*test.file)
                .chain(report.changed.iter().map(|it| &*it.file))
                .chain(report.diff.iter().map(|it| &*it.file))
                .collect(),
            Self::Mutation(report) => report.mutants.iter().map(|mutant| &*mutant.file).collect(),
        };
        files.dedup();
        files
    }
}
