//! The terminal, JUnit, Markdown and GitHub Actions.

use super::support::{assert_mentions, python};
use super::*;

#[test]
fn findings_come_first_and_rows_are_folded() {
    let rows = (0..50).map(|row| test(&format!("test_clamp[{row}]"), "DECORATIVE"));
    let result = pr(
        rows.collect(),
        vec![finding(
            "error",
            "unguarded",
            "test_clamp[0]",
            "Add a test.",
        )],
    );
    let shown = Folder::new().report(&result, &[]);
    let expected = "\
error: No test guards the change
  test_code.py:4  test_clamp[0]
    | def test_clamp():
  Add a test.

test_code.py
  passes without it too  test_clamp[…] 50 rows

No test guards the change. In sum. 1 error. Compared with main (abc).
";
    assert_eq!((shown.code, &*shown.stdout), (1, expected));
}

#[test]
fn a_survivor_is_a_diff_and_many_uncovered_mutants_are_a_range() {
    let uncovered = (2..400).map(|number| {
        let mut mutant = mutant(number, "uncovered");
        mutant["line"] = (10 + number / 2).into();
        mutant
    });
    let shown = Folder::new().report(
        &mutation(
            [mutant(0, "survived"), mutant(1, "killed")]
                .into_iter()
                .chain(uncovered),
        ),
        &[],
    );
    assert_mentions(
        &shown.stdout,
        "code_.py:2  mutant id0\n    - if n < 0:\n    + if n <= 0:\n  Try `0`.",
    );
    assert_mentions(&shown.stdout, "code_.py  lines 11-209 (398 mutants)");
    assert_mentions(
        shown.stdout.lines().last().unwrap(),
        "Score 0.2%. Tests notice 1 of 400 mutants",
    );
    assert!(shown.stdout.lines().count() < 15);
}

/// The name, outcome and message of each case, as Python's XML parser reads them.
fn cases(folder: &Folder, result: &Value, flags: &[&str]) -> Value {
    folder.report(result, &[&["--junit", "new/junit.xml"], flags].concat());
    let script = "import json, xml.etree.ElementTree as T\n\
                  print(json.dumps([[c.get('name'), c[0].tag, c[0].get('message')] for c in T.parse('new/junit.xml').iter('testcase')]))";
    run(Command::new(python())
        .args(["-c", script])
        .current_dir(folder.0.path()))
    .json()
}

#[test]
fn junit_fails_where_the_check_does() {
    let folder = Folder::new();
    let result = pr(
        vec![test("test_clamp", "DECORATIVE")],
        vec![finding("warning", "hollow", "test_clamp", "Hollow.")],
    );
    assert_eq!(
        cases(&folder, &result, &[]),
        json!([["test_clamp", "system-out", null]])
    );
    assert_eq!(
        cases(&folder, &result, &["--fail-on", "warning"]),
        json!([["test_clamp", "failure", "Hollow."]])
    );
    let found = cases(
        &folder,
        &mutation([
            mutant(0, "killed"),
            mutant(1, "survived"),
            mutant(2, "untried"),
        ]),
        &[],
    );
    assert_eq!(
        [&found[0][1], &found[1][1], &found[2][1]],
        ["system-out", "failure", "skipped"]
    );
}

#[test]
fn untrusted_text_stays_text_in_junit() {
    let found = cases(&Folder::new(), &hostile(), &[]);
    let broken = found
        .as_array()
        .unwrap()
        .iter()
        .find(|case| case[1] == "failure")
        .unwrap();
    assert_mentions(
        broken[2].as_str().unwrap(),
        "</code><script>alert(1)</script><img src=x> ]]> &amp;",
    );
}

#[test]
fn untrusted_text_stays_text_in_markdown() {
    let folder = Folder::new();
    folder.report(&hostile(), &["--markdown", "report.md"]);
    let markdown = folder.read("report.md");
    assert_mentions(&markdown, "<script>");
    // A run of backticks opens code, and only a run as long closes it.
    let (mut open, mut outside) = (None, String::new());
    for run in markdown
        .as_bytes()
        .chunk_by(|a, b| (*a == b'`') == (*b == b'`'))
    {
        match (run[0] == b'`', open) {
            (true, None) => open = Some(run.len()),
            (true, Some(length)) if length == run.len() => open = None,
            (false, None) => outside += &String::from_utf8_lossy(run),
            _ => {}
        }
    }
    assert!(
        open.is_none() && !outside.contains(['<', '[', '@', '&']),
        "{markdown}"
    );
    for row in markdown.lines().filter(|line| line.starts_with('|')) {
        assert_eq!(row.replace("\\|", "").matches('|').count(), 4, "{row}");
    }
}

fn on_github(folder: &Folder, result: &Value, flags: &[&str]) -> Finished {
    run(folder
        .reporting(result, flags)
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md"))
}

#[test]
fn untrusted_text_commands_neither_a_terminal_nor_a_runner() {
    let (folder, result) = (Folder::new(), hostile());
    let shown = on_github(&folder, &result, &[]).stdout;
    let (commands, rest): (Vec<_>, Vec<_>) = shown
        .lines()
        .partition(|line| line.trim_start().starts_with("::"));
    let starts: Vec<_> = commands
        .iter()
        .map(|command| command.split(['=', ',']).next().unwrap())
        .collect();
    assert_eq!(starts, ["::error file", "::warning file", "::notice title"]);
    assert_mentions(commands[0], "100%250A");
    assert_mentions(commands[1], "%0A%3A%3Aerror%3A%3Aforged");
    assert!(
        !rest.concat().contains("##[") && !shown.contains(['\u{1b}', '\r', '\0', '\u{202e}']),
        "{shown}"
    );
    assert_mentions(&shown, "\\u{1b}[2J");

    let as_json = on_github(&folder, &result, &["--json"]);
    assert_eq!(
        (as_json.json(), as_json.stderr.lines().collect()),
        (result, commands)
    );
    assert!(!as_json.stdout.contains("##["));
}

#[test]
fn github_gets_no_more_than_it_accepts() {
    let folder = Folder::new();
    folder.write("summary.md", "earlier\n".repeat(100_000));
    let shown = on_github(
        &folder,
        &mutation((0..3_000).map(|number| mutant(number, "survived"))),
        &[],
    );
    assert_eq!(
        shown
            .stdout
            .lines()
            .filter(|line| line.starts_with("::warning file=code_.py,line=2,"))
            .count(),
        10
    );
    let summary = folder.read("summary.md");
    assert!(summary.starts_with("earlier\n") && (1_000_000..=1 << 20).contains(&summary.len()));
    assert_mentions(summary.lines().last().unwrap(), "left out");
}

#[test]
fn a_low_score_is_an_error_on_github() {
    let shown = on_github(
        &Folder::new(),
        &mutation([mutant(0, "survived")]),
        &["--min-score", "80"],
    );
    assert_mentions(
        shown.stdout,
        "\n::error title=claimcheck::Score 0%25, below the minimum of 80%25.",
    );
}

#[test]
fn annotations_name_files_from_the_top_of_the_repository() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    folder.write("part/code_.py", CODE);
    let result = folder.write(
        "part/tests/result.json",
        mutation([mutant(0, "survived")]).to_string(),
    );
    let mut command = folder.command(&["report", &result]);
    let shown = run(command
        .current_dir(folder.0.path().join("part/tests"))
        .env("GITHUB_ACTIONS", "true"));
    assert_mentions(shown.stdout, "::warning file=part/code_.py,line=2,");
}

#[test]
fn a_junit_class_is_named_like_a_module() {
    let folder = Folder::new();
    let mut survivor = mutant(0, "survived");
    survivor["file"] = "pkg/code_.py".into();
    folder.report(&mutation([survivor]), &["--junit", "junit.xml"]);
    support::assert_mentions(folder.read("junit.xml"), r#"classname="pkg.code_""#);
    support::assert_mentions(folder.read("junit.xml"), r#"file="pkg/code_.py""#);
}

#[test]
fn the_users_own_backticks_are_kept() {
    let folder = Folder::new();
    let message = "Fails with the change: `f('`a`')` raises ValueError: no `b` here.";
    let broken = finding("error", "broken", "test_clamp", message);
    let result = pr(vec![test("test_clamp", "BROKEN_TEST")], vec![broken]);
    let flags = ["--html", "page.html", "--markdown", "page.md"];
    support::assert_mentions(folder.report(&result, &flags).stdout, message);
    support::assert_mentions(
        folder.read("page.md"),
        "`` f('`a`') `` raises ValueError: no `` `b` `` here.",
    );
    support::assert_mentions(
        folder.read("page.html"),
        "<code>f(&#x27;`a`&#x27;)</code> raises ValueError: no `b` here.",
    );
}

/// A guarded part in two places, an unguarded one, and a regression in a test that was not judged.
fn with_parts() -> Value {
    let of_part = json!({"level": "warning", "kind": "part", "message": "Add a test.", "file": "code_.py", "line": 4});
    let mut result = pr(
        vec![test("test_clamp", "KILLED")],
        vec![
            finding("error", "regression", "test_old", "It fails."),
            of_part,
        ],
    );
    let guarded = |line| json!({"part": 1, "file": "code_.py", "line": line, "end_line": line, "status": "guarded", "test": "test_code.py::test_clamp"});
    result["parts"] = json!([guarded(1), guarded(3), {"part": 2, "file": "code_.py", "line": 4, "end_line": 4, "status": "unguarded"}]);
    result
}

#[test]
fn parts_are_shown_in_every_format() {
    let folder = Folder::new();
    let shown = folder.report(
        &with_parts(),
        &["--markdown", "report.md", "--html", "report.html"],
    );
    assert_mentions(&shown.stdout, "  code_.py:4\n    | return n\n  Add a test.");
    assert_mentions(
        &shown.stdout,
        "  guarded    code_.py:1 and 1 more place  by test_clamp\n  unguarded  code_.py:4\n",
    );
    for file in ["report.md", "report.html"] {
        for text in [
            "The change breaks a test",
            "code_.py:1 and 1 more place",
            "unguarded",
        ] {
            assert_mentions(folder.read(file), text);
        }
    }
}

#[test]
fn junit_has_a_case_for_each_part_and_for_a_regression() {
    assert_eq!(
        cases(&Folder::new(), &with_parts(), &[]),
        json!([
            ["part 1 of the change", "system-out", null],
            [
                "part 2 of the change",
                "skipped",
                "Its status is unguarded."
            ],
            ["test_clamp", "system-out", null],
            ["The change breaks a test: test_old", "failure", "It fails."],
        ])
    );
}

#[test]
fn a_suggested_test_is_in_junit_and_in_annotations() {
    let folder = Folder::new();
    let mut result = with_parts();
    result["gaps"] = json!([with_a_suggestion()]);
    result["findings"][1]["suggestion"] =
        json!({"code": "def test_part(): ...", "file": "test_code.py"});
    let shown = on_github(&folder, &result, &["--json", "--junit", "junit.xml"]);
    for text in [shown.stderr.replace("%0A", "\n"), folder.read("junit.xml")] {
        assert_mentions(&text, "what the code does today");
        assert_mentions(&text, SUGGESTED.trim_end());
        assert_mentions(&text, "def test_part(): ...");
    }
}

#[test]
fn parts_that_start_at_one_line_each_get_their_own_finding() {
    let finding = |message| json!({"level": "warning", "kind": "part", "message": message, "file": "code_.py", "line": 4});
    let part = |part, status| json!({"part": part, "file": "code_.py", "line": 4, "end_line": 4, "status": status});
    let mut result = pr(vec![], vec![finding("Removed."), finding("Rewritten.")]);
    result["parts"] = json!([
        part(1, "guarded"),
        part(2, "unguarded"),
        part(3, "unguarded")
    ]);
    let found = cases(&Folder::new(), &result, &["--fail-on=warning"]);
    assert_ne!(found[0][1], "failure");
    assert_eq!([&found[1][2], &found[2][2]], ["Removed.", "Rewritten."]);
}
