//! Printing, in colour on a terminal.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle, WeakProgressBar};
use serde::Serialize;

use super::Options;
use crate::common::error::{Context, Result};
use crate::common::text::printable;
pub use crate::report::terminal::{BAD, DIM, DOUBTFUL, GOOD, paint};

/// The progress bar that may be on the screen.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Whether whatever reads standard output has closed its end.
static READER_LEFT: AtomicBool = AtomicBool::new(false);

pub fn print(text: impl Display) -> Result<()> {
    check_written(writeln!(anstream::stdout().lock(), "{text}"))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value).or_fail("cannot encode the result")?;
    line.push(b'\n');
    check_written(std::io::stdout().write_all(&line))
}

fn check_written(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
            READER_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        other => other.or_fail("cannot write the result"),
    }
}

/// True once a print has met a closed pipe. That is no error, but further output is of no use.
pub fn has_reader_left() -> bool {
    READER_LEFT.load(Ordering::Relaxed)
}

/// Prints `report` as JSON or for people, as the options ask.
pub fn show<T: Serialize>(
    options: &Options,
    report: &T,
    for_people: impl FnOnce(&T) -> String,
) -> Result<()> {
    if options.json {
        print_json(report)
    } else {
        print(for_people(report))
    }
}

/// Prints a line on stderr, above the progress bar. If stderr is closed, the line is lost and the
/// command goes on.
pub fn remark(line: impl Display) {
    // One write, so that lines from several threads do not mix.
    let line = format!("{line}\n");
    let write = || drop(anstream::stderr().write_all(line.as_bytes()));
    match current_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn current_bar() -> Option<ProgressBar> {
    let bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
    bar.as_ref()?.upgrade()
}

pub fn error(error: &dyn Display) {
    let message = printable(&error.to_string());
    remark(format_args!("{} {message}", paint(BAD, "error:")));
}

/// A bar on stderr, if that is a terminal.
pub fn progress(total: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(indicatif::ProgressFinish::AndClear);
    begin_stage(&bar, "Checking", total.unwrap_or(0));
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
    bar
}

/// `total` is 0 if it is not known.
pub fn begin_stage(bar: &ProgressBar, stage: &'static str, total: u64) {
    let template = if total > 0 {
        "{msg} {wide_bar} {pos}/{len}, {eta} left"
    } else {
        "{spinner} {msg} ({elapsed})"
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    bar.reset();
    bar.set_length(total);
    bar.set_message(stage);
}
