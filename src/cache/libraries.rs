//! Tells whether an edit has changed what the tests leave in libraries. The record does not look inside
//! those, so nobody knows which later tests would notice.

use std::collections::{BTreeSet, HashSet};

use super::edits::Skeletons;
use crate::python::top_package;
use crate::sandbox::results::has_any;
use crate::suite::record::Record;

/// The record sees their settings, the framework puts them back, or what they change is an argument.
const HARMLESS: [&str; 12] = [
    "bisect", "decimal", "gc", "locale", "logging", "os", "pytest", "random", "shutil", "signal",
    "socket", "warnings",
];

/// A test has run a statement that changes a package.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Registration {
    test: String,
    package: String,
    /// The digest of the function that it is in, and its place there. Neither follows an edit elsewhere.
    function: String,
    lines_into_it: u32,
}

/// Those that `record` shows, in libraries.
pub fn registrations(record: &Record, skeletons: &Skeletons) -> BTreeSet<Registration> {
    let modules = record.summary.modules.iter();
    let own: HashSet<_> = modules.map(|module| top_package(&module.name)).collect();
    let is_a_library = |package: &str| !own.contains(package) && !HARMLESS.contains(&package);
    let mut found = BTreeSet::new();
    for (file, skeleton) in skeletons {
        for function in skeleton.functions.values() {
            let statements = skeleton.registrations.range(function.body.clone());
            for (line, package) in statements.filter(|(_, package)| is_a_library(package)) {
                let tests = record.iter().map(|(_, test)| test);
                let runs_it = tests.filter(|test| has_any(&test.trace.lines, file, *line..=*line));
                found.extend(runs_it.map(|test| Registration {
                    test: test.item.id.clone(),
                    package: package.clone(),
                    function: function.digest.clone(),
                    lines_into_it: line - function.body.start(),
                }));
            }
        }
    }
    found
}

/// Why the tests that were not run again cannot be trusted.
pub fn doubt(before: &BTreeSet<Registration>, now: &BTreeSet<Registration>) -> Option<String> {
    let Registration { test, package, .. } = before.symmetric_difference(now).next()?;
    Some(format!("{test} may leave something else in `{package}`"))
}
