//! Which tests are tried on a mutant, and which survivors share a run. No Python runs here.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::site::{self, MutantId, Site};
use super::{groups, test_selection};
use crate::suite::record::Record;

/// It has one mutant on each of lines 1, 3, 4 and 6.
const CODE: &str = "LIMIT = 1\ndef fee():\n    low = 2\n    high = 3\ndef tax():\n    rate = 4\n";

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

/// The likely killers of the mutant at `line`, and whether no other test could notice it.
fn likely(record: &Record, line: u32, killers: &[&str], left_out: &[&str]) -> (String, bool) {
    let find = |name: &&str| record.find(name).unwrap();
    let (killers, left_out) = (
        Vec::from_iter(killers.iter().map(find)),
        BTreeSet::from_iter(left_out.iter().map(find)),
    );
    let likely = test_selection::likely_killers(record, &site_at(line), &killers, &left_out);
    (record.names(likely.tests), likely.are_all)
}

#[test]
fn the_last_killer_goes_first_then_a_namesake_then_the_test_that_runs_most() {
    let record = Record::sample(&[
        ("narrow", running(&[3])),
        ("wide", running(&[3, 4])),
        ("test_fee", running(&[3])),
        ("elsewhere", running(&[6])),
        ("untraced", json!({"processes": "untraced"})),
    ]);
    assert_eq!(
        likely(&record, 3, &[], &[]),
        ("test_fee wide narrow untraced".into(), true)
    );
    assert_eq!(
        likely(&record, 3, &["narrow"], &["wide"]).0,
        "narrow test_fee untraced"
    );
}

#[test]
fn a_test_that_leaves_state_may_carry_a_mutant_to_any_other() {
    let record = Record::sample(&[("writes", json!({"lines": {"lib.py": [3]}, "writes": ["A"]}))]);
    assert_eq!(likely(&record, 3, &[], &[]), ("writes".into(), false));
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
    assert_eq!(likely(&record, 1, &[], &[]), ("reads".into(), false));
}

#[test]
fn survivors_share_a_run_unless_both_run_in_one_function() {
    let sites = [3, 4, 6].map(site_at);
    let form = |lines: &[u32]| {
        let record = Record::sample(&[("test", running(lines))]);
        let groups = groups::form(&record, &sites.each_ref(), (0..3).map(MutantId).collect());
        Vec::from_iter(
            groups
                .iter()
                .map(|group| Vec::from_iter(group.iter().map(|id| id.0))),
        )
    };
    assert_eq!(form(&[3, 4, 6]), [vec![0, 2], vec![1]]);
    assert_eq!(form(&[3, 6]), [vec![0, 1, 2]]);
}

#[test]
fn a_group_that_fails_is_split_between_the_mutants_that_the_failing_test_met() {
    let (sites, group) = ([3, 4, 6].map(site_at), [0, 1, 2].map(MutantId));
    let record = Record::sample(&[("test", running(&[4, 6]))]);
    let first_part = |failed| groups::split(&record, &sites.each_ref(), &group, failed)[0].clone();
    assert_eq!(first_part(record.find("test")), [MutantId(1)]);
    assert_eq!(first_part(None), [MutantId(0), MutantId(1)]);
}
