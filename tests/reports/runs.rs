//! Reports of real runs.

use super::support::{BROKEN, assert_mentions};
use super::*;

const GUARD: &str = "from code_ import clamp\n\ndef test_clamp():\n    assert clamp(-5) == 0\n";

#[test]
fn joined_shards_are_the_whole_run() {
    let folder = Folder::new();
    folder.write("test_code.py", GUARD);
    let mutate =
        |flags: &[&str]| run(&mut folder.command(&[&["mutate", "--json"], flags].concat()));
    let [first, second] = ["1", "2"]
        .map(|index| folder.write(index, mutate(&["--shard", &format!("{index}/2")]).stdout));
    let whole = mutate(&["--html", "whole.html"]).json();
    let joined =
        run(&mut folder.command(&["report", &second, &first, "--json", "--html", "joined.html"]));
    assert_eq!(
        (joined.json(), folder.read("joined.html")),
        (whole, folder.read("whole.html"))
    );
    assert!(!folder.read("whole.html").contains("is not shown"));

    let short = run(&mut folder.command(&["report", &first]));
    assert_eq!(short.code, 2);
    assert_mentions(short.stderr, "missing: 2");
}

#[test]
fn a_guarded_change_reads_as_good_news() {
    let folder = Folder::new();
    folder.write("code_.py", BROKEN);
    folder.write("test_code.py", "");
    folder.commit();
    folder.write("code_.py", CODE);
    folder.write("test_code.py", GUARD);
    let claim = [
        "--claim",
        "clamp returns 0 for negative input",
        "--entity",
        "clamp",
    ];
    let shown = run(&mut folder.command(&[&["pr", "--base", "main"], &claim[..]].concat()));
    assert_eq!(shown.code, 0, "{}", shown.stderr);
    for part in [
        "+ if n <= 0:",
        "guards the change  test_clamp",
        "\nThe change is guarded, with warnings. 1 of 1 changed part is guarded",
    ] {
        assert_mentions(&shown.stdout, part);
    }
    let stored = run(&mut folder.command(&["claims", "list", "--json"])).json();
    assert_mentions(
        shown.stdout.lines().last().unwrap(),
        stored[0]["id"].as_str().unwrap(),
    );
}

#[test]
fn the_diff_leaves_out_what_may_be_secret_or_is_not_text() {
    let folder = Folder::new();
    folder.write(".gitattributes", "vault.txt filter=crypt\n");
    let tracked = ["notes.txt", "vault.txt", ".env.ci", "logo.png", "huge.txt"];
    for file in tracked {
        folder.write(file, "old\n");
    }
    folder.commit();
    folder.write("notes.txt", "new\r\n");
    folder.write("logo.png", b"\x89PNG\0");
    folder.write("huge.txt", "line\n".repeat(200_000));
    for file in ["vault.txt", ".env.ci", "credentials.json"] {
        folder.write(file, "hunter2\n");
    }
    let flags = "pr --base main --budget 0 --json --html page.html";
    let shown = run(&mut folder.command(&Vec::from_iter(flags.split(' '))));
    let result = shown.json();
    let files = result["diff"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(files.map(|it| json!([
            it["file"],
            it["omitted"],
            it["hunks"][0]["lines"]
        ]))),
        json!([
            [".env.ci", "private", null],
            ["credentials.json", "private", null],
            ["huge.txt", "large", null],
            ["logo.png", "binary", null],
            ["notes.txt", null, ["-old", "+new"]],
            ["vault.txt", "private", null],
        ])
    );
    assert!(!(shown.stdout + &folder.read("page.html")).contains("hunter2"));

    // A job's earlier step may have written a token into a tracked file.
    folder.write("notes.txt", "hunter2\n");
    let mut in_ci = folder.command(&Vec::from_iter(flags.split(' ')));
    let shown = run(in_ci.env("CI", "true"));
    assert_eq!(shown.json()["diff"][4]["omitted"], "private");
    assert!(!(shown.stdout + &folder.read("page.html")).contains("hunter2"));
}
