//! What it takes to prove a claim about a project again: the guarding tests, and the patch that undoes the fix.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::patch::Patch;
use crate::claims::Identity;
use crate::judge::verdict::Verdict;
use crate::pr::Checked;
use crate::pr::report::{Against, TestReport};
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::vcs::git::Blob;

/// This is stored in the claims file, so fields may be added but never changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Experiment {
    pub project: Identity,
    /// The project's folder in its repository.
    pub folder: String,
    pub tests: Vec<Test>,
    undo: Vec<Patch>,
    pub new_names: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Test {
    pub id: String,
    pub file: String,
}

/// The tests that fail without the change. One that fails only for a missing name would go on doing
/// so whatever became of the code, so it is taken only if there is no other.
fn guards(tests: &[TestReport]) -> Vec<Test> {
    let (strong, weak): (Vec<_>, Vec<_>) = tests
        .iter()
        .filter(|test| test.verdict == Verdict::Killed && test.without_fix == Some(false))
        .partition(|test| test.against == Against::Change && !test.weak);
    let best = if strong.is_empty() { weak } else { strong };
    best.into_iter()
        .map(|test| Test {
            id: test.id.clone(),
            file: test.file.clone(),
        })
        .collect()
}

impl Experiment {
    /// `None` if no test fails without the change, or the change is not all text.
    pub fn of(project: Identity, Checked { report, found, .. }: &Checked) -> Option<Self> {
        let change = &found.change;
        // Documentation would only make the patch go stale sooner.
        let files = change
            .rest
            .iter()
            .filter(|(file, _)| change.code.is_empty() || change.code.contains(*file));
        let patch = |(file, old): (&String, &Option<Arc<Blob>>)| {
            Patch::new(file, found.listing.blob(file).as_ref(), old.as_deref())
        };
        Some(Self {
            project,
            folder: found.layout.folder.clone(),
            tests: Some(guards(&report.tests)).filter(|tests| !tests.is_empty())?,
            undo: files.map(patch).collect::<Option<_>>()?,
            new_names: change.names(&found.listing).0,
        })
    }

    /// The files that the fix changed.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.undo.iter().map(|patch| &patch.file)
    }

    /// Today's files with the fix undone, or the name of one to which the patch no longer applies.
    pub fn undo(&self, listing: &Listing) -> Result<Overlay, &str> {
        let mut undone = Overlay::new();
        for patch in &self.undo {
            let today = listing.blob(&patch.file);
            let unfixed = patch.apply(today.as_ref()).map_err(|_| &*patch.file)?;
            undone.insert(patch.file.clone(), unfixed.map(Arc::new));
        }
        Ok(undone)
    }
}
