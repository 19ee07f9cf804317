//! Runs today's versions of the fallen tests.

use std::collections::HashMap;

use super::fallen::Fallen;
use crate::common::error::Result;
use crate::judge::Tally;
use crate::pr::Context;
use crate::pr::compare::Described;
use crate::pr::select::{Selection, Versions};
use crate::project::copy::Overlay;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;
use crate::suite::comparison::{Comparison, Retry, Seats, Version};

/// Today's version of an old test.
pub struct Successor {
    pub test: Item,
    pub line: u32,
    pub tally: Tally,
}

/// By the old test's id. A changed test has been judged already.
pub fn find(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    changed: &Described<'_>,
    fallen: &[Fallen<'_>],
) -> Result<HashMap<String, Successor>> {
    let (mut found, mut unjudged) = (HashMap::new(), Vec::new());
    for old in fallen.iter().map(|it| it.test) {
        let Some(new) = selection.successor_of(old) else {
            continue;
        };
        match changed.tallies.get(new.id.as_str()) {
            Some(&(selected, tally)) => {
                let successor = Successor {
                    test: new.clone(),
                    line: selected.line(),
                    tally: tally.clone(),
                };
                found.insert(old.id.clone(), successor);
            }
            None => unjudged.push((old, new)),
        }
    }
    found.extend(judge(context, seats, &unjudged)?);
    Ok(found)
}

/// The second test of each pair is run with and without the change, as a changed test is.
fn judge(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    pairs: &[(&Item, &Item)],
) -> Result<HashMap<String, Successor>> {
    let old_ids: HashMap<_, _> = pairs.iter().map(|(old, new)| (&new.id, &old.id)).collect();
    let files = pairs
        .iter()
        .map(|(_, new)| new.file.clone())
        .filter(|file| context.workspace.listing.files.contains(file));
    let versions = Versions::read(context, files.collect());
    if versions.files.is_empty() {
        return Ok(HashMap::new());
    }
    let loader = versions.new_tests(context);
    let mut collected =
        seats
            .first
            .collect(&loader, &Overlay::new(), "today's versions of those tests")?;
    // The tests of a file that no longer loads are still there, and fail.
    let fails_to_load = |file: &String| {
        seats.first.held.iter().any(|loaded| {
            let has_an_error = loaded.load_errors.iter().any(|error| error.file == *file);
            loaded.collection.is_none()
                || (has_an_error && !context.change.tests.contains_key(file))
        })
    };
    let in_unloadable = pairs
        .iter()
        .map(|&(_, new)| new)
        .filter(|test| fails_to_load(&test.file));
    collected.extend(in_unloadable.cloned());

    let tests: Vec<_> = collected
        .iter()
        .filter(|test| old_ids.contains_key(&test.id))
        .collect();
    let undone = context.change.code_undone(context.workspace.listing);
    let comparison = Comparison {
        judged: tests.iter().map(|&test| (test, Chance::None)).collect(),
        // An unedited test has just been seen to fail in the suite, after its predecessors.
        retry: Retry::Never,
        ..Comparison::new(
            &loader,
            Version::as_it_is("of today, with the change"),
            Version::other("of today, without the change", &undone),
            &collected,
        )
    };
    let tallies = comparison.conduct(&mut seats.both())?.tallies;
    let successor = |(test, tally): (&Item, Tally)| {
        let line = versions.new.fingerprint(test).line.unwrap_or(1);
        (
            old_ids[&test.id].clone(),
            Successor {
                test: test.clone(),
                line,
                tally,
            },
        )
    };
    Ok(tests.into_iter().zip(tallies).map(successor).collect())
}
