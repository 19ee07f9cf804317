//! Each assistant's formats, and all that must not keep one from stopping.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::project::Project;
use crate::{AMPLE, DECORATIVE, FIX, shop};

#[test]
fn codex_gets_no_key_that_it_does_not_know() {
    let project = shop();
    project.write(&[FIX, DECORATIVE]);
    let mut event = project.stop_event("");
    event["last_assistant_message"] = Value::Null;
    let answer = project.send(&mut project.hook(&["codex", "--budget", "0"]), event);
    let keys = Vec::from_iter(answer.as_object().unwrap().keys());
    assert_eq!(keys, ["decision", "reason"]);
}

#[test]
fn cursor_makes_its_claim_in_an_event_of_its_own() {
    let project = shop();
    let send = |mut event: Value| {
        event["conversation_id"] = "two".into();
        event["workspace_roots"] = json!([project.home.path().join("tmp"), project.top]);
        project.send(&mut project.hook(&["cursor", AMPLE]), event)
    };
    let stop = |status| send(json!({"hook_event_name": "stop", "status": status, "loop_count": 0}));
    assert_eq!(send(json!({"hook_event_name": "sessionStart"})), json!({}));
    project.write(&[FIX]).commit("Tidy");
    assert_eq!(stop("completed"), json!({}));
    send(json!({"hook_event_name": "afterAgentResponse", "text": "I fixed the bug."}));
    assert_eq!(stop("aborted"), json!({}));
    assert_mentions(
        &stop("completed")["followup_message"],
        "The change has no test",
    );
}

#[test]
fn a_bad_event_gets_a_message_and_never_blocks() {
    let project = shop();
    project.write(&[FIX, DECORATIVE]);
    let huge = project.stop_event(&"a".repeat(9 << 20)).to_string();
    for (event, cause) in [
        (&b""[..], "is empty"),
        (b"{\"a\": \xff", "not a JSON object"),
        (b"null", "not a JSON object"),
        (b"{}", "hook_event_name"),
        (br#"{"hook_event_name": "Stop"}"#, "session_id"),
        (br#"{"hook_event_name": "Stop", "cwd": 1}"#, "cwd"),
        (
            br#"{"hook_event_name": "Stop", "session_id": "", "cwd": "/no/such"}"#,
            "/no/such",
        ),
        (huge.as_bytes(), "over the limit of 8 MiB"),
    ] {
        let claude = project.feed(&mut project.hook(&["claude"]), event);
        assert_eq!((claude.code, &claude.json()["decision"]), (0, &Value::Null));
        assert_mentions(&claude.json()["systemMessage"], cause);
        let cursor = project.feed(&mut project.hook(&["cursor"]), event);
        assert_eq!((cursor.code, cursor.json()), (0, json!({})));
        assert_mentions(cursor.stderr, cause);
    }
}

#[test]
fn a_wrong_option_does_not_give_the_status_that_blocks() {
    let project = shop();
    let finished = project.feed(&mut project.hook(&["claude", "--bugdet", "1"]), "");
    assert_eq!(finished.code, 1);
    assert_mentions(finished.stderr, "--bugdet");
}

#[test]
fn a_check_that_cannot_run_or_cannot_be_counted_lets_it_stop() {
    let project = shop();
    project.write(&[FIX, DECORATIVE]);
    for (variable, value, cause) in [
        ("CLAIMCHECK_PYTHON", "/no/python".into(), "/no/python"),
        ("XDG_STATE_HOME", "/dev/null".into(), "XDG_STATE_HOME"),
        (
            "XDG_STATE_HOME",
            project.top.join("state"),
            "inside the project",
        ),
    ] {
        let mut hook = project.hook(&["claude"]);
        let answer = project.send(hook.env(variable, value), project.stop_event("Done."));
        assert_eq!(answer["decision"], Value::Null);
        assert_mentions(&answer["systemMessage"], cause);
    }
}

#[test]
fn it_is_silent_outside_a_python_repository() {
    let project = Project::new(&[("lib/index.js", "1"), ("tools/release.py", "")]);
    project.write(&[("lib/index.js", "2")]);
    let stop = || {
        let mut hook = project.hook(&["claude", "--python", "/no/python"]);
        project.send(&mut hook, project.stop_event("I fixed the bug."))
    };
    assert_eq!(stop(), Value::Null);
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    assert_eq!(stop(), Value::Null);
}

#[test]
fn leaving_the_project_does_not_escape_the_check_but_a_worktree_takes_its_place() {
    let project = shop();
    let worktree = project.home.path().join("worktree");
    project.git(&["worktree", "add", "--detach", worktree.to_str().unwrap()]);
    project.git(&["init", "vendored"]);
    project.write(&[FIX, DECORATIVE]);
    let stop_in = |folder: &Path| {
        let event = json!({"hook_event_name": "Stop", "session_id": folder, "cwd": folder});
        let mut hook = project.hook(&["claude", "--budget", "0"]);
        project.send(hook.env("CLAUDE_PROJECT_DIR", &project.top), event)
    };
    assert_eq!(stop_in(Path::new("/"))["decision"], "block");
    assert_eq!(stop_in(&project.top.join("vendored"))["decision"], "block");
    assert_eq!(stop_in(&worktree), Value::Null);
}
