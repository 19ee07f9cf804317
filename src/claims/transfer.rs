//! Export and import, as JSON Lines: one claim a line, with its history.

mod line;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::claim::Claim;
use super::fault::{Fault, FileResult};
use super::file::Access;
use super::{Store, rows};
use crate::common::error::{Context, Error, Result, ignore_closed_pipe};
use crate::common::threads::off_thread;
use line::{Line, seal};

/// A line holds a claim's whole history, so it may be far longer than any request.
const MOST_LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
struct Exported {
    #[serde(flatten)]
    claim: Claim,
    #[serde(skip_serializing_if = "Option::is_none")]
    seal: Option<String>,
    /// Marks a claim that claims-mcp stored and that import would otherwise refuse or reword.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    legacy: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Claim>,
}

impl Exported {
    fn of(db: &Connection, claim: Claim) -> FileResult<Self> {
        let mut history = rows::versions(db, &claim.id, Some(claim.clone()))?;
        // The last version is the claim itself.
        history.pop();
        let is_in_todays_form =
            Line::deserialize(json!(claim)).is_ok_and(|mut line| line.is_in_todays_form());
        let identity = [&*claim.entity, &claim.kind, &claim.claim];
        Ok(Self {
            seal: seal(identity, &claim.verification, &claim.experiment),
            legacy: !is_in_todays_form,
            history,
            claim,
        })
    }

    fn write_line(&self, output: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *output, self)?;
        output.write_all(b"\n")
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub imported: usize,
    /// Claims that the memory already held, in the same version or a newer one.
    pub unchanged: usize,
}

impl Store {
    /// Writes every claim. It stops without an error if the reader closes its end.
    pub async fn export(&self, output: impl Write + Send + 'static) -> Result<()> {
        self.transact(Access::Read, |db| {
            let mut output = BufWriter::new(output);
            let mut claims =
                db.prepare("SELECT * FROM whole_claims ORDER BY entity, kind, claim")?;
            let mut written = Ok(());
            for claim in claims.query_map([], rows::claim)? {
                written = Exported::of(db, claim?)?.write_line(&mut output);
                if written.is_err() {
                    break;
                }
            }
            let written = written.and_then(|()| output.flush());
            Ok(ignore_closed_pipe(written).or_fail("cannot write the export")?)
        })
        .await
    }

    /// All or nothing. The input is checked and set aside first, so that a slow pipe keeps no other writer waiting.
    pub async fn import(&self, input: impl Read + Send + 'static) -> Result<Imported> {
        let checked = off_thread(|| CheckedInput::read(input)).await?;
        // An empty import must not create a claims file.
        let access = if checked.has_claims {
            Access::Create
        } else {
            Access::Change
        };
        self.transact(access, |db| store_all(db, checked.copy))
            .await
    }
}

/// An import in which every line is valid, set aside in a temporary file.
struct CheckedInput {
    copy: File,
    has_claims: bool,
}

impl CheckedInput {
    fn read(input: impl Read) -> Result<Self> {
        let doing = "cannot set the input aside in a temporary file";
        let mut copy = BufWriter::new(tempfile::tempfile().or_fail(doing)?);
        let mut has_claims = false;
        for (number, text) in (1..).zip(lines(input)) {
            let text = text.map_err(|error| on_line(number, error))?;
            let line = Line::parse(&text).map_err(|error| on_line(number, error))?;
            has_claims |= line.is_some();
            copy.write_all(&text).or_fail(doing)?;
        }
        copy.rewind().or_fail(doing)?;
        let copy = copy.into_inner().or_fail(doing)?;
        Ok(Self { copy, has_claims })
    }
}

fn store_all(db: &Connection, input: File) -> FileResult<Imported> {
    let mut counts = Imported::default();
    for (number, text) in (1..).zip(lines(input)) {
        let Some(line) = Line::parse(&text?)? else {
            continue;
        };
        match line.store(db) {
            Ok(true) => counts.imported += 1,
            Ok(false) => counts.unchanged += 1,
            Err(Fault::Request(error)) => return Err(on_line(number, error).into()),
            Err(fault) => return Err(fault),
        }
    }
    Ok(counts)
}

fn on_line(number: usize, error: Error) -> Error {
    Error::Refused(format!("line {number}: {error}. Nothing was imported"))
}

fn lines(input: impl Read) -> impl Iterator<Item = Result<Vec<u8>>> {
    let mut input = BufReader::new(input);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        match input
            .by_ref()
            .take(MOST_LINE_BYTES + 1)
            .read_until(b'\n', &mut line)
        {
            Ok(0) => None,
            Ok(length) if length as u64 > MOST_LINE_BYTES => Some(Err(Error::Refused(format!(
                "it is over the limit of {} MiB",
                MOST_LINE_BYTES >> 20
            )))),
            read => Some(read.map(|_| line).or_refuse("cannot read it")),
        }
    })
}
