//! The sandbox's promises for snippets, with the gate off. Every target is one that the test made.

mod support;

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{SIGINT, SIGKILL, SIGTERM};
use serde_json::json;
use support::escapes::{ESCAPES, Targets, settings};
use support::*;

const NO_GATE: &str = "gate = { modules = [], builtins = [] }\nluck.most_rounds = 1\n";
const ENDLESS: &str = "while True: pass";

fn ungated(targets: &Targets, abi: u8) -> Client {
    let policy = write(
        targets.home.path(),
        "policy.toml",
        format!("{NO_GATE}landlock_abi = {abi}"),
    );
    Client::of(targets.claimcheck().args(["stdio", "--policy", &policy]))
}

fn scratch_folders(parent: &std::path::Path) -> Vec<std::path::PathBuf> {
    let entries = parent
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .filter(|path| path.to_string_lossy().contains("claimcheck-run-"))
        .collect()
}

#[test]
fn nothing_gets_out() {
    for (user, abi) in settings() {
        let targets = Targets::new(user);
        let report = ungated(&targets, abi).call(
            "verify_guard",
            sources(ESCAPES, ESCAPES, &format!("print({})", targets.attempt())),
        );
        let report = report.unwrap();
        assert_eq!(
            report["runs"]["with_fix"]["output"], "[]\n",
            "user {user:?}, ABI {abi}: {report}"
        );
        targets.assert_untouched();
        targets.assert_all_succeed_unconfined();
    }
}

#[test]
fn a_run_has_no_capability_and_no_stray_descriptor() {
    let test = "import os, stat, time\n\
        kinds = [stat.S_IFMT(os.stat(n).st_mode) for n in range(256) if os.path.exists(n)]\n\
        assert kinds == [stat.S_IFCHR, stat.S_IFIFO, stat.S_IFIFO, stat.S_IFSOCK]";
    let targets = Targets::new(None);
    let mut client = ungated(&targets, 6);
    assert_eq!(client.verify(test)["verdict"], "DECORATIVE");
    for process in descendants(client.process.id()) {
        if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", process.pid)) {
            ["CapPrm:\t0000000000000000", "NoNewPrivs:\t1"]
                .iter()
                .for_each(|line| assert_mentions(&status, line));
        }
    }
}

#[test]
fn whatever_a_run_leaves_in_its_folder_is_removed() {
    let test = "import os\nos.symlink(FOLDER, 'out')\nos.mkdir('closed', 0)\n\
        for _ in range(3000):\n    os.mkdir('deep', 0o300)\n    os.chdir('deep')";
    for (user, abi) in settings().into_iter().filter(|setting| setting.1 == 6) {
        let targets = Targets::new(user);
        let mut client = ungated(&targets, abi);
        client.verify(&test.replace(
            "FOLDER",
            &format!("{:?}", targets.home.path().join("outside")),
        ));
        assert!(client.close().success());
        assert_eq!(
            scratch_folders(targets.home.path()),
            [] as [std::path::PathBuf; 0]
        );
        targets.assert_untouched();
    }
}

#[test]
fn a_pth_file_and_a_prefix_widen_nothing() {
    let targets = Targets::new(None);
    let home = targets.home.path();
    assert!(
        Command::new(python())
            .args(["-m", "venv", "--without-pip"])
            .arg(home)
            .status()
            .unwrap()
            .success()
    );
    let packages = home
        .join("lib")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages");
    write(
        &packages,
        "wide.pth",
        home.join("outside").to_str().unwrap(),
    );
    let secrets = [
        write(home, "lib/notes", "x"),
        write(home, "notes", "x"),
        write(home, "outside/module.py", "x"),
    ];
    let policy = write(home, "policy.toml", NO_GATE);
    let mut client =
        Client::of(claimcheck(&["stdio", "--policy", &policy]).env("CLAIMCHECK_PYTHON", home));
    for secret in secrets {
        assert_mentions(
            &client.verify(&format!("open({secret:?})"))["reason"],
            "The sandbox denied",
        );
    }
    assert_mentions(&client.verify("import pytest")["reason"], "install");
}

#[test]
fn without_landlock_or_seccomp_nothing_runs() {
    for (call, missing) in [
        (libc::SYS_landlock_create_ruleset, "Landlock is not"),
        (libc::SYS_seccomp, "seccomp filters are not"),
    ] {
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
        let (absent, architecture) = (
            SeccompAction::Errno(libc::ENOSYS as u32),
            std::env::consts::ARCH.try_into().unwrap(),
        );
        let filter: BpfProgram = SeccompFilter::new(
            [(call, vec![])].into(),
            SeccompAction::Allow,
            absent,
            architecture,
        )
        .unwrap()
        .try_into()
        .unwrap();
        // A filter holds for its thread and for what that thread starts.
        let on_an_old_kernel = move || {
            seccompiler::apply_filter(&filter).unwrap();
            assert_mentions(
                Client::start()
                    .call("verify_guard", sources(FIXED, BROKEN, GUARD))
                    .unwrap_err(),
                missing,
            );
            assert_eq!(run(&mut claimcheck(&["doctor"])).code, 3);
        };
        std::thread::spawn(on_an_old_kernel).join().unwrap();
    }
}

/// Starts an endless call, and returns its id and the processes that are running it.
fn spin(client: &mut Client) -> (u64, Vec<i32>) {
    let call = client.begin_call("verify_guard", sources(FIXED, BROKEN, ENDLESS));
    let server = client.process.id();
    let busy = || -> Vec<_> {
        descendants(server)
            .iter()
            .filter(|it| it.parent != server as i32 && it.cpu_ticks > 3)
            .map(|it| it.pid)
            .collect()
    };
    eventually("both sides run", || busy().len() == 2);
    (call, busy())
}

#[test]
fn no_run_outlives_its_call_or_its_server() {
    let temporary = tempfile::tempdir().unwrap();
    let start = || {
        Client::of(
            claimcheck(&["stdio"])
                .env("TMPDIR", temporary.path())
                .process_group(0),
        )
    };
    for stop in [None, Some(SIGINT), Some(SIGTERM), Some(SIGKILL)] {
        let mut client = start();
        let (call, runs) = spin(&mut client);
        client.notify("notifications/cancelled", json!({"requestId": call}));
        eventually("the cancelled runs are gone", || {
            runs.iter().all(|&pid| Process::find(pid).is_none())
        });
        spin(&mut client);
        let all = descendants(client.process.id());
        stop.inspect(|&stop| signal(client.process.id() as i32, stop));
        client.close();
        eventually("every process has ended", || {
            !all.iter().any(|it| Process::is_running(it.pid))
        });
        assert_eq!(
            scratch_folders(temporary.path()).len(),
            usize::from(stop == Some(SIGKILL)),
            "{stop:?}"
        );
    }
    eventually("a later server removes what the killed one left", || {
        start().verify(GUARD);
        scratch_folders(temporary.path()).is_empty()
    });
}

#[test]
fn a_template_killed_in_mid_run_fails_no_call() {
    let mut client = Client::start();
    let slow = "def clamp(n):\n    sum(range(20_000_000))\n    return max(n, 0)";
    let call = client.begin_call("verify_guard", sources(slow, &format!("{slow} + 0"), GUARD));
    let server = client.process.id();
    let running = || {
        descendants(server)
            .into_iter()
            .find(|it| it.parent != server as i32 && it.cpu_ticks > 1)
    };
    eventually("a side runs", || {
        running()
            .inspect(|side| signal(side.parent, SIGKILL))
            .is_some()
    });
    assert_eq!(client.finish_call(call).unwrap()["verdict"], "DECORATIVE");
}

#[test]
fn ten_thousand_mixed_calls_leave_nothing_behind() {
    let temporary = tempfile::tempdir().unwrap();
    let mut client = Client::of(claimcheck(&["stdio"]).env("TMPDIR", temporary.path()));
    let server = client.process.id();
    let mix = [
        (GUARD, "KILLED"),
        ("assert 1 == 1", "DECORATIVE"),
        ("assert clamp(", "REJECTED"),
        ("print('x' * 99999); assert 0", "BROKEN_TEST"),
        ("import io; io.FileIO('left', 'w')", "NO_ASSERTIONS"),
        ("import os", "REJECTED"),
    ];
    let mut calls = |count: usize| {
        for (index, (test, verdict)) in mix.iter().cycle().take(count).enumerate() {
            if index % 50 == 0 {
                let call = client.begin_call("verify_guard", sources(FIXED, BROKEN, ENDLESS));
                std::thread::sleep(std::time::Duration::from_micros(index as u64 % 7 * 300));
                client.notify("notifications/cancelled", json!({"requestId": call}));
            }
            if index % 900 == 400 {
                descendants(server)
                    .iter()
                    .filter(|it| it.parent == server as i32)
                    .for_each(|it| signal(it.pid, SIGKILL));
            }
            assert_eq!(client.verify(test)["verdict"], *verdict);
            // The search for a better test takes many runs, from a second template.
            if index % 500 == 499 {
                assert!(client.verify("assert clamp(1) == 1")["suggestion"].is_object());
            }
        }
    };
    let count = |folder: std::path::PathBuf| folder.read_dir().unwrap().count();
    let holdings = || {
        let folders = count(scratch_folders(temporary.path()).remove(0));
        (
            descendants(server).len(),
            folders,
            count(format!("/proc/{server}/fd").into()),
        )
    };
    let memory_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{server}/status")).unwrap();
        status
            .split("RssAnon:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    calls(1000);
    eventually("only two templates and their spares are left", || {
        matches!(holdings(), (10, 9, _))
    });
    let (at_rest, memory) = (holdings(), memory_kib());
    calls(9000);
    eventually(
        "the server holds no more than before",
        || matches!(holdings(), (10, 9, open) if open <= at_rest.2),
    );
    assert!(
        memory_kib() < memory + 2048,
        "{memory} KiB grew to {}",
        memory_kib()
    );
}
