//! `hook install` and `hook uninstall`.

use std::fs::read_to_string;
use std::path::Path;

use serde_json::{Value, json};

use crate::shop;
use crate::support::{assert_mentions, in_checkout, run};

#[test]
fn each_assistant_gets_its_own_layout_and_uninstalling_leaves_no_trace() {
    let project = shop();
    let binaries = Path::new(env!("CARGO_BIN_EXE_claimcheck"))
        .parent()
        .unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let grouped = |name: &str| {
        let list = json!([{"hooks": [{"type": "command", "command": format!("claimcheck hook {name}"), "timeout": 180}]}]);
        json!({"hooks": {"SessionStart": list, "Stop": list}})
    };
    let list = json!([{"command": "claimcheck hook cursor", "timeout": 180}]);
    let flat = json!({"version": 1, "hooks": {"sessionStart": list, "afterAgentResponse": list, "stop": list}});
    for (name, file, wanted) in [
        ("claude", ".claude/settings.json", grouped("claude")),
        ("codex", ".codex/hooks.json", grouped("codex")),
        ("cursor", ".cursor/hooks.json", flat),
    ] {
        let said = run(project.hook(&["install", name]).env("PATH", &path)).stdout;
        assert_eq!(said, format!("Added the hook to {file}.\n"));
        let file = project.top.join(file);
        let found: Value = serde_json::from_str(&read_to_string(&file).unwrap()).unwrap();
        assert_eq!(found, wanted);
        let mut from_below = project.hook(&["uninstall", name]);
        assert_eq!(
            run(from_below.current_dir(project.top.join("tests"))).code,
            0
        );
        assert!(!file.parent().unwrap().exists());
    }
}

#[test]
fn all_else_in_the_file_is_kept() {
    let project = shop();
    let theirs = "{\n\t\"model\": \"any\",\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\n\t\t\t\t\"hooks\": [\n\t\t\t\t\t{\n\t\t\t\t\t\t\"command\": \"other hook claude\"\n\t\t\t\t\t}\n\t\t\t\t]\n\t\t\t}\n\t\t]\n\t},\n\t\"env\": {}\n}\n";
    project.write(&[(".claude/settings.json", theirs)]);
    let settings = || read_to_string(project.top.join(".claude/settings.json")).unwrap();
    let install = [
        "install",
        "claude",
        "--python",
        "/a b/python",
        "--",
        "--budget",
        "9",
    ];
    assert_eq!(run(&mut project.hook(&install)).code, 0);
    assert_mentions(settings(), "hook claude --python '/a b/python' --budget 9");
    let again = project.check(&mut project.hook(&["install", "claude"]));
    assert_mentions(again.stdout, "already");
    assert_eq!(run(&mut project.hook(&install)).code, 0);
    let other = project.check(&mut project.hook(&["install", "claude", "--", "--budget", "8"]));
    assert_mentions(other.stderr, "with other options");
    run(&mut project.hook(&["uninstall", "claude"]));
    assert_eq!(settings(), theirs);
    let again = project.check(&mut project.hook(&["uninstall", "claude"]));
    assert_mentions(again.stdout, "no hook");
}

#[test]
fn a_file_that_was_saved_on_windows_stays_so() {
    let project = shop();
    let theirs = "\u{FEFF}{\r\n  \"model\": \"any\"\r\n}\r\n";
    project.write(&[(".claude/settings.json", theirs)]);
    for action in ["install", "uninstall"] {
        assert_eq!(run(&mut project.hook(&[action, "claude"])).code, 0);
    }
    let now = read_to_string(project.top.join(".claude/settings.json")).unwrap();
    assert_eq!(now, theirs);
}

#[test]
fn what_it_cannot_understand_is_refused_and_left_alone() {
    let project = shop();
    let wrong_option = project.check(&mut project.hook(&["install", "codex", "--", "--bugdet"]));
    assert_eq!(wrong_option.code, 2);
    for text in [
        "{broken",
        "[]",
        r#"{"hooks": []}"#,
        r#"{"hooks": {"Stop": {}}}"#,
    ] {
        project.write(&[(".codex/hooks.json", text)]);
        let finished = project.check(&mut project.hook(&["install", "codex"]));
        assert_eq!(finished.code, 2, "{text}");
        assert_mentions(finished.stderr, ".codex/hooks.json");
    }
}

#[test]
fn the_command_for_pre_commit_judges_the_uncommitted_work() {
    let manifest = read_to_string(in_checkout(".pre-commit-hooks.yaml")).unwrap();
    let entry = manifest
        .lines()
        .find_map(|it| it.strip_prefix("  entry: claimcheck "));
    let words: Vec<_> = entry.unwrap().split(' ').collect();
    let project = shop();
    project.write(&[crate::FIX, crate::DECORATIVE]);
    let check = || {
        project
            .check(project.command(&words).args(["--budget", "0"]))
            .code
    };
    assert_eq!(check(), 1);
    project.commit("Fix the fee");
    assert_eq!(check(), 0);
}
