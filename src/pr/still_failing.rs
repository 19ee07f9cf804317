//! A test that was failing before the change is no regression. But if it runs the changed code and still
//! fails, it may be the very test that the change was meant to mend.

use std::collections::BTreeSet;

use super::old_tests::Screening;
use super::parts::Part;
use super::report::{Finding, Kind, Level};
use crate::common::text::count;
use crate::judge::Evidence;
use crate::suite::record::Record;

/// One warning speaks for all such tests.
pub fn find(record: &Record, screening: &Screening, parts: &[Part]) -> Option<Finding> {
    let reaching: BTreeSet<_> = parts
        .iter()
        .flat_map(|it| it.seen_to_reach(record))
        .collect();
    let was_failing = |id: &String| {
        screening.failed.contains(id) && screening.casualties.iter().all(|it| it.id != *id)
    };
    let mut failing = reaching
        .into_iter()
        .filter_map(|test| match &record[test].evidence {
            Evidence::Failed(failure) if was_failing(&record[test].item.id) => {
                Some((&record[test].item, failure))
            }
            _ => None,
        });
    let (test, failure) = failing.next()?;
    let others = match failing.count() {
        0 => String::new(),
        more => format!(" The same goes for {}.", count(more, "more test")),
    };
    let message = format!(
        "This test runs the changed code. The change has not broken it, but has not mended it either: {}.{others}",
        failure.clause()
    );
    Some(Finding {
        test: Some(test.id.clone()),
        file: Some(test.file.clone()),
        ..Finding::new(Level::Warning, Kind::Failing, message)
    })
}
