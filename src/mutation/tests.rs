//! Which tests are tried on a mutant, and when what they leave behind settles it. No Python runs here.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::selection::Selection;
use super::site::{self, Site};
use super::{leftovers, test_selection};
use crate::sandbox::project::leftovers::Leftovers;
use crate::suite::record::Record;

/// It has one mutant on each of lines 1, 3, 4, 5 and 6.
const CODE: &str =
    "LIMIT = 1\ndef fee():\n    yield 2\n    yield 3\ndef tax(zone=5):\n    yield 4\n";

fn site_at(line: u32) -> Site {
    let sites = site::of_text("lib.py", CODE.into(), false).unwrap();
    sites
        .into_iter()
        .find(|site| site.mutant.line == line)
        .unwrap()
}

fn running(lines: &[u32]) -> Value {
    json!({"lines": {"lib.py": lines}})
}

/// The likely killers of the mutant at `line`.
fn likely(record: &Record, line: u32, killers: &[&str], left_out: &[&str]) -> String {
    let find = |name: &&str| record.find(name).unwrap();
    let (killers, left_out) = (
        Vec::from_iter(killers.iter().map(find)),
        BTreeSet::from_iter(left_out.iter().map(find)),
    );
    let likely = test_selection::likely_killers(record, &site_at(line), &killers, &left_out);
    record.names(likely.concat())
}

#[test]
fn the_last_killer_goes_first_then_one_on_a_rare_path_then_a_namesake() {
    let record = Record::sample(&[
        ("narrow", running(&[3])),
        ("wide", running(&[3, 4])),
        ("test_fee", running(&[3])),
        ("elsewhere", running(&[6])),
        ("untraced", json!({"processes": "untraced"})),
    ]);
    assert_eq!(
        likely(&record, 3, &[], &[]),
        "wide test_fee narrow untraced"
    );
    assert_eq!(
        likely(&record, 3, &["narrow"], &["wide"]),
        "narrow test_fee untraced"
    );
}

#[test]
fn a_mutant_that_acts_on_import_is_tried_on_the_tests_that_read_its_name() {
    let mut record = Record::sample(&[
        ("other", running(&[3])),
        ("reads", json!({"reads": ["LIMIT"]})),
    ]);
    record
        .summary
        .shared
        .lines
        .insert("lib.py".into(), [1].into());
    assert_eq!(likely(&record, 1, &[], &[]), "reads");
}

fn to_run(record: &Record, line: u32) -> String {
    record.names(Selection::of(record, &site_at(line), &BTreeSet::new()).tests)
}

#[test]
fn a_survivor_needs_the_tests_that_meet_it_and_the_earlier_writers() {
    let record = Record::sample(&[
        ("writes", json!({"writes": ["A"]})),
        ("imports", json!({"files": ["lib.py"]})),
        ("reads_text", json!({"sources_read": ["lib.py"]})),
        ("reads_code", json!({"code_read": {"lib.py": [2]}})),
        ("runs", running(&[3])),
        ("later", json!({"writes": ["A"]})),
    ]);
    assert_eq!(to_run(&record, 3), "writes reads_text reads_code runs");
}

#[test]
fn a_short_gap_is_run_rather_than_skipped_unless_a_test_in_it_leaves_something() {
    let record = Record::sample(&[
        ("before", json!({})),
        ("a", running(&[3])),
        ("quick", json!({})),
        ("b", running(&[3])),
        ("beside_it", json!({})),
        ("fills", json!({"fills_a_cache": true})),
        ("c", running(&[3])),
        ("after", json!({})),
    ]);
    let none = BTreeSet::new();
    let selection = Selection::of(&record, &site_at(3), &none);
    let filled = selection.with_short_gaps_filled(&record, &none);
    assert_eq!(record.names(filled.tests), "a quick b c");
}

#[test]
fn a_default_matters_to_those_who_call_or_inspect_its_function() {
    let mut record = Record::sample(&[
        ("imports", running(&[5])),
        ("calls", running(&[6])),
        ("inspects", json!({"signatures_read": {"lib.py": [5]}})),
    ]);
    record
        .summary
        .shared
        .lines
        .insert("lib.py".into(), [5].into());
    assert_eq!(to_run(&record, 5), "calls inspects");
    assert!(!site_at(5).acts_on_import(&record));
    record
        .summary
        .shared
        .signatures_read
        .insert("lib.py".into(), [5].into());
    assert!(site_at(5).acts_on_import(&record));
}

#[test]
fn a_function_that_never_runs_may_have_been_compiled_if_its_code_was_read() {
    let mut record = Record::sample(&[("test", running(&[6]))]);
    assert!(!site_at(3).acts_on_import(&record));
    record
        .summary
        .shared
        .code_read
        .insert("lib.py".into(), [2, 5].into());
    assert_eq!(
        [3, 6].map(|line| site_at(line).acts_on_import(&record)),
        [true, false]
    );
}

#[test]
fn only_the_same_looks_as_the_controls_settle_a_survivor() {
    let left = |digests: &[&str], set_up: &[u32]| {
        let looks = Vec::from_iter(digests.iter().map(|it| json!({"after": "t", "digest": it})));
        let left = json!({"looks": looks, "lines_of_set_up": {"lib.py": set_up}});
        serde_json::from_value::<Leftovers>(left).unwrap()
    };
    let control = Ok(left(&["a", "b"], &[]).looks);
    let differs = |left| leftovers::difference(&site_at(3), &left, &control).is_some();
    assert!(!differs(left(&["a", "b"], &[4])));
    assert!(differs(left(&["x", "b"], &[])));
    assert!(differs(left(&["a"], &[])));
    assert!(differs(left(&["a", "b"], &[3])));
    assert!(leftovers::difference(&site_at(3), &left(&[], &[]), &Err("noise".into())).is_some());
}
