//! Each way of not getting a result ends with a clear message, and leaves nothing behind.

use std::process::Stdio;

use nix::sys::signal::{SIGINT, SIGKILL};

use crate::support::project::*;
use crate::support::*;

#[track_caller]
fn expect_error(finished: Finished, code: i32, cause: &str) {
    assert_mentions(&finished.stderr, cause);
    assert_eq!((finished.code, &*finished.stdout), (code, ""));
}

#[test]
fn no_repository_no_commit_and_no_base() {
    let project = Project::with_fix(&[]);
    expect_error(
        project.pr(&["--base", "absent"]),
        2,
        "the base absent does not exist",
    );
    expect_error(project.pr(&["--base=--output=x"]), 2, "does not exist");
    project.git(&["branch", "--delete", "main"]);
    expect_error(project.pr(&[]), 2, "Name it with --base");
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    expect_error(project.pr(&[]), 2, "not in a git repository");
    project.git(&["init"]);
    expect_error(project.pr(&[]), 2, "no commit yet");
}

#[test]
fn a_shallow_clone_is_mended_by_the_command_that_is_named() {
    let project = Project::with_fix(&[]);
    project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .commit("Fix it");
    project.git(&[
        "clone",
        "--depth=1",
        &format!("file://{}", project.top.display()),
        "../clone",
    ]);
    let clone = Project {
        top: project.home.path().join("clone"),
        home: project.home,
    };
    let finished = clone.pr(&[]);
    let command = finished.stderr.split('`').nth(1).unwrap().to_owned();
    expect_error(finished, 2, "shallow");
    assert_eq!(
        run(std::process::Command::new("sh")
            .args(["-c", &command])
            .current_dir(&clone.top))
        .code,
        0
    );
    expect(
        &clone.pr(&["--base", "origin/main"]),
        0,
        "test_negative=KILLED",
        "",
    );
}

#[test]
fn no_pytest_and_a_suite_that_does_not_collect() {
    let project = Project::with_fix(&[]);
    std::fs::remove_dir_all(project.environment().join("_pytest")).unwrap();
    project.write(&[("tests/test_new.py", "def test(:")]);
    expect_error(
        project.pr(&[
            "--python",
            project.home.path().join("venv").to_str().unwrap(),
        ]),
        3,
        "pytest is not installed",
    );
    expect(
        &project.pr(&[]),
        1,
        "tests/test_new.py=BROKEN_TEST",
        "error:broken",
    );
    expect_error(
        project.pr(&["--", "--no-such-option"]),
        3,
        "--no-such-option",
    );
    expect_error(
        project.write(&[("tests/conftest.py", "1 / 0")]).pr(&[]),
        3,
        "ZeroDivisionError",
    );
    expect_error(
        project
            .write(&[("pyproject.toml", "[tool.claimcheck]\nallow = ['network']")])
            .pr(&[]),
        2,
        "unknown field `allow`",
    );
}

#[test]
fn stopping_claimcheck_ends_every_process() {
    let test = "import subprocess, time\ndef test():\n    subprocess.run('setsid sleep 600 &', shell=True)\n    time.sleep(600)";
    for stop in [SIGINT, SIGKILL] {
        let project = Project::with_fix(&[]);
        let process = project
            .write(&[("tests/test_new.py", test)])
            .command(&["pr"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let is_sleep = |it: &Process| {
            std::fs::read_to_string(format!("/proc/{}/comm", it.pid))
                .is_ok_and(|name| name == "sleep\n")
        };
        eventually("the test has started a process", || {
            descendants(process.id()).iter().any(is_sleep)
        });
        let all = descendants(process.id());
        signal(process.id() as i32, stop);
        let output = process.wait_with_output().unwrap();
        eventually("every process has ended", || {
            !all.iter().any(|it| Process::is_running(it.pid))
        });
        if stop == SIGINT {
            assert_mentions(String::from_utf8_lossy(&output.stderr), "interrupted");
            assert_eq!(
                (
                    output.status.code(),
                    project.home.path().join("tmp").read_dir().unwrap().count()
                ),
                (Some(130), 0)
            );
        }
    }
}
