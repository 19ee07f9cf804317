//! Finding a test's rows again.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::judge::rows::{Row, find_again, function_of};

/// Each word is an id, then `=` and its parameters.
fn rows(words: &str) -> Vec<Row<'_>> {
    let halves = words
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    halves
        .map(|(id, parameters)| Row { id, parameters })
        .collect()
}

#[test]
fn a_row_is_known_by_its_parameters_then_its_id_then_its_position() {
    for (wanted, present, positions) in [
        ("t[0]=a t[1]=b", "t[0]=b t[1]=a", [Some(1), Some(0)]),
        ("t[0]=a t[1]=a", "t[1]=a t[0]=a", [Some(1), Some(0)]),
        ("t[x]=a t[y]=b", "t[y]=c t[x]=d t[z]=e", [Some(1), Some(0)]),
        ("t[x]=a t[y]=b", "u= t[p]=c t[q]=d", [Some(1), Some(2)]),
        ("t[x]=a t[y]=b", "t[p]=c", [None, None]),
        ("t= u[0]=a", "v= w[0]=a", [None, None]),
    ] {
        assert_eq!(
            find_again(&rows(wanted), &rows(present)),
            positions,
            "{wanted} in {present}"
        );
    }
}

#[test]
fn a_bracket_in_the_path_starts_no_parameters() {
    assert_eq!(
        function_of("[v2]/test_a.py::test[a.py::b]"),
        "[v2]/test_a.py::test"
    );
    assert_eq!(function_of("test[1]"), "test");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn renumbered_rows_are_each_found_once(order in Just((0..8).collect::<Vec<usize>>()).prop_shuffle()) {
        let words = |values: &[usize]| values.iter().enumerate().map(|(at, value)| format!("t[{at}]={} ", value % 6)).collect::<String>();
        let (wanted, present) = (words(&[0, 1, 2, 3, 4, 5, 6, 7]), words(&order));
        let (wanted, present) = (rows(&wanted), rows(&present));
        let found: Vec<_> = find_again(&wanted, &present).into_iter().flatten().collect();
        prop_assert_eq!(found.iter().collect::<HashSet<_>>().len(), wanted.len());
        for (row, position) in wanted.iter().zip(found) {
            prop_assert_eq!(row.parameters, present[position].parameters);
        }
    }
}
