//! `verify`, `doctor` and `completions`, and what holds for every command.

mod support;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::*;

fn verify(fixed: &[u8], test: &str, more: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let file = |name, content| write(folder.path(), name, content);
    let (fixed, broken, test) = (
        file("fixed.py", fixed),
        file("broken.py", BROKEN.as_bytes()),
        file("test.py", test.as_bytes()),
    );
    run(claimcheck(&[
        "verify", "--fixed", &fixed, "--broken", &broken, "--test", &test,
    ])
    .args(more))
}

#[test]
fn the_exit_status_follows_the_verdict() {
    for (test, code) in [
        (GUARD, 0),
        ("assert clamp(1)", 1),
        ("assert 0", 1),
        ("pass", 1),
        ("import os", 2),
    ] {
        assert_eq!(verify(FIXED.as_bytes(), test, &[]).code, code, "{test}");
    }
    for python in ["/no/such/python", "/bin/true"] {
        let finished = verify(FIXED.as_bytes(), GUARD, &["--python", python]);
        assert_eq!(finished.code, 3);
        assert_mentions(finished.stderr, python);
    }
}

#[test]
fn json_is_the_tools_result() {
    let report = verify(FIXED.as_bytes(), GUARD, &["--json"]).json();
    assert_eq!(report, Client::start().verify(GUARD));
    assert_eq!(
        report["runs"]["without_fix"]["error"],
        "AssertionError: -5 != 0 (test_code line 1)"
    );
    assert_ne!(
        report["digest"],
        verify(FIXED.as_bytes(), &format!("{GUARD} "), &["--json"]).json()["digest"]
    );
}

#[test]
fn files_are_read_as_python_reads_them() {
    let test = "assert word == 'é'";
    for fixed in [
        &b"\xEF\xBB\xBFword = '\xC3\xA9'\r\n"[..],
        b"#!python\n# -*- coding: latin-1 -*-\nword = '\xE9'",
        b"# coding=cp1252\nword = '\xE9'",
    ] {
        assert_eq!(verify(fixed, test, &[]).code, 0);
    }
    let finished = verify(b"\nword = '\xE9'", test, &[]);
    assert_eq!(finished.code, 2);
    assert_mentions(finished.stderr, "fixed.py line 2 is not valid UTF-8");
    for (path, cause) in [
        ("/dev/zero", "over the limit"),
        ("/no/such.py", "No such file"),
        ("/", "directory"),
    ] {
        assert_mentions(
            run(&mut claimcheck(&[
                "verify", "--fixed", path, "--broken", path, "--test", path,
            ]))
            .stderr,
            cause,
        );
    }
}

#[test]
fn output_cannot_steer_the_terminal() {
    let finished = run(claimcheck(&["shape", "fixed. a\x1b[2Jb"]).env("CLICOLOR_FORCE", "1"));
    assert_mentions(finished.stdout, r"a\u{1b}[2Jb");
    assert_mentions(
        verify(FIXED.as_bytes(), r"assert 0, '\x1b[2J'", &[]).stdout,
        r"\u{1b}[2J",
    );
}

#[test]
fn a_batch_keeps_its_order_and_goes_on_after_a_bad_line() {
    let line = |id: Value, test: &str| {
        json!({"id": id, "fixed_code": FIXED, "broken_code": BROKEN, "test_code": test}).to_string()
    };
    let slow = line(json!("slow"), &format!("sum(range(3_000_000))\n{GUARD}"));
    let text = format!(
        "\u{FEFF}{slow}\r\n\r\n{{oops\n{{\"id\": 3}}\n{}",
        line(json!(4), "pass")
    );
    let folder = tempfile::tempdir().unwrap();
    let finished = run(&mut claimcheck(&[
        "verify",
        "--batch",
        &write(folder.path(), "batch.jsonl", text),
    ]));
    let answers: Vec<Value> = finished
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let gist: Vec<_> = answers
        .iter()
        .map(|it| json!([it["id"], it["verdict"], it["line"]]))
        .collect();
    assert_eq!(
        json!(gist),
        json!([
            ["slow", "KILLED", null],
            [null, null, 3],
            [3, null, 4],
            [4, "NO_ASSERTIONS", null]
        ])
    );
    assert_mentions(&answers[2]["error"], "fixed_code");
    assert_eq!(finished.code, 2);
}

#[test]
fn a_policy_overrides_single_keys_and_refuses_unknown_ones() {
    let folder = tempfile::tempdir().unwrap();
    let with_policy = |policy: &str, test| {
        verify(
            FIXED.as_bytes(),
            test,
            &["--policy", &write(folder.path(), "p.toml", policy)],
        )
    };
    assert_eq!(
        with_policy("gate.modules = []", "import os\nassert clamp(-1) == 0").code,
        0
    );
    assert_eq!(with_policy("gate.modules = []", "eval('1')").code, 2);
    for (policy, cause) in [
        ("gate.modulez = []", "modulez"),
        ("landlock_abi = 0", "unconfined"),
        ("limits.cpu_seconds = -1", "above 0"),
    ] {
        assert_mentions(with_policy(policy, GUARD).stderr, cause);
    }
}

#[test]
fn doctor_runs_a_self_test() {
    let outside_a_project = std::env::temp_dir();
    let report = run(claimcheck(&["doctor", "--json"]).current_dir(outside_a_project)).json();
    assert!(
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .all(|check| check["status"] == "ok"),
        "{report}"
    );
    assert_mentions(report, "self-test");
    let finished = run(&mut claimcheck(&["doctor", "--python", "/no/such/python"]));
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stdout, "Install Python 3.9");
}

#[test]
fn completions_know_the_commands() {
    assert_mentions(
        run(&mut claimcheck(&["completions", "bash"])).stdout,
        "streamable-http",
    );
}

#[test]
fn an_empty_mutant_id_is_refused() {
    let project = project::Project::with_fix(&[]);
    for only in ["", " ", "abc,"] {
        let finished = run(&mut project.command(&["mutate", "--only", only]));
        assert_eq!(finished.code, 2);
        assert_mentions(finished.stderr, "give a mutant's id");
    }
}

/// The writing end of a pipe that nobody reads.
fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let project = project::Project::with_fix(&[]);
    for (arguments, code) in [
        ("claims list", 0),
        ("claims add api fact slow 1 uses Redis", 0),
        ("claims add api fact slow 1 is up", 0),
        ("claims export", 0),
        ("claims list --limit 1", 0),
        ("completions bash", 0),
        ("digest a b --expected c", 1),
        ("claims retract nothing", 2),
    ] {
        let mut command = project.command(&arguments.split(' ').collect::<Vec<_>>());
        command
            .env("GITHUB_ACTIONS", "true")
            .stdout(closed_pipe())
            .stderr(closed_pipe());
        assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
    }
}

#[test]
fn a_batch_stops_when_its_reader_leaves() {
    let mut command = claimcheck(&["verify", "--batch", "-"]);
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(closed_pipe())
        .spawn()
        .unwrap();
    let mut input = process.stdin.take().unwrap();
    writeln!(input, "{}", sources(FIXED, BROKEN, GUARD)).unwrap();
    eventually("it stops", || process.try_wait().unwrap().is_some());
    assert!(process.wait().unwrap().success());
}

/// A folder with a copy of the binary, which is run there under a `ulimit`.
struct Limited(tempfile::TempDir);

impl Limited {
    /// Root is exempt from the limit on processes, so it runs the binary as this user.
    const NOBODY: u32 = 65534;

    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        let mut copy = Command::new("cp");
        copy.arg(env!("CARGO_BIN_EXE_claimcheck"))
            .arg(folder.path());
        assert_eq!(run(&mut copy).code, 0);
        Self(folder)
    }

    fn run(&self, limit: &str, arguments: &str) -> Finished {
        let script = format!("ulimit {limit} && exec ./claimcheck --db claims.db {arguments}");
        let mut command = Command::new("bash");
        command
            .args(["-c", &script])
            .current_dir(&self.0)
            .env("CLAIMCHECK_PYTHON", "/usr/bin/python3");
        if nix::unistd::geteuid().is_root() {
            command.uid(Self::NOBODY).gid(Self::NOBODY);
        }
        run(&mut command)
    }
}

#[track_caller]
fn assert_could_not_run(finished: &Finished, advice: &str) {
    assert_eq!(finished.code, 3, "{}", finished.stderr);
    assert_mentions(&finished.stderr, advice);
    assert!(!finished.stderr.contains("panicked"), "{}", finished.stderr);
}

#[test]
fn without_threads_a_command_says_which_limit_to_raise() {
    let limited = Limited::new();
    for arguments in [
        "claims list",
        "claims import -",
        "pr",
        "mutate",
        "stdio",
        "streamable-http --bind 127.0.0.1:0",
    ] {
        assert_could_not_run(&limited.run("-u 1", arguments), "ulimit -u");
    }
}

#[test]
fn with_few_descriptors_a_command_works_or_says_which_limit_to_raise() {
    let limited = Limited::new();
    write(limited.0.path(), "observed.json", r#"{"signals": []}"#);
    for most in 4..16 {
        for arguments in [
            "claims add api fact slow 1 is up",
            "claims contradictions --observed observed.json",
        ] {
            let finished = limited.run(&format!("-n {most}"), arguments);
            if finished.code != 0 {
                assert_could_not_run(&finished, "ulimit -n");
            }
        }
    }
}
