//! `claimcheck pr`: do the tests in a change guard it?

mod affected;
mod against_mutants;
pub mod change;
mod check;
pub mod compare;
mod intent;
mod makeup;
pub mod report;
mod rules;
mod selection;
pub mod side;
pub mod suite;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub use report::Report;

use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::judge::verdict::Verdict;
use crate::project::copy::{self, Overlay};
use crate::project::workspace::{Options, Workspace};
use change::Found;
use check::Check;
use report::Changed;
use rules::Circumstances;
use suite::Suite;

const USUAL_BUDGET: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A folder in the project.
    pub start: PathBuf,
    pub base: Option<String>,
    /// For the mutation stage. Zero leaves it out.
    pub budget: Option<Duration>,
    pub options: Options,
}

pub struct Checked {
    pub report: Report,
    pub found: Found,
}

pub fn check(request: &Request, monitor: &Monitor) -> Result<Checked> {
    monitor.report("Finding the change", 0, 0);
    let found = change::find(&request.start, request.base.as_deref(), &request.options)?;
    let Found {
        change,
        listing,
        layout,
    } = &found;
    let ranges = |lines: &BTreeSet<u32>| {
        let lines: Vec<_> = lines.iter().copied().collect();
        lines
            .chunk_by(|line, next| line + 1 == *next)
            .map(|run| [run[0], run[run.len() - 1]])
            .collect()
    };
    let changed = change
        .lines
        .iter()
        .map(|(file, lines)| Changed {
            file: file.clone(),
            lines: ranges(lines),
        })
        .collect();
    let empty = Report::new(change.base.clone(), changed);
    let budget = request
        .budget
        .or(layout.settings.budget())
        .unwrap_or(USUAL_BUDGET);
    let (mut report, mut circumstances) = (empty.clone(), Circumstances::default());
    if change.tests.keys().any(|path| !layout.is_settings(path)) {
        for may_share in [true, false] {
            let mut workspace = Workspace::new(listing, layout, &request.options, monitor)?;
            let files = affected::files(&workspace, &change.tests);
            let suites = (
                Suite::read(&workspace, &files, &change.tests),
                Suite::read(&workspace, &files, &Overlay::new()),
            );
            if may_share {
                workspace.share(copy::shareable(
                    listing,
                    change.rest.keys().chain(&files).chain(suites.1.paths()),
                ));
            }
            report = empty.clone();
            let check = Check {
                workspace: &workspace,
                change,
                monitor,
                budget,
            };
            let result = check.run(files, &suites, &mut report);
            // A test may need to write where the copy only links to the checkout.
            let is_sound = result.is_ok()
                && report
                    .tests
                    .iter()
                    .all(|test| test.verdict > Verdict::BrokenTest);
            if is_sound || !workspace.is_sharing() || monitor.cancel.is_cancelled() {
                circumstances = result?;
                break;
            }
        }
    }
    rules::conclude(&mut report, &circumstances);
    Ok(Checked { report, found })
}
