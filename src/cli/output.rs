//! Printing, in colour on a terminal.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use super::{Options, progress};
use crate::common::error::{Context, Result};
use crate::common::text::printable;
pub use crate::report::terminal::{BAD, DIM, DOUBTFUL, GOOD, paint};

/// Whether whatever reads standard output has closed its end.
static READER_LEFT: AtomicBool = AtomicBool::new(false);

pub fn print(text: impl Display) -> Result<()> {
    check_written(writeln!(anstream::stdout().lock(), "{text}"))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    stream_line(|out| Ok(serde_json::to_writer(out, value)?))
}

/// Prints a line without holding all of it in memory.
pub fn stream_line(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = write(&mut out).and_then(|()| writeln!(out));
    check_written(written.and_then(|()| out.flush()))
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
    progress::hide_during(|| drop(anstream::stderr().write_all(line.as_bytes())));
}

pub fn error(error: &dyn Display) {
    let message = printable(&error.to_string());
    remark(format_args!("{} {message}", paint(BAD, "error:")));
}
