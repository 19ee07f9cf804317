//! Runs the whole of the old suite once on the new code, to find the suspects among the tests that the
//! change has not edited. A hook, a setting or another test may be hiding their failure today.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::{Casualty, Fate, Suspects, fates};
use crate::common::error::Result;
use crate::judge::facts::Outcome;
use crate::pr::Context;
use crate::pr::compare::RanTest;
use crate::pr::report::Unrun;
use crate::pr::select::{Selection, with_old_arguments};
use crate::project::copy::Overlay;
use crate::project::paths::module_name;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::{Batch, Loader};
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::test_files::TestFiles;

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

    /// The budget may end it early, so the tests nearest to the change go first. With today's record,
    /// which `await_record` may give, the cache can tell which are known to pass.
    pub fn run<'r>(
        &mut self,
        context: Context<'_, '_>,
        seats: &mut Seats<'_>,
        selection: &Selection,
        tests: &[RanTest<'_>],
        await_record: impl FnOnce() -> Result<Option<&'r Record>>,
    ) -> Result<()> {
        if context.change.acting_differently.is_empty() {
            return Ok(());
        }
        let no_files = TestFiles::default();
        let mut overlay = context.change.tests_undone(context.workspace.listing);
        let of_today = Loader::new(context.workspace, &no_files, None, BTreeSet::new());
        let mut loader = with_old_arguments(of_today.clone(), context);
        let session = &mut seats.first.session;
        let mut loaded = loader.collect(session, &overlay, "the old suite on the new code")?;
        // The old set-up may use an interface that has been retired. That excuses no regression.
        if loaded.collection.is_none() {
            (loader, overlay) = (of_today, Overlay::new());
            loaded = loader.collect(session, &overlay, "today's suite in its place")?;
        }
        let Some(collected) = loaded.collection.clone().map(|collection| collection.items) else {
            return Ok(());
        };
        let edited: HashSet<_> = selection.replaced.iter().map(|test| &test.id).collect();
        let unedited = collected
            .iter()
            .filter(|test| !test.is_deselected && !edited.contains(&test.id));
        let record = await_record()?;
        let mut known = context.cache.old_suite(&overlay, &loader.load);
        if let Some(record) =
            record.filter(|_| overlay.is_empty() && loader.load.arguments.is_none())
        {
            // No test has changed, so the record is of this very suite.
            known.take_over(record, TEST_LIMIT);
        }
        let unedited = known.still_to_run(unedited.collect(), record).into_iter();
        let near = near_files(context, selection, &collected);
        let (first, last): (Vec<_>, Vec<_>) =
            unedited.partition(|test| collected.len() < LARGE_SUITE || near.contains(&test.file));

        let unloadable: BTreeSet<_> = loaded
            .load_errors
            .iter()
            .map(|error| error.file.clone())
            .collect();
        let mut suspects = Suspects {
            files: unloadable.clone(),
            unloadable,
            ..Suspects::default()
        };
        let (mut held, mut left) = (Some(loaded), first.len() + last.len());
        for share in [first, last] {
            self.left = Unrun::Some(left);
            let batch = Batch::new(
                "of the old suite on the new code",
                &overlay,
                &share,
                &collected,
            );
            let ran = loader.run(
                &mut seats.first.session,
                batch.within(TEST_LIMIT),
                held.take(),
            )?;
            for &test in &share {
                known.note(test, ran.of(test));
                if ran.of(test).is_fault() {
                    self.failed.insert(test.id.clone());
                }
                // The new code may be what makes a test skip itself.
                let is_skipped_nearby = matches!(ran.of(test).outcome, Outcome::Skipped(_))
                    && near.contains(&test.file);
                if ran.of(test).is_fault() || is_skipped_nearby {
                    suspects.add(test, &ran);
                }
            }
            let found = fates::find(
                context,
                seats,
                selection,
                tests,
                &std::mem::take(&mut suspects),
            )?;
            self.casualties.extend(
                found
                    .into_iter()
                    .filter(|casualty| !edited.contains(&casualty.id)),
            );
            left -= share.len();
        }
        self.left = Unrun::None;
        Ok(())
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
