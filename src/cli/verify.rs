//! `claimcheck verify`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anstyle::Style;

use super::output::{self, BAD, DIM, DOUBTFUL, GOOD, paint};
use super::{Exit, Options, batch};
use crate::claims::Subject;
use crate::common::error::{Error, Result};
use crate::common::input::read_bounded;
use crate::common::text::printable;
use crate::guard::Request;
use crate::judge::verdict::Verdict;
use crate::proof::{self, SnippetReport, SnippetRequest};
use crate::python::source;
use crate::report::terminal;
use crate::sandbox::Warmth;

#[derive(clap::Args)]
pub struct Arguments {
    /// The code with the fix
    #[arg(long, value_name = "FILE", required_unless_present = "batch")]
    fixed: Option<PathBuf>,
    /// The code without it
    #[arg(long, value_name = "FILE", required_unless_present = "batch")]
    broken: Option<PathBuf>,
    /// The test
    #[arg(long, value_name = "FILE", required_unless_present = "batch")]
    test: Option<PathBuf>,
    /// What the test shows. It is remembered if the verdict is KILLED
    #[arg(long, value_name = "TEXT", requires = "entity")]
    claim: Option<String>,
    /// What the claim is about
    #[arg(long, value_name = "NAME", requires = "claim")]
    entity: Option<String>,
    /// JSON Lines of fixed_code, broken_code, test_code and an optional id, claim and entity, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fixed", "broken", "test", "claim", "entity"])]
    batch: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<Exit> {
    let Arguments {
        fixed: Some(fixed),
        broken: Some(broken),
        test: Some(test),
        claim,
        entity,
        ..
    } = arguments
    else {
        return batch::run(&arguments.batch.unwrap_or_default(), options).await;
    };
    let guard = options.guard(Warmth::OnDemand)?;
    let read = |path| read_source(path, guard.policy().gate.source_characters);
    let sources = Request {
        fixed_code: read(&fixed)?,
        broken_code: read(&broken)?,
        test_code: read(&test)?,
    };
    let request = SnippetRequest {
        sources,
        subject: Subject { claim, entity },
    };
    let report = proof::of_snippet(&guard, options.claims(), request).await?;
    output::show(options, &report, for_people)?;
    Ok(report.run.verdict.into())
}

fn read_source(path: &Path, most_characters: usize) -> Result<String> {
    // A character takes up to four bytes, and so does a byte-order mark.
    let most_bytes = (most_characters as u64).saturating_mul(4).saturating_add(4);
    let bytes = read_bounded(
        File::open(path),
        path.display(),
        most_bytes,
        format!("{most_characters} characters"),
    )?;
    source::decode(&bytes)
        .map_err(|problem| Error::Refused(problem.in_source(&path.display().to_string())))
}

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Killed => GOOD,
        Verdict::Decorative | Verdict::NoAssertions => DOUBTFUL,
        Verdict::BrokenTest | Verdict::Rejected => BAD,
    }
}

fn for_people(whole: &SnippetReport) -> String {
    let report = &whole.run;
    let meaning = match report.verdict {
        Verdict::Killed => "the test guards the fix",
        Verdict::Decorative => "the test does not guard the fix",
        Verdict::NoAssertions => "the test checks nothing",
        Verdict::BrokenTest => "the test cannot be relied on",
        Verdict::Rejected => "no experiment was possible",
    };
    let mut lines = vec![
        format!(
            "{}: {meaning}",
            paint(style(report.verdict), report.verdict)
        ),
        printable(&report.reason),
    ];
    if report.tests.len() > 1 {
        lines.push(String::new());
        for test in &report.tests {
            let verdict = paint(
                style(test.verdict),
                format!("{:13}", test.verdict.to_string()),
            );
            lines.push(format!(
                "  {verdict} {}  {}",
                printable(&test.id),
                paint(DIM, &test.reason)
            ));
        }
    }
    if let Some(runs) = &report.runs
        && !runs.with_fix.ok
        && !runs.with_fix.output.is_empty()
    {
        lines.push("\nOutput with the fix:".into());
        for line in runs.with_fix.output.trim_end().split('\n') {
            lines.push(paint(DIM, line));
        }
    }
    if let Some(suggestion) = &report.suggestion {
        lines.push(format!("\n{}", terminal::suggestion(suggestion)));
    }
    if let Some(memory) = &whole.memory {
        lines.push(format!("\n{}", printable(&memory.reason)));
    }
    lines.join("\n")
}
