//! Fault injection. Whatever is done to a check from outside, each result is the undisturbed one, or
//! says that it could not be had.
//!
//! `CLAIMCHECK_TEST_SEEDS=10` makes ten times as many runs.

mod support;

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{SIGHUP, SIGKILL, SIGTERM};
use serde_json::Value;
use support::dice::{Dice, seeds};
use support::project::*;
use support::*;

/// The decorative test needs a file, a thread and a process, so that a shortage could pass for a failure.
const PROJECT_TESTS: &str = r#"import subprocess, threading
from lib import clamp
def test_guard(): assert clamp(-5) == 0
def test_decorative(tmp_path):
    thread = threading.Thread(target=(tmp_path / "n").write_text, args=["5"])
    thread.start()
    thread.join()
    read = subprocess.run(["sh", "-c", "sleep 0.02; exec cat n"], cwd=tmp_path, capture_output=True)
    assert clamp(int(read.stdout)) == 5
"#;
const SNIPPET_TESTS: &str = r#"import tempfile, threading, time
def test_guard(): assert clamp(-5) == 0
def test_decorative():
    with tempfile.TemporaryFile() as file:
        thread = threading.Thread(target=file.write, args=[bytes(100_000)])
        thread.start()
        thread.join()
        time.sleep(0.01)
        assert clamp(file.tell()) == 100_000
"#;
const VERIFY: &str =
    "verify --fixed lib.py --broken ../broken.py --test ../test.py --claim fixed --entity clamp";
const PR: &str = "pr --claim fixed --entity clamp";
const MUTATE: &str = "mutate";
/// Root is exempt from the limit on processes, so it runs the checks as this user, who has no others.
const SPARE_USER: u32 = 54_321;
const DISK_BYTES: usize = 8 << 20;

fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// One command on a tiny project, with what it gives when it is left alone.
struct Check {
    project: Project,
    arguments: &'static str,
    binary: PathBuf,
    python: PathBuf,
    user: Option<u32>,
    usual_code: i32,
    usual_results: BTreeMap<String, String>,
    usual_time: Duration,
}

impl Check {
    fn new(arguments: &'static str) -> Self {
        let project = Project::with_fix(&[]);
        project
            .write(&[("tests/test_new.py", PROJECT_TESTS)])
            .environment();
        write(project.home.path(), "broken.py", BROKEN);
        write(project.home.path(), "test.py", SNIPPET_TESTS);
        let mut check = Self {
            arguments,
            binary: env!("CARGO_BIN_EXE_claimcheck").into(),
            python: project.home.path().join("venv/bin/python"),
            user: None,
            usual_code: 0,
            usual_results: BTreeMap::new(),
            usual_time: Duration::ZERO,
            project,
        };
        let started = Instant::now();
        let usual = run(&mut check.command(&[], "true"));
        check.usual_time = started.elapsed();
        (check.usual_code, check.usual_results) = (usual.code, results(&usual.json()));
        assert!(check.usual_results.len() >= 2, "{}", usual.stdout);
        assert!(
            !check.usual_results.values().any(|it| is_no_result(it)),
            "{}",
            usual.stdout
        );
        check
    }

    fn home(&self) -> &Path {
        self.project.home.path()
    }

    /// That user may be unable to reach the checkout and its interpreter, so it gets its own.
    fn hand_to(&mut self, user: u32) {
        let script = format!(
            "cp \"$0\" claimcheck && /usr/bin/python3 -m venv --without-pip own \
             && mv venv/lib/*/site-packages/* own/lib/*/site-packages && chown -hR {user} ."
        );
        let finished = run(Command::new("sh")
            .args(["-c", &script])
            .arg(&self.binary)
            .current_dir(self.home()));
        assert_eq!(finished.code, 0, "{}", finished.stderr);
        self.binary = self.home().join("claimcheck");
        self.python = self.home().join("own/bin/python");
        self.user = Some(user);
    }

    /// Runs the shell command `set_up` and then the check, both under the program `wrapper`.
    fn command(&self, wrapper: &[&str], set_up: &str) -> Command {
        let _ = std::fs::remove_dir_all(self.home().join("memory"));
        let script = format!("{set_up} && exec \"$0\" {} --json", self.arguments);
        let mut command = Command::new("env");
        command
            .args(wrapper)
            .args(["bash", "-c", &script])
            .arg(&self.binary);
        command
            .current_dir(&self.project.top)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home())
            // With a cache, there would be no run to disturb.
            .env("XDG_CACHE_HOME", "/dev/null")
            .env("TMPDIR", self.home().join("tmp"))
            .env("CLAIMS_MCP_DB", self.home().join("memory/claims.db"))
            .env("CLAIMCHECK_PYTHON", &self.python)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn start(&self, wrapper: &[&str], set_up: &str) -> Child {
        self.command(wrapper, set_up).spawn().unwrap()
    }

    /// Waits for the check to end. `fault` says what was done to it.
    fn assert_sound(&self, process: Child, fault: &str) {
        let output = process.wait_with_output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let story = format!(
            "`{}` after {fault}: {}\n{stdout}\n{stderr}",
            self.arguments, output.status
        );
        println!("{fault}: {}: {:.200}", output.status, stderr.trim());
        assert!(!stderr.contains("panicked"), "{story}");
        let report = serde_json::from_str(&stdout).unwrap_or(Value::Null);
        let found = results(&report);
        for (name, result) in &found {
            assert!(
                is_no_result(result) || self.usual_results.get(name) == Some(result),
                "{name} is {result} in {story}"
            );
        }
        // With a report, a result that is missing says why in it. Without one, the cause is on stderr.
        let code = output.status.code();
        if report.is_null() {
            assert!(code == Some(3) && !stderr.is_empty(), "{story}");
        } else {
            let no_result = if self.arguments == VERIFY { 2 } else { 3 };
            assert!(
                code == Some(no_result) || code == Some(self.usual_code),
                "{story}"
            );
        }
        if report["verdict"] != "KILLED" {
            assert_eq!(self.stored_claims(), 0, "{story}");
        }
        eventually(&format!("no process is left of {story}"), || {
            !self.has_processes()
        });
    }

    fn stored_claims(&self) -> usize {
        let file = self.home().join("memory/claims.db");
        if !file.exists() {
            return 0;
        }
        let listed = run(claimcheck(&["claims", "list"]).env("CLAIMS_MCP_DB", file));
        listed.json().as_array().unwrap().len()
    }

    /// Every process that a check starts, other than a warden, works somewhere in its home.
    fn has_processes(&self) -> bool {
        let mut processes = Path::new("/proc").read_dir().unwrap().flatten();
        processes.any(|it| {
            it.path()
                .join("cwd")
                .read_link()
                .is_ok_and(|folder| folder.starts_with(self.home()))
        })
    }
}

/// The overall verdict, each test's verdict, each mutant's status, and each finding that blames the code.
fn results(report: &Value) -> BTreeMap<String, String> {
    let each = |list: &str| report[list].as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut results = BTreeMap::new();
    if report["verdict"].is_string() {
        results.insert("the verdict".into(), text(&report["verdict"]));
    }
    for test in each("tests") {
        results.insert(text(&test["id"]), text(&test["verdict"]));
    }
    for mutant in each("mutants") {
        results.insert(text(&mutant["id"]), text(&mutant["status"]));
    }
    for finding in each("findings") {
        let kind = text(&finding["kind"]);
        if ["broken", "gap", "hollow", "regression", "unguarded"].contains(&kind.as_str()) {
            results.insert(
                format!("{kind} at {}:{}", finding["file"], finding["line"]),
                kind,
            );
        }
    }
    results
}

fn is_no_result(result: &str) -> bool {
    ["REJECTED", "untried"].contains(&result)
}

/// Signals up to three of the check's processes: runners, holders, wardens, git, or a test's own.
fn signal_children(arguments: &'static str, runs: u64) {
    let check = Check::new(arguments);
    for seed in seeds(runs) {
        let (mut dice, process) = (Dice(seed), check.start(&[], "true"));
        let (mut fault, mut seen) = (format!("seed {seed}"), Vec::new());
        for _ in 0..3 {
            sleep(dice.part_of(check.usual_time * 2 / 3));
            let mut children = descendants(process.id());
            children.retain(|child| child.state != 'Z');
            if !children.is_empty() {
                let (victim, sent) = (
                    dice.below(children.len()),
                    [SIGTERM, SIGHUP, SIGKILL][dice.below(3)],
                );
                signal(children[victim].pid, sent);
                fault += &format!(", {sent} to child {victim} of {}", children.len());
            }
            seen.extend(children);
        }
        check.assert_sound(process, &fault);
        eventually("every child has ended", || {
            !seen.iter().any(|child| Process::is_running(child.pid))
        });
    }
}

#[test]
fn signals_to_the_children_of_verify() {
    signal_children(VERIFY, 12);
}

#[test]
fn signals_to_the_children_of_pr() {
    signal_children(PR, 4);
}

#[test]
fn signals_to_the_children_of_mutate() {
    signal_children(MUTATE, 4);
}

/// A signal seldom meets git, which is quick. So here each call of it in turn is ended by one.
#[test]
fn a_git_that_is_killed() {
    let check = Check::new(PR);
    let git = "#!/bin/sh
echo >> ~/calls
[ $(wc -l < ~/calls) = $FATAL_CALL ] && kill $$
PATH=${PATH#*:} exec git \"$@\"";
    write(check.home(), "bin/git", git);
    for call in 1.. {
        let calls = write(check.home(), "calls", "");
        let set_up = format!("chmod +x ~/bin/git && export PATH=~/bin:$PATH FATAL_CALL={call}");
        check.assert_sound(check.start(&[], &set_up), &format!("SIGTERM to git {call}"));
        if std::fs::read(calls).unwrap().len() < call {
            assert!(call > 5, "git was not called through PATH");
            break;
        }
    }
}

/// The temporary folder is a small disk of the check's own, which fills at some moment. Where no disk can be
/// mounted, a limit on the size of files stands in for that.
#[test]
fn a_temporary_folder_that_fills_up() {
    let unshare: &[_] = if is_root() {
        &["unshare", "--mount"]
    } else {
        &["unshare", "--mount", "--map-root-user"]
    };
    let mount = format!("mount -t tmpfs -o size={DISK_BYTES} none \"$TMPDIR\"");
    for arguments in [VERIFY, PR, MUTATE] {
        let check = Check::new(arguments);
        let can_mount = run(&mut check.command(unshare, &format!("{mount} && exit 42"))).code == 42;
        for seed in seeds(2) {
            let mut dice = Dice(seed);
            if !can_mount {
                let limit = format!("trap '' XFSZ && ulimit -f {}", dice.below(100));
                check.assert_sound(check.start(&[], &limit), &limit);
                continue;
            }
            let process = check.start(unshare, &mount);
            sleep(dice.part_of(check.usual_time));
            let filler = format!(
                "/proc/{}/root{}/tmp/filler",
                process.id(),
                check.home().display()
            );
            // It fails once the disk is full, or if the check has ended.
            let _ = std::fs::write(filler, vec![0; DISK_BYTES]);
            check.assert_sound(process, &format!("a full disk, with seed {seed}"));
        }
    }
}

#[test]
fn too_few_descriptors() {
    for (arguments, enough) in [(VERIFY, 60), (PR, 110), (MUTATE, 110)] {
        let check = Check::new(arguments);
        for seed in seeds(4) {
            let limit = format!("ulimit -n {}", 5 + Dice(seed).below(enough));
            check.assert_sound(check.start(&[], &limit), &limit);
        }
    }
}

#[test]
fn too_few_processes() {
    for (arguments, enough) in [(VERIFY, 12), (PR, 90), (MUTATE, 90)] {
        let mut check = Check::new(arguments);
        if is_root() {
            check.hand_to(SPARE_USER);
        }
        let advice = run(&mut check.command(&[], "ulimit -u 1")).stderr;
        assert_mentions(&advice, "ulimit -u");
        assert!(!advice.contains("Install"), "{advice}");
        for seed in seeds(3) {
            let in_use = threads_of(check.user.unwrap_or(nix::unistd::geteuid().as_raw()));
            let limit = format!("ulimit -u {}", in_use + 2 + Dice(seed).below(enough));
            check.assert_sound(check.start(&[], &limit), &limit);
        }
    }
}

/// The limit on processes counts every thread that a user has.
fn threads_of(user: u32) -> usize {
    use std::os::unix::fs::MetadataExt;
    let processes = Path::new("/proc").read_dir().unwrap().flatten();
    processes
        .filter(|it| it.metadata().is_ok_and(|about| about.uid() == user))
        .filter_map(|it| Some(it.path().join("task").read_dir().ok()?.count()))
        .sum()
}
