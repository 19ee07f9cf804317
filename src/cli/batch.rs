//! `claimcheck verify --batch`: one JSON result for each line, in order.

use std::fs::File;
use std::future::ready;
use std::io::{BufReader, IsTerminal, Read};
use std::path::Path;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Exit, Options, output, progress};
use crate::claims::Store;
use crate::common::error::{Context, Error, Result};
use crate::common::input::open_or_stdin;
use crate::common::lines::{self, Line, MOST_BYTES};
use crate::guard::Guard;
use crate::proof::{self, SnippetReport};
use crate::sandbox::Warmth;

/// How far the work may run ahead of a slow line, whose result must be printed first.
const WINDOW: usize = 512;

/// What is printed for one line.
#[derive(Serialize)]
struct Answer {
    #[serde(skip)]
    line_number: usize,
    #[serde(skip)]
    exit: Exit,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    Report(Box<SnippetReport>),
    Error { line: usize, error: String },
}

pub async fn run(path: &Path, options: &Options) -> Result<Exit> {
    let input = open_or_stdin(path)?;
    let guard = options.guard(Warmth::Ahead)?.without_suggestions();
    let claims = options.claims();
    guard.interpreter().await?;
    let bar = progress::bar(count_lines(path));
    let shares_screen_with_bar = std::io::stdout().is_terminal();

    let mut answers = lines::read_on_thread(input)?
        .zip(stream::iter(1..))
        .filter(|(line, _)| ready(!line.as_ref().is_ok_and(Line::is_blank)))
        .map(async |(line, number)| match line {
            Ok(line) => Ok(answer(&guard, claims.clone(), line, number).await),
            Err(error) => Err(error),
        })
        .buffered(WINDOW);
    let mut gravest = None;
    while let Some(answer) = answers.next().await {
        let answer = answer.or_refuse(format_args!("cannot read {}", path.display()))?;
        if shares_screen_with_bar {
            bar.suspend(|| output::print_json(&answer))?;
        } else {
            output::print_json(&answer)?;
        }
        bar.set_position(answer.line_number as u64);
        gravest = gravest.max(Some(answer.exit));
        if output::has_reader_left() {
            break;
        }
    }
    gravest.ok_or_else(|| Error::Refused(format!("{} holds no request", path.display())))
}

async fn answer(guard: &Guard, claims: Result<Store>, line: Line, line_number: usize) -> Answer {
    let request = parse(line);
    let id = request.as_ref().ok().and_then(|it| it.get("id")).cloned();
    let (exit, body) = match verify(guard, claims, request).await {
        Ok(report) => (report.run.verdict.into(), Body::Report(report.into())),
        Err(error) => {
            let body = Body::Error {
                line: line_number,
                error: error.to_string(),
            };
            (Exit::from(&error), body)
        }
    };
    Answer {
        line_number,
        exit,
        id,
        body,
    }
}

fn parse(line: Line) -> Result<Map<String, Value>> {
    match line {
        Line::Whole(text) => {
            serde_json::from_slice(text.trim_ascii_end()).or_refuse("not a JSON object")
        }
        Line::TooLong { .. } => Err(Error::Refused(format!(
            "the line is over the limit of {} MiB",
            MOST_BYTES >> 20
        ))),
    }
}

async fn verify(
    guard: &Guard,
    claims: Result<Store>,
    request: Result<Map<String, Value>>,
) -> Result<SnippetReport> {
    let request =
        serde_path_to_error::deserialize(Value::Object(request?)).or_refuse("invalid request")?;
    proof::of_snippet(guard, claims, request).await
}

/// The length of the progress bar. Only a regular file is counted, since reading a pipe uses it up.
fn count_lines(path: &Path) -> Option<u64> {
    if path == Path::new("-") || !path.is_file() {
        return None;
    }
    let bytes = BufReader::new(File::open(path).ok()?)
        .bytes()
        .map_while(Result::ok);
    Some(bytes.filter(|&byte| byte == b'\n').count() as u64)
}
