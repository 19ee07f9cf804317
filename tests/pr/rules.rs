//! Errors, warnings and the exit status.

use crate::support::project::*;
use crate::support::*;

const DECORATIVE: &str = "from lib import clamp\ndef test_more(): assert clamp(3) == 3\n";

#[test]
fn a_broken_test_is_an_error() {
    let project = Project::with_fix(&[]);
    project.write(&[(
        "tests/test_new.py",
        &format!("{GUARD_TEST}def test_wrong(): assert clamp(1) == 2"),
    )]);
    expect(
        &project.pr(&[]),
        1,
        "test_negative=KILLED test_wrong=BROKEN_TEST",
        "error:broken",
    );
    assert_eq!(project.pr(&["--fail-on", "never"]).code, 0);
}

#[test]
fn an_unguarded_change_is_an_error_unless_it_claims_no_fix() {
    let messages = [
        ("Fix the clamp", 1, "error:unguarded"),
        ("Speed up the clamp", 0, "warning:unguarded"),
        (
            "Rework it\n\nClaimcheck: refactor",
            0,
            "warning:unguarded note:declared",
        ),
    ];
    for (message, code, wanted) in messages {
        let project = Project::with_fix(&[]);
        project
            .write(&[("tests/test_new.py", DECORATIVE)])
            .commit(message);
        expect(&project.pr(&[]), code, "test_more=DECORATIVE", wanted);
        assert_eq!(project.pr(&["--fail-on", "warning"]).code, 1);
        assert_eq!(
            project
                .check(
                    project
                        .command(&["pr", "--budget=0"])
                        .env("CI_MERGE_REQUEST_LABELS", "a,refactor")
                )
                .code,
            0
        );
        assert_eq!(
            project
                .write(&[("lib.py", &format!("{FIXED}more = 1"))])
                .pr(&[])
                .code,
            1,
            "uncommitted work claims a fix"
        );
    }
}

#[test]
fn a_new_test_that_was_skipped_or_rejected_may_be_the_guard() {
    for (test, also) in [
        ("@pytest.mark.skip\ndef test(): pass", ""),
        ("def test(): import absent_library", " test=REJECTED"),
    ] {
        let finished = Project::with_fix(&[])
            .write(&[(
                "tests/test_new.py",
                &format!("import pytest\n{DECORATIVE}{test}"),
            )])
            .pr(&[]);
        assert_eq!(
            (finished.code, verdicts(&finished)),
            (0, format!("test_more=DECORATIVE{also}"))
        );
        assert_mentions(findings(&finished), "warning:unguarded");
    }
}

#[test]
fn editing_a_test_is_an_error_only_if_that_loosens_it() {
    let test = |check| format!("from lib import clamp\ndef test_edited(): assert {check}");
    for (old, code, wanted) in [
        ("clamp(-5) == -5", 1, "error:weakened error:unguarded"),
        ("clamp(4) == 4", 0, ""),
    ] {
        let project = Project::with_fix(&[("tests/test_edited.py", &test(old))]);
        expect(
            &project
                .write(&[("tests/test_edited.py", &test("clamp(-5) <= 0"))])
                .pr(&[]),
            code,
            "test_edited=DECORATIVE",
            wanted,
        );
    }
}

#[test]
fn a_change_with_no_tests_claims_nothing_and_needs_no_python() {
    let finished = Project::with_fix(&[]).pr(&["--python", "/no/such/python"]);
    expect(&finished, 0, "", "");
    assert!(finished.json()["verdict"].is_null());
}

#[test]
fn beside_a_guard_a_test_that_only_sometimes_shows_the_bug_is_a_warning() {
    let tests = format!(
        "{GUARD_TEST}def test_sometimes(): assert clamp(-(__import__('os').environ['PYTHONHASHSEED'] == '1')) == 0"
    );
    let project = Project::with_fix(&[]);
    let policy = write(project.home.path(), "policy.toml", "luck.most_rounds = 4");
    let finished = project
        .write(&[("tests/test_new.py", &tests)])
        .pr(&["--policy", &policy]);
    expect(
        &finished,
        0,
        "test_negative=KILLED test_sometimes=BROKEN_TEST",
        "warning:broken",
    );
}

#[test]
fn a_guard_that_is_deselected_a_doctest_or_skipped_on_the_base_is_no_error() {
    let doctest = format!("\">>> clamp(-1)\"\n{FIXED}")
        .replace("\">", "\"\"\"\n>")
        .replace(")\"", ")\n0\"\"\"");
    let marked = |mark| {
        format!(
            "import pytest\n{DECORATIVE}@pytest.mark.{mark}\ndef test_guard(): assert clamp(-1) == 0"
        )
    };
    for (code, tests) in [
        (FIXED, marked("slow")),
        (FIXED, marked("skipif(clamp(-1) < 0, reason='old')")),
        (&doctest, DECORATIVE.into()),
    ] {
        let project = Project::with_fix(&[("pytest.ini", "[pytest]\naddopts = -m 'not slow'")]);
        let finished = project
            .write(&[("lib.py", code), ("tests/test_new.py", &tests)])
            .pr(&[]);
        assert_eq!(
            (finished.code, &*findings(&finished)),
            (0, "warning:unguarded"),
            "{tests}"
        );
    }
}
