//! The progress bar, which is drawn on stderr if that is a terminal.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

use crate::common::monitor::{Monitor, Progress};
use crate::common::text::printable;

const TICK: Duration = Duration::from_millis(120);

/// The bar that may be on the screen.
static CURRENT: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// A bar that is cleared when it is dropped.
pub fn bar(total: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    begin_stage(&bar, "Checking", total.unwrap_or(0));
    *CURRENT.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
    bar
}

/// Takes the bar off the screen while `print` runs, so that the two do not mix.
pub fn hide_during(print: impl FnOnce()) {
    let current = CURRENT
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    match current.and_then(|bar| bar.upgrade()) {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Shows a check's progress until the check ends.
pub fn monitor() -> Monitor {
    let bar = bar(None);
    if !bar.is_hidden() {
        tokio::spawn(keep_ticking(bar.downgrade()));
    }
    let above = bar.downgrade();
    let tell = move |news: &str| {
        if let Some(bar) = above.upgrade() {
            bar.println(printable(news));
        }
    };
    let shown_stage = Mutex::new("");
    let show = move |Progress { stage, done, total }| {
        let mut shown_stage = shown_stage.lock().unwrap_or_else(PoisonError::into_inner);
        if *shown_stage != stage {
            *shown_stage = stage;
            begin_stage(&bar, stage, total as u64);
        }
        bar.set_position(done as u64);
    };
    Monitor {
        progress: Arc::new(show),
        news: Arc::new(tell),
        ..Monitor::quiet()
    }
}

/// Keeps the spinner and the clock moving. indicatif's own ticker would need a thread.
async fn keep_ticking(bar: WeakProgressBar) {
    while bar.upgrade().inspect(ProgressBar::tick).is_some() {
        tokio::time::sleep(TICK).await;
    }
}

/// `total` is 0 if it is not known.
fn begin_stage(bar: &ProgressBar, stage: &'static str, total: u64) {
    let template = if total > 0 {
        "{msg} {wide_bar} {pos}/{len}, {eta} left"
    } else {
        "{spinner} {msg} ({elapsed})"
    };
    // Each of these may draw the bar, so the style that shows the counts comes last.
    bar.set_message(stage);
    bar.set_length(total);
    bar.reset();
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
}
