//! `--verbose`: a line on stderr for each run of tests, which says what ran, why, and what came of it.
//!
//! The checks report each run as a `tracing` event. Without the flag nothing subscribes to those
//! events, so their messages are never formatted.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use super::output;
use crate::common::monitor::RUN_EVENTS;
use crate::report::{inert, one_line};

/// Prints every run from now on.
pub fn start() {
    let printer = RunPrinter {
        started: Instant::now(),
    };
    tracing_subscriber::registry()
        .with(printer)
        .with(Targets::new().with_target(RUN_EVENTS, Level::DEBUG))
        .init();
}

struct RunPrinter {
    started: Instant,
}

impl<S: Subscriber> Layer<S> for RunPrinter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = Message::default();
        event.record(&mut message);
        output::remark(line(self.started.elapsed(), &message.0));
    }
}

/// Picks the message out of an event's fields.
#[derive(Default)]
struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.0 = format!("{value:?}");
        }
    }
}

/// A message quotes the user's tests, so it is escaped like any other untrusted text.
fn line(elapsed: Duration, message: &str) -> String {
    let seconds = elapsed.as_secs_f64();
    inert(&format!("[{seconds:7.3}s] {}", one_line(message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_stays_on_one_line_and_steers_nothing() {
        assert_eq!(
            line(Duration::from_millis(1250), "a\n::b \x1b[2J ##[c]"),
            r"[  1.250s] a\n::b \u{1b}[2J ##\[c]"
        );
    }
}
