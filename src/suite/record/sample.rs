//! A made-up record for unit tests, and the tests of its queries.

use serde_json::Value;

use super::*;

impl Record {
    /// Each test is its id and its trace, as the runner writes one. All of them have passed.
    pub fn sample(tests: &[(&str, Value)]) -> Self {
        let test = |(id, trace): &(&str, Value)| Test {
            item: Item {
                id: (*id).into(),
                file: "test.py".into(),
                ..Item::default()
            },
            usage: Usage::default(),
            trace: serde_json::from_value(trace.clone()).unwrap(),
            evidence: Evidence::Passed,
            was_denied: false,
        };
        Self {
            tests: tests.iter().map(test).collect(),
            ends_well: true,
            opened_by_loading: Some(BTreeSet::new()),
            ..Self::default()
        }
        .indexed()
    }

    /// Their ids, with spaces between.
    pub fn names(&self, tests: impl IntoIterator<Item = TestId>) -> String {
        Vec::from_iter(tests.into_iter().map(|test| self[test].item.id.as_str())).join(" ")
    }
}

mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tests_are_found_by_the_lines_that_they_run() {
        let record = Record::sample(&[
            ("a", json!({"lines": {"lib.py": [2, 3]}})),
            ("b", json!({"lines": {"lib.py": [3, 9]}})),
        ]);
        let running =
            [1..=2, 3..=3, 4..=8].map(|lines| record.names(record.running("lib.py", lines)));
        assert_eq!(running, ["a", "a b", ""]);
        assert_eq!(
            ["lib.py", "other.py"].map(|file| record.has_run(file)),
            [true, false]
        );
    }

    #[test]
    fn listing_a_folder_is_reading_a_file_only_if_that_comes_or_goes() {
        let record = Record::sample(&[
            ("opens", json!({"files": ["data/a"]})),
            ("lists", json!({"folders": ["data"]})),
            ("unseen", json!({"may_open_any_file": true})),
            ("other", json!({"files": ["data/b"]})),
        ]);
        assert_eq!(record.names(record.readers("data/a", true)), "opens unseen");
        assert_eq!(
            record.names(record.readers("data/a", false)),
            "opens lists unseen"
        );
    }

    #[test]
    fn a_test_depends_on_the_earlier_writers_of_what_it_reads_and_on_theirs() {
        let record = Record::sample(&[
            ("environment", json!({"writes": ["*"]})),
            ("source", json!({"writes": ["A"]})),
            ("unrelated", json!({"writes": ["C"]})),
            ("relay", json!({"reads": ["A"], "writes": ["B"]})),
            ("reader", json!({"reads": ["B"]})),
            ("later", json!({"writes": ["B"]})),
        ]);
        let reader = record.find("reader").unwrap();
        assert_eq!(
            record.names(record.predecessors(reader, &record[reader].trace)),
            "environment source relay"
        );
    }

    #[test]
    fn a_line_that_a_test_runs_only_when_alone_leads_to_the_test_that_fills_the_cache() {
        let record = Record::sample(&[
            (
                "fills",
                json!({"lines": {"lib.py": [5]}, "fills_a_cache": true}),
            ),
            ("uses", json!({})),
        ]);
        let (fills, uses) = (TestId(0), TestId(1));
        assert_eq!(
            record.names(record.predecessors(uses, &record[uses].trace)),
            ""
        );
        assert_eq!(
            record.names(record.predecessors(uses, &record[fills].trace)),
            "fills"
        );
    }

    #[test]
    fn the_rows_of_a_function_are_found_from_any_of_them() {
        let record =
            Record::sample(&["a", "b[1]", "b[2]", "b[3]", "c[1]"].map(|id| (id, json!({}))));
        assert_eq!(record.names(record.rows(TestId(2))), "b[1] b[2] b[3]");
    }
}
