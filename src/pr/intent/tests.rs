use super::*;

fn committed(messages: &[&str]) -> Description {
    let messages = messages.iter().map(|&it| it.to_owned()).collect();
    Description {
        messages,
        ..Description::default()
    }
}

fn assert_purpose(expected: Purpose, subjects: &[&str]) {
    let is_wrong = |subject: &&&str| Intent::of(&committed(&[subject])).purpose != expected;
    let wrong: Vec<_> = subjects.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

#[test]
fn subjects_about_anything_but_behaviour_are_harmless() {
    assert_purpose(
        Purpose::Harmless,
        &[
            "Speed up parsing and lexing",
            "Render tables in O(n) instead of O(n^2)",
            "Make the lookup 3x faster",
            "Fix #12: speed up parsing",
            "refactor(parser): extract a helper",
            "chore: raise the timeout",
            "perf: cache lookups",
            "Remove unused code (#31)",
            "Simplify the fixtures, and rename `add` to `plus`",
            "Rename fix_path to mend_path",
            "Refactor error handling",
            "Fix a typo in the help",
            "Fix type hints of `load`",
            "Improve test coverage",
            "Deprecate the Pragma header",
            "Remove previously deprecated code",
            "Drop support for Python 3.8",
        ],
    );
}

#[test]
fn subjects_that_mend_behaviour_are_fixes() {
    assert_purpose(
        Purpose::Fix,
        &[
            "Fix slow query",
            "fix(perf): speed up parsing",
            "Fixes #12: accept empty names",
            "Refactor the parser and fix a crash",
            "Refactor the parser and fix it",
            "Fix a crash in the deprecated loader",
            "Fix comment parsing",
            "Tidy up (closes #12)",
            "Correct the rounding",
        ],
    );
}

#[test]
fn other_subjects_state_nothing() {
    assert_purpose(
        Purpose::Unstated,
        &[
            "",
            "Refactor the parser and return None on empty input",
            "Simplify the loop to avoid an overflow",
            "Add a faster parser",
            "feat: rename files on upload",
            "refactor!: take a list",
            "Clean up temporary files on exit",
            "Split names on commas",
            "Retry the cleanup",
            "Close the file first",
            "Call `fix` twice",
        ],
    );
}

#[test]
fn one_fix_decides_but_harmless_takes_every_subject() {
    let purpose = |messages| Intent::of(&committed(messages)).purpose;
    assert_eq!(purpose(&["Tidy up", "Fix the fee"]), Purpose::Fix);
    assert_eq!(purpose(&["Tidy up", "Add a fee"]), Purpose::Unstated);
    assert_eq!(
        purpose(&["Tidy up\n\nThis fixes nothing."]),
        Purpose::Harmless
    );
    assert_eq!(purpose(&[]), Purpose::Unstated);
}

#[test]
fn uncommitted_work_or_a_claim_is_a_fix() {
    let tidy = committed(&["Tidy up"]);
    let uncommitted = Description {
        has_uncommitted_work: true,
        ..tidy.clone()
    };
    let claimed = Description {
        has_claim: true,
        ..tidy
    };
    assert_eq!(Intent::of(&uncommitted).purpose, Purpose::Fix);
    assert_eq!(Intent::of(&claimed).purpose, Purpose::Fix);
}

#[test]
fn a_trailer_counts_only_when_all_is_committed_and_a_label_always() {
    let mut description = committed(&["Fix the fee\n\nClaimcheck: Refactor, intended\n"]);
    let declared = |it: &Description| {
        let intent = Intent::of(it);
        (intent.purpose, intent.refactor, intent.intended)
    };
    let trailer = Some(Declaration::Trailer);
    assert_eq!(
        declared(&description),
        (Purpose::Harmless, trailer, trailer)
    );
    description.has_uncommitted_work = true;
    assert_eq!(declared(&description), (Purpose::Fix, None, None));
    description.labels = vec!["refactor".into()];
    assert_eq!(
        declared(&description),
        (Purpose::Harmless, Some(Declaration::Label), None)
    );
}

#[test]
fn removing_deprecating_and_reverting_retire_something() {
    let retires = |subject| Intent::of(&committed(&[subject])).retires_something;
    assert!(retires("Fix the fee by removing the discount"));
    assert!(retires("Revert \"Add a discount\""));
    assert!(retires("deprecate old_fee"));
    assert!(!retires("Fix `remove` and drop_all"));
    let uncommitted = Description {
        has_uncommitted_work: true,
        ..committed(&["Remove the discount"])
    };
    assert!(!Intent::of(&uncommitted).retires_something);
}

#[test]
fn labels_come_from_either_service() {
    let event = serde_json::json!({"pull_request": {"labels": [{"name": "intended"}]}});
    assert_eq!(labels(&event, "a,b"), ["intended", "a", "b"]);
    assert!(labels(&serde_json::Value::Null, "").is_empty());
}
