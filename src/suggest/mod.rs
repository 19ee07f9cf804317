//! Finds, by experiment, a test that passes on the code and fails on a variant of it.
//!
//! ```text
//! tests --follow--> Replay --cut--> Script --vary--> Script --run on both--> Lead --simplify--> Draft --judge--> Suggestion
//!                   replay          seeds            inputs                  lead    simpler    draft
//! ```
//!
//! [`search`] is that path, for snippets and projects alike. The runner only reports what it sees.

mod conventions;
mod draft;
mod excerpt;
mod expectation;
mod fault;
mod imports;
mod inputs;
mod layout;
mod lead;
mod literal;
mod patch;
mod project;
pub mod replay;
mod runs;
mod script;
mod search;
mod seeds;
mod simpler;
mod suggestion;
mod syntax;
mod test_file;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

pub use draft::Draft;
pub use fault::Fault;
pub use patch::patch;
pub use project::{Effort, Unnoticed, for_project};
pub use search::{Search, Subject, Trial};
pub use suggestion::Suggestion;
pub use test_file::{Style, TestFile};

/// Tests that do the same become one suggestion, and any others of one file get different names.
pub fn with_distinct_names<'a>(
    drafts: impl Iterator<Item = Option<(&'a TestFile, &'a Draft)>>,
) -> Vec<Option<Suggestion>> {
    let mut by_file: BTreeMap<&str, (BTreeSet<String>, Vec<Draft>)> = BTreeMap::new();
    let mut suggestion = |(file, draft): (&'a TestFile, &'a Draft)| {
        let (taken, known) = by_file
            .entry(&file.path)
            .or_insert_with(|| (file.words.clone(), Vec::new()));
        let same = known
            .iter()
            .position(|it| it.does_the_same_as(draft))
            .unwrap_or_else(|| {
                let named = draft.clone().avoiding(taken).beside(known);
                taken.extend(named.names());
                known.push(named);
                known.len() - 1
            });
        Suggestion {
            code: known[same].code(),
            file: Some(file.path.clone()),
            topic: known[same].topic.clone(),
        }
    };
    drafts.map(|it| it.map(&mut suggestion)).collect()
}
