//! Runs the whole of the old suite once on the new code, to find the suspects among the tests that the
//! change has not edited. A hook, a setting or another test may be hiding their failure today.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::{Casualty, Fate, Suspects, fates};
use crate::common::error::Result;
use crate::judge::facts::Outcome;
use crate::pr::Context;
use crate::pr::compare::Described;
use crate::pr::recording::Recording;
use crate::pr::report::Unrun;
use crate::pr::select::{Selection, with_old_arguments};
use crate::project::copy::Overlay;
use crate::project::paths::module_name;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::{Batch, Loader, Observations};
use crate::suite::comparison::{Seat, Seats};
use crate::suite::test_files::TestFiles;
use crate::suite::transcript::Transcript;

/// A test that takes longer here is a suspect, and then gets a limit that follows from its time on the base.
pub const TEST_LIMIT: Duration = Duration::from_secs(20);
/// A smaller suite runs in one go, since starting it twice would cost more than it could save.
const LARGE_SUITE: usize = 2_000;

#[derive(Default)]
pub struct Screening {
    pub casualties: Vec<Casualty>,
    /// The ids of all that have failed, whether or not the change is to blame.
    pub failed: BTreeSet<String>,
    pub left: Unrun,
}

impl Screening {
    pub fn not_begun(context: Context<'_, '_>) -> Self {
        let left = if context.change.has_code() {
            Unrun::All
        } else {
            Unrun::None
        };
        Self {
            left,
            ..Self::default()
        }
    }

    pub fn has_a_regression(&self) -> bool {
        self.casualties.iter().any(|it| it.fate == Fate::Regression)
    }

    /// The budget may end it early, so the tests nearest to the change go first. With today's
    /// record, a warm cache can tell which are known to pass.
    pub fn run(
        &mut self,
        context: Context<'_, '_>,
        seats: &mut Seats<'_>,
        selection: &Selection,
        changed: &Described<'_>,
        recording: &mut Recording<'_>,
    ) -> Result<()> {
        if context.change.acting_differently.is_empty() {
            return Ok(());
        }
        let no_files = TestFiles::default();
        let (mut suite, loaded) = Suite::collect(context, &mut seats.first, &no_files)?;
        let Some(collected) = loaded.collection.clone().map(|collection| collection.items) else {
            return Ok(());
        };
        let unloadable = loaded.load_errors.iter().map(|error| error.file.clone());
        let mut suspects = Suspects::in_files(unloadable.collect());
        suite.held = Some(loaded);
        let edited: HashSet<_> = selection.replaced.iter().map(|test| &test.id).collect();
        let mut tests: Vec<_> = collected.iter().collect();
        tests.retain(|test| !test.is_deselected && !edited.contains(&test.id));

        // A record that is only brought up to date comes soon, and then spares most of the old suite.
        let (mut ran_ahead, mut record) = (None, None);
        if context.cache.is_warm() {
            ran_ahead = suite.run_ahead(context, &mut seats.first, &tests, &collected)?;
            record = Some(recording.wait(&seats.first.session.cancel)?);
        }
        let mut known = context.cache.old_suite(&suite.overlay, &suite.loader.load);
        if let Some(record) = record {
            if suite.is_todays() {
                known.take_over(record, TEST_LIMIT);
            }
            tests = known.still_to_run(&tests, record);
            ran_ahead.take_if(|ran| tests.iter().any(|test| ran.get(test).is_none()));
        }

        let near = near_files(context, selection, &collected);
        let goes_first = |test: &&Item| {
            ran_ahead.is_some() || collected.len() < LARGE_SUITE || near.contains(&test.file)
        };
        let mut left = tests.len();
        let (first, last): (Vec<_>, Vec<_>) = tests.into_iter().partition(goes_first);
        for share in [first, last] {
            self.left = Unrun::Some(left);
            let ran = match ran_ahead.take() {
                Some(ran) => ran,
                None => suite.run(&mut seats.first, &share, &collected)?,
            };
            for &test in &share {
                let seen = ran.of(test);
                known.note(test, seen, TEST_LIMIT);
                self.failed.extend(seen.is_fault().then(|| test.id.clone()));
                // The new code may be what makes a test skip itself.
                let is_skipped = matches!(seen.outcome, Outcome::Skipped(_));
                if seen.is_fault() || (is_skipped && near.contains(&test.file)) {
                    suspects.add(test, &ran);
                }
            }
            let suspects = std::mem::take(&mut suspects);
            let mut found = fates::find(context, seats, selection, changed, &suspects)?;
            found.retain(|casualty| !edited.contains(&casualty.id));
            self.casualties.extend(found);
            left -= share.len();
        }
        self.left = Unrun::None;
        Ok(())
    }
}

/// The old suite on the new code.
struct Suite<'a> {
    loader: Loader<'a>,
    overlay: Overlay,
    /// What the session holds collected, if it still does.
    held: Option<Transcript>,
}

impl<'a> Suite<'a> {
    fn collect(
        context: Context<'a, 'a>,
        seat: &mut Seat<'_>,
        no_files: &'a TestFiles,
    ) -> Result<(Self, Transcript)> {
        let mut overlay = context.change.tests_undone(context.workspace.listing);
        let of_today = Loader::new(context.workspace, no_files, None, BTreeSet::new());
        let mut loader = with_old_arguments(of_today.clone(), context);
        let session = &mut seat.session;
        let mut loaded = loader.collect(session, &overlay, "the old suite on the new code")?;
        // The old set-up may use an interface that has been retired. That excuses no regression.
        if loaded.collection.is_none() {
            (loader, overlay) = (of_today, Overlay::new());
            loaded = loader.collect(session, &overlay, "today's suite in its place")?;
        }
        let held = None;
        Ok((
            Self {
                loader,
                overlay,
                held,
            },
            loaded,
        ))
    }

    /// If no test has changed, the record is of this very suite.
    fn is_todays(&self) -> bool {
        self.overlay.is_empty() && self.loader.load.arguments.is_none()
    }

    /// Rather than wait idly for the record, runs those of `tests` that it is likely to leave.
    fn run_ahead(
        &mut self,
        context: Context<'_, '_>,
        seat: &mut Seat<'_>,
        tests: &[&Item],
        collected: &[Item],
    ) -> Result<Option<Observations>> {
        if self.is_todays() {
            return Ok(None);
        }
        let (overlay, load) = (&self.overlay, &self.loader.load);
        let likely = context.cache.likely_to_run(overlay, load, tests);
        let likely = likely.filter(|tests| !tests.is_empty() && tests.len() < LARGE_SUITE);
        likely.map(|it| self.run(seat, &it, collected)).transpose()
    }

    fn run(
        &mut self,
        seat: &mut Seat<'_>,
        tests: &[&Item],
        collected: &[Item],
    ) -> Result<Observations> {
        let label = "of the old suite on the new code";
        let batch = Batch::new(label, &self.overlay, tests, collected).within(TEST_LIMIT);
        self.loader.run(&mut seat.session, batch, self.held.take())
    }
}

/// The test files that have changed, or that name a changed module.
fn near_files<'a>(
    context: Context<'_, '_>,
    selection: &Selection,
    collected: &'a [Item],
) -> BTreeSet<&'a String> {
    let modules: Vec<_> = context
        .change
        .code
        .iter()
        .map(|path| module_name(path))
        .collect();
    let mut files: BTreeSet<_> = collected.iter().map(|test| &test.file).collect();
    files.retain(|file| {
        let text = context
            .workspace
            .listing
            .read_text(file)
            .unwrap_or_default();
        selection.versions.files.contains(*file)
            || modules
                .iter()
                .any(|module| file.contains(module) || text.contains(module))
    });
    files
}
