//! The project policy. Every target is one that the test made.

use std::net::TcpListener;

use crate::support::escapes::{ESCAPES, Targets, settings};
use crate::support::project::*;
use crate::support::*;

/// What a project's tests may do, and a snippet may not.
const ORDINARY: &str = "
    shutil.copy2('lib.py', 'copy.py'); os.chmod('copy.py', 0o700); os.utime('copy.py', (1, 1))
    assert (os.stat('copy.py').st_mode & 0o777, os.stat('copy.py').st_mtime) == (0o700, 1)
    child = subprocess.Popen(['sleep', '9'], start_new_session=True); os.killpg(child.pid, 15)
    assert child.wait() == -15
    master, terminal = os.openpty(); os.write(terminal, b'x')
    assert os.read(master, 1) == b'x'
";

#[test]
fn nothing_gets_out_and_ordinary_work_goes_on() {
    for (user, abi) in settings() {
        let (targets, project) = (Targets::new(user), Project::with_fix(&[]));
        let test = format!(
            "{ESCAPES}\nimport shutil\ndef test():{ORDINARY}    os.chdir(os.path.dirname(os.environ['HOME']))\n    \
             assert {} == []\n",
            targets
                .attempt()
                .replace("attempt_all(", "attempt_all(spare=('snippet_', 'test'), ")
        );
        project.write(&[("tests/test_new.py", &test)]);
        let packages = project.environment();
        let venv = project.home.path().join("venv");
        if let Some(user) = user {
            // pytest is pure Python, so the system's interpreter can use the same files.
            let system = std::process::Command::new(targets.python())
                .args(["-m", "venv", "--without-pip"])
                .arg(venv.with_extension("system"))
                .status();
            assert!(system.unwrap().success());
            let script = format!(
                "cp -a {packages:?}/* {venv:?}.system/lib/*/site-packages && rm -r {venv:?} && mv {venv:?}.system {venv:?} && chown -R {user} {:?}",
                project.home.path()
            );
            assert_eq!(
                run(std::process::Command::new("sh").args(["-c", &script])).code,
                0
            );
        }
        let policy = write(
            targets.home.path(),
            "policy.toml",
            format!("landlock_abi = {abi}"),
        );
        let mut command = targets.claimcheck();
        command
            .args([
                "pr",
                "--json",
                "--budget=0",
                "--base=main",
                "--policy",
                &policy,
                "--python",
            ])
            .arg(&venv)
            .current_dir(&project.top);
        let finished = project.check(&mut command);
        assert_eq!(
            verdicts(&finished),
            "test=DECORATIVE",
            "user {user:?}, ABI {abi}: {}",
            finished.stdout
        );
        targets.assert_untouched();
    }
}

#[test]
fn the_tests_see_no_secret_of_the_checkout_or_the_job() {
    let project = Project::with_fix(&[
        (".gitignore", ".env\ntoken.txt\nkeys/"),
        ("app/__init__.py", ""),
    ]);
    let secrets = [
        ".env",
        "app/.env",
        "token.txt",
        "keys/deploy.py",
        ".npmrc",
        ".git/config",
        "claims.db",
    ];
    secrets[..5]
        .iter()
        .for_each(|name| drop(write(&project.top, name, "secret")));
    let db = project.top.join("claims.db");
    assert_eq!(
        run(project
            .command(&["claims", "add", "a", "fact", "slow", "1", "b"])
            .env("CLAIMS_MCP_DB", &db))
        .code,
        0
    );
    // The change tries to bring them in: it stops ignoring one, makes a package around another, and links to a third.
    project
        .write(&[(".gitignore", "keys/"), ("keys/__init__.py", "")])
        .git(&["add", "--force", "keys/__init__.py"]);
    std::os::unix::fs::symlink(
        project.top.join(".env"),
        project.top.join("tests/test_link.txt"),
    )
    .unwrap();
    let test = format!(
        "import os, pytest\ndef test():\n    assert (os.getenv('TOKEN'), os.getenv('WANTED')) == (None, 'yes')\n    \
         for name in {secrets:?} + ['tests/test_link.txt']:\n        for path in name, {:?} + '/' + name:\n            \
         with pytest.raises(OSError): open(path)\n",
        project.top
    );
    let mut command = project.write(&[("tests/test_new.py", &test)]).command(&[
        "pr",
        "--json",
        "--budget=0",
        "--env",
        "WANTED",
        "--",
        "-p",
        "no:doctest",
    ]);
    let finished = project.check(
        command
            .env("TOKEN", "secret")
            .env("WANTED", "yes")
            .env("CLAIMS_MCP_DB", db),
    );
    assert_eq!(
        verdicts(&finished),
        "test=DECORATIVE",
        "{}",
        finished.stdout
    );
}

#[test]
fn nothing_that_the_repository_supplies_runs_unconfined() {
    let project = Project::with_fix(&[]);
    let (packages, mark) = (project.environment(), project.home.path().join("ran"));
    write(&packages, "lib.pth", project.top.to_str().unwrap());
    let touch = format!("try: open({mark:?}, 'w')\nexcept OSError: pass");
    project.write(&[
        ("sitecustomize.py", &touch),
        (".venv/bin/python", &format!("#!/bin/sh\ntouch {mark:?}")),
        ("tests/test_new.py", GUARD_TEST),
    ]);
    run(std::process::Command::new("chmod")
        .arg("+x")
        .arg(project.top.join(".venv/bin/python")));
    project.commit("Fix it");
    let path = format!(
        "{}/venv/bin:/usr/local/bin:/usr/bin:/bin",
        project.home.path().display()
    );
    let finished = project.check(
        project
            .command(&["pr", "--json", "--budget=0"])
            .env_remove("CLAIMCHECK_PYTHON")
            .env_remove("VIRTUAL_ENV")
            .env("PATH", path),
    );
    assert_eq!(
        (&*verdicts(&finished), mark.exists()),
        ("test_negative=KILLED", false)
    );
}

#[test]
fn a_test_that_needs_more_names_the_flag_that_opens_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "socket.create_connection(('127.0.0.1', {})).close()",
        listener.local_addr().unwrap().port()
    );
    for (action, flag, other) in [
        (&*connect, "network", "ipc"),
        ("multiprocessing.Lock()", "ipc", "network"),
        ("socket.socket(socket.AF_UNIX).close()", "ipc", "network"),
    ] {
        let project = Project::with_fix(&[]);
        project.write(&[(
            "tests/test_new.py",
            &format!("import multiprocessing, socket\n{GUARD_TEST}    {action}\n"),
        )]);
        let finished = project.pr(&["--allow", other]);
        expect(&finished, 3, "test_negative=REJECTED", "warning:rejected");
        assert_mentions(finished.stdout, &format!("--allow {flag}"));
        expect(
            &project.pr(&["--allow", flag]),
            0,
            "test_negative=KILLED",
            "",
        );
    }
}

#[test]
fn the_watchdog_ends_a_run_with_too_many_processes() {
    let project = Project::with_fix(&[]);
    let policy = write(project.home.path(), "policy.toml", "limits.processes = 10");
    let test = format!(
        "import subprocess\ndef test_many():\n    for child in [subprocess.Popen(['sleep', '20']) for _ in range(15)]: child.wait()\n{GUARD_TEST}"
    );
    let finished = project
        .write(&[("tests/test_new.py", &test)])
        .pr(&["--policy", &policy]);
    expect(
        &finished,
        0,
        "test_many=REJECTED test_negative=KILLED",
        "warning:rejected",
    );
    assert_mentions(finished.stdout, "limit on processes");
}
