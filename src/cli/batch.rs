//! `claimcheck verify --batch`: one JSON result for each line, in order.

use std::io::Read;
use std::path::Path;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::codec::FramedRead;

use super::{Exit, Options, output};
use crate::claims::Store;
use crate::common::error::{Context, Error, Result};
use crate::common::lines::{Line, Lines, MOST_BYTES};
use crate::guard::Guard;
use crate::proof::{self, SnippetReport};
use crate::sandbox::Warmth;

/// How far the work may run ahead of a slow line, whose result must be printed first.
const WINDOW: usize = 512;

#[derive(Serialize)]
struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(flatten)]
    result: Judged,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Judged {
    Report(Box<SnippetReport>),
    Error { line: usize, error: String },
}

pub async fn run(path: &Path, options: &Options) -> Result<Exit> {
    let doing = format!("cannot read {}", path.display());
    let (input, total): (Box<dyn AsyncRead + Unpin>, _) = match path == Path::new("-") {
        true => (Box::new(tokio::io::stdin()), None),
        false => (
            Box::new(tokio::fs::File::open(path).await.or_refuse(&doing)?),
            count_lines(path),
        ),
    };
    let guard = options.guard(Warmth::Ahead)?;
    let claims = options.claims();
    guard.interpreter().await?;
    let bar = output::progress(total);
    let is_blank = |line: &std::io::Result<Line>| matches!(line, Ok(Line::Whole(text)) if text.trim_ascii().is_empty());
    let mut answers = (FramedRead::new(input, Lines::default()).zip(stream::iter(1..)))
        .filter(|(line, _)| std::future::ready(!is_blank(line)))
        .map(async |(line, number)| {
            Ok::<_, Error>((
                number,
                answer(&guard, claims.clone(), line.or_refuse(&doing)?, number).await,
            ))
        })
        .buffered(WINDOW);
    let mut gravest = None;
    while let Some(answered) = answers.next().await {
        let (number, (answer, exit)) = answered?;
        match std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            true => bar.suspend(|| output::print_json(&answer))?,
            false => output::print_json(&answer)?,
        }
        bar.set_position(number as u64);
        gravest = gravest.max(Some(exit));
        if output::has_reader_left() {
            break;
        }
    }
    gravest.ok_or_else(|| Error::Refused(format!("{} holds no request", path.display())))
}

async fn answer(guard: &Guard, claims: Result<Store>, line: Line, number: usize) -> (Answer, Exit) {
    let value: Result<Value> = match line {
        Line::Whole(text) => serde_json::from_slice::<serde_json::Map<_, _>>(text.trim_ascii_end())
            .map(Value::Object)
            .or_refuse("not a JSON object"),
        Line::TooLong { .. } => Err(Error::Refused(format!(
            "the line is over the limit of {} MiB",
            MOST_BYTES >> 20
        ))),
    };
    let id = value
        .as_ref()
        .ok()
        .and_then(|value| value.get("id").cloned());
    let verify = async {
        proof::of_snippet(
            guard,
            claims,
            serde_path_to_error::deserialize(value?).or_refuse("invalid request")?,
        )
        .await
    };
    let (exit, result) = match verify.await {
        Ok(report) => (report.run.verdict.into(), Judged::Report(report.into())),
        Err(error) => (
            (&error).into(),
            Judged::Error {
                line: number,
                error: error.to_string(),
            },
        ),
    };
    (Answer { id, result }, exit)
}

/// Only for a regular file, since reading a pipe would use it up.
fn count_lines(path: &Path) -> Option<u64> {
    let file = std::io::BufReader::new(std::fs::File::open(path.is_file().then_some(path)?).ok()?);
    Some(
        file.bytes()
            .map_while(Result::ok)
            .filter(|&byte| byte == b'\n')
            .count() as u64,
    )
}
