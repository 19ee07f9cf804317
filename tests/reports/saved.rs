//! Reading saved results, and the paths that reports go to.

use super::support::{assert_mentions, in_checkout};
use super::*;

#[test]
fn a_result_is_read_however_it_was_saved() {
    let (folder, result) = (Folder::new(), pr(vec![test("test_é", "KILLED")], vec![]));
    let clean = folder.report(&result, &[]).stdout;
    let text = format!("\u{feff}{result:#}\n\n").replace('\n', "\r\n");
    for bytes in [
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.into_bytes(),
    ] {
        let shown = run(&mut folder.command(&["report", &folder.write("saved.json", bytes)]));
        assert_eq!((shown.code, &shown.stdout), (0, &clean));
    }
}

#[test]
fn what_is_not_a_result_is_refused_by_name() {
    let folder = Folder::new();
    let cases = [
        ("", "is empty"),
        ("{\"mutants\": [", "is not JSON"),
        ("[]", "is not what"),
        ("{\"mutants\": [{}]}", "is not a whole"),
    ];
    for (text, cause) in cases {
        let shown = run(&mut folder.command(&["report", &folder.write("saved.json", text)]));
        assert_eq!(shown.code, 2);
        assert_mentions(shown.stderr, &format!("saved.json {cause}"));
    }
}

#[test]
fn the_exit_status_follows_the_flags() {
    let folder = Folder::new();
    let warned = pr(
        vec![test("test_clamp", "KILLED")],
        vec![finding("warning", "hollow", "test_clamp", "")],
    );
    let (half, rejected) = (
        mutation([mutant(0, "killed"), mutant(1, "survived")]),
        pr(vec![test("test_a", "REJECTED")], vec![]),
    );
    let undecided = mutation([mutant(0, "killed"), mutant(1, "untried")]);
    for (result, flag, code) in [
        (&warned, "--fail-on=error", 0),
        (&warned, "--fail-on=warning", 1),
        (&warned, "--min-score=1", 2),
        (&rejected, "--fail-on=never", 3),
        (&half, "--min-score=50", 0),
        (&half, "--min-score=51", 1),
        (&half, "--fail-on=error", 2),
        (&undecided, "--min-score=80", 3),
    ] {
        assert_eq!(
            folder.report(result, &[flag]).code,
            code,
            "{flag} on {result}"
        );
    }
}

#[test]
fn a_bad_path_is_refused_before_the_run() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("code_.py", folder.0.path().join("link")).unwrap();
    for (path, cause) in [
        (".", "is a folder"),
        ("code_.py/page.html", "is not a folder"),
        ("link", "is a link"),
    ] {
        let shown = run(&mut folder.command(&["mutate", "--html", path]));
        assert_eq!(shown.code, 2);
        assert_mentions(shown.stderr, cause);
    }
    let result = mutation([mutant(0, "killed")]);
    assert_eq!(folder.report(&result, &["--html", "./result.json"]).code, 2);
    assert_eq!(folder.read("result.json"), result.to_string());
    assert_mentions(
        run(&mut folder.command(&["mutate", "--html", "a", "--junit", "./a"])).stderr,
        "two reports",
    );
}

#[test]
fn a_report_that_cannot_be_written_costs_no_other() {
    let folder = Folder::new();
    let shown = folder.report(
        &mutation([mutant(0, "killed")]),
        &["--json", "--html", "/dev/full", "--markdown", "report.md"],
    );
    assert_eq!((shown.code, &shown.json()["score"]), (3, &json!(100.0)));
    assert_mentions(shown.stderr, "cannot write /dev/full");
    assert_mentions(folder.read("report.md"), "Score 100%");
}

#[test]
fn the_results_that_the_first_release_saved_still_open() {
    for (file, wanted) in [
        (
            "pr-0.1.0.json",
            "guards the change      test_free_from_fifty",
        ),
        ("mutate-0.1.0.json", "Tests notice 6 of 7 mutants"),
    ] {
        let saved = in_checkout("tests/formats").join(file);
        let folder = Folder::new();
        let flags = ["--html=page.html", "--sarif=log", "--codequality=issues"];
        let shown = run(folder.command(&["report"]).arg(saved).args(flags));
        for report in ["page.html", "log", "issues"] {
            assert_mentions(folder.read(report), "No test notices when");
        }
        assert_eq!(shown.code, 0, "{}", shown.stderr);
        assert_mentions(&shown.stdout, wanted);
        assert_mentions(&shown.stdout, "+ return 0 if total >= 50 else 7");
    }
}
