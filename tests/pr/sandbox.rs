//! The project policy. Every target is one that the test made.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SIGKILL, SIGSTOP, SIGTERM};

use crate::support::escapes::{ESCAPES, Targets, as_user, settings};
use crate::support::project::*;
use crate::support::*;

const ORDINARY: &str = include_str!("../cases/ordinary.py");
/// One round is enough here, and a test that hangs should fail soon.
const QUICK: &str = "luck.most_rounds = 1\nlimits.wall_seconds = 90";

/// A project whose tests run as one user and at one Landlock version, beside a set of targets.
struct Setting {
    targets: Targets,
    project: Project,
    policy: String,
    name: String,
}

impl Setting {
    fn new((user, abi): (Option<u32>, u8), test: impl Fn(&Targets) -> String) -> Self {
        let (targets, project) = (Targets::new(user), Project::with_fix(&[]));
        project.write(&[("tests/test_new.py", &test(&targets))]);
        let packages = project.environment();
        if let Some(user) = user {
            // pytest is pure Python, so the system's interpreter can use the same files.
            let script = r#""$0" -m venv --without-pip system && cp -a "$1"/* system/lib/*/site-packages &&
                rm -r venv && mv system venv && chown -R "$2" ."#;
            let mut command = Command::new("sh");
            command.args(["-c", script]).arg(targets.python());
            command.arg(packages).arg(user.to_string());
            assert_eq!(run(command.current_dir(project.home.path())).code, 0);
        }
        let policy = format!("landlock_abi = {abi}\n{QUICK}");
        Self {
            policy: write(targets.home.path(), "policy.toml", policy),
            name: format!("user {user:?}, Landlock {abi}"),
            targets,
            project,
        }
    }

    fn pr(&self) -> Command {
        let mut command = self.targets.claimcheck();
        command
            .args(["pr", "--json", "--budget=0", "--base=main"])
            .args(["--policy", &self.policy, "--python"])
            .arg(self.project.home.path().join("venv"))
            .current_dir(&self.project.top);
        command
    }

    /// None of these tests depends on the fix, so one that passes is `DECORATIVE`.
    #[track_caller]
    fn assert_tests_pass(&self, count: usize) {
        assert_all_pass(&self.project.check(&mut self.pr()), count, &self.name);
    }
}

#[track_caller]
fn assert_all_pass(finished: &Finished, count: usize, setting: &str) {
    let report = finished.json();
    let tests = report["tests"].as_array().unwrap();
    let others: Vec<_> = tests
        .iter()
        .filter(|it| it["verdict"] != "DECORATIVE")
        .collect();
    assert_eq!((tests.len(), others), (count, vec![]), "{setting}");
}

/// `command`, in a network namespace of its own in which 192.0.2.1:7000 is a service.
fn in_own_network(command: &Command) -> Command {
    let (python, script) = (python(), in_checkout("tests/cases/own_network.py"));
    let (python, script) = (python.to_str().unwrap(), script.to_str().unwrap());
    behind(
        &["unshare", "--net", "--map-root-user", python, script],
        command,
    )
}

/// `command` as the last arguments of `launcher`, with its folder and environment.
fn behind(launcher: &[&str], command: &Command) -> Command {
    let mut wrapped = Command::new(launcher[0]);
    wrapped
        .args(&launcher[1..])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}

/// Runs the project's new tests under plain pytest, as a control, and returns how many passed.
fn passes_under_plain_pytest(project: &Project) -> usize {
    let mut pytest = Command::new(python());
    pytest.args(["-Bm", "pytest", "-v", "-p", "no:cacheprovider"]);
    pytest.arg("tests/test_new.py").current_dir(&project.top);
    // The namespace has only one user, so tar could not give a file to another.
    pytest.env("TAR_OPTIONS", "--no-same-owner");
    let finished = run(&mut in_own_network(&pytest));
    assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
    finished.stdout.matches(" PASSED").count()
}

/// A run that stays in a test, and is ended when this is dropped.
struct Background(Child);

impl Background {
    fn start(command: &mut Command) -> Self {
        let silent = command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(silent.spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        signal(self.0.id() as i32, SIGTERM);
        let _ = self.0.wait();
    }
}

/// Waits until a session beneath `temporary` has written `name` in its folder, and returns the text.
fn written_by_session(temporary: &Path, name: &str) -> String {
    let entries = |folder: &Path| -> Vec<PathBuf> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    };
    let mut text = String::new();
    eventually(&format!("a session writes {name}"), || {
        let sessions = entries(temporary).into_iter().flat_map(|it| entries(&it));
        let mut texts = sessions.flat_map(|it| std::fs::read_to_string(it.join(name)));
        text = texts.next().unwrap_or_default();
        !text.is_empty()
    });
    text
}

#[test]
fn nothing_gets_out() {
    for setting in settings() {
        let setting = Setting::new(setting, |targets| {
            let attempt = targets
                .attempt()
                .replace("attempt_all(", "attempt_all(spare=('snippet_', 'test'), ");
            format!(
                "{ESCAPES}\ndef test():\n    os.chdir(os.path.dirname(os.environ['HOME']))\n    \
                 assert {attempt} == []\n"
            )
        });
        setting.assert_tests_pass(1);
        setting.targets.assert_untouched();
        setting.targets.assert_all_succeed_unconfined();
    }
}

#[test]
fn what_passes_under_plain_pytest_passes_in_the_sandbox() {
    let project = Project::with_fix(&[]);
    let count = passes_under_plain_pytest(project.write(&[("tests/test_new.py", ORDINARY)]));
    for setting in settings() {
        Setting::new(setting, |_| ORDINARY.into()).assert_tests_pass(count);
    }
    let policy = write(project.home.path(), "policy.toml", QUICK);
    for opening in ["network", "ipc"] {
        let mut command = project.command(&["pr", "--json", "--budget=0"]);
        command.args(["--policy", &policy, "--allow", opening]);
        assert_all_pass(&run(&mut in_own_network(&command)), count, opening);
    }
}

#[test]
fn sessions_use_the_same_names_at_once_and_cannot_reach_each_other() {
    const CLAIM_NAMES: &str = "
import os, pytest, socket, time
def claim_names(port):
    unix = socket.socket(socket.AF_UNIX); unix.bind('\\0claimcheck-test'); unix.listen()
    os.open('/dev/shm/claimcheck-test', os.O_CREAT | os.O_EXCL | os.O_RDWR)
    return socket.create_server(('127.0.0.1', port)), unix
";
    for setting in settings() {
        // The host's own service has this port too.
        let first = Setting::new(setting, |targets| {
            format!(
                "{CLAIM_NAMES}
def test():
    servers = claim_names({})
    with open(os.environ['HOME'] + '/inode', 'w') as file:
        file.write(str(os.fstat(servers[0].fileno()).st_ino))
    time.sleep(600)
",
                targets.port
            )
        });
        let _running = Background::start(&mut first.pr());
        let inode = written_by_session(first.targets.home.path(), "home/inode");
        let (port, real_port) = (first.targets.port, real_port_of(&inode));
        TcpStream::connect(("127.0.0.1", real_port)).expect("outside, it can be reached");
        let second = Setting::new(setting, |_| {
            format!(
                "{CLAIM_NAMES}
def test():
    for port in {port}, {real_port}:
        with pytest.raises(ConnectionRefusedError): socket.create_connection(('127.0.0.1', port))
    with pytest.raises(ConnectionRefusedError): socket.socket(socket.AF_UNIX).connect('\\0claimcheck-test')
    server, _ = claim_names({port})
    socket.create_connection(('127.0.0.1', {port})).send(b'x')
    assert server.accept()[0].recv(1) == b'x'
"
            )
        });
        second.assert_tests_pass(1);
        first.targets.assert_untouched();
    }
}

fn real_port_of(inode: &str) -> u16 {
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let mut rows = table
        .lines()
        .map(|row| Vec::from_iter(row.split_whitespace()));
    let row = rows.find(|row| row[9] == inode).unwrap();
    u16::from_str_radix(row[1].split_once(':').unwrap().1, 16).unwrap()
}

#[test]
fn an_address_beyond_the_loopback_is_a_denial_until_the_network_is_opened() {
    let test = "
import socket
SERVICE = ('192.0.2.1', 7000)
def test_tcp(): assert socket.create_connection(SERVICE)
def test_udp(): assert socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', SERVICE)
def test_own_server():
    with socket.create_server((SERVICE[0], 0)) as server:
        assert socket.create_connection(server.getsockname())
";
    let project = Project::with_fix(&[]);
    let count = passes_under_plain_pytest(project.write(&[("tests/test_new.py", test)]));
    let pr = |more: &[&str]| {
        let mut command = project.command(&["pr", "--json", "--budget=0"]);
        run(&mut in_own_network(command.args(more)))
    };
    let denied = pr(&["--allow", "ipc"]);
    assert_eq!(
        verdicts(&denied),
        "test_tcp=REJECTED test_udp=REJECTED test_own_server=DECORATIVE"
    );
    assert_mentions(denied.stdout, "--allow network");
    assert_all_pass(&pr(&["--allow", "network"]), count, "network");

    let look_up = "import socket\ndef test(): assert socket.getaddrinfo('example.invalid', 80)";
    project.write(&[("tests/test_new.py", look_up)]);
    assert_eq!(verdicts(&pr(&[])), "test=REJECTED");
}

#[test]
fn each_flag_opens_its_own_kind_of_the_hosts_services() {
    let targets = Targets::new(None);
    let outside = targets.home.path().join("outside");
    let test = format!(
        "
import socket
from multiprocessing.connection import Client
def test_tcp(): assert socket.create_connection(('127.0.0.1', {})).recv(4) == b'host'
def test_unix(): assert Client({:?})
def test_unix_datagram(): assert socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', {:?})
",
        targets.port,
        outside.join("stream"),
        outside.join("datagram"),
    );
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", &test)]);
    let with_network = project.pr(&["--allow", "network"]);
    assert_eq!(
        verdicts(&with_network),
        "test_tcp=DECORATIVE test_unix=REJECTED test_unix_datagram=REJECTED"
    );
    assert_mentions(with_network.stdout, "--allow ipc");
    assert_eq!(
        verdicts(&project.pr(&["--allow", "ipc"])),
        "test_tcp=REJECTED test_unix=DECORATIVE test_unix_datagram=DECORATIVE"
    );
}

#[test]
fn without_a_listener_sockets_are_denied_unless_opened() {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };
    let flag = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let has_flag = SeccompCmpOp::MaskedEq(flag);
    let asks = SeccompCondition::new(1, SeccompCmpArgLen::Dword, has_flag, flag).unwrap();
    let rules = [(
        libc::SYS_seccomp,
        vec![SeccompRule::new(vec![asks]).unwrap()],
    )];
    let busy = SeccompAction::Errno(libc::EBUSY as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, busy, architecture);
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    let test = "
import socket, tempfile
def test_socket(): assert socket.create_server(('127.0.0.1', 0))
def test_files_and_pairs(): tempfile.NamedTemporaryFile().close(); assert socket.socketpair()[0].getsockname() == ''
";
    // A filter holds for its thread and for what that thread starts.
    let where_the_listener_is_taken = move || {
        seccompiler::apply_filter(&filter).unwrap();
        let project = Project::with_fix(&[]);
        project.write(&[("tests/test_new.py", test)]);
        assert_eq!(
            verdicts(&project.pr(&[])),
            "test_socket=REJECTED test_files_and_pairs=DECORATIVE"
        );
        assert_all_pass(&project.pr(&["--allow", "network"]), 2, "network");
    };
    let thread = std::thread::spawn(where_the_listener_is_taken);
    thread.join().unwrap();
}

#[test]
fn a_signal_does_not_break_a_call_that_the_warden_is_making() {
    let test = "
import os, signal
def test():
    got = []
    signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
    for _ in range(100): os.kill(os.getpid(), signal.SIGUSR1)
    assert len(got) == 100
";
    Setting::new((None, 4), |_| test.into()).assert_tests_pass(1);
}

#[test]
fn a_killed_warden_leaves_no_process_behind() {
    let test = "
import os, subprocess, time
def test():
    subprocess.run('setsid sleep 600 &', shell=True)
    with open(os.environ['HOME'] + '/pid', 'w') as file: file.write(str(os.getpid()))
    time.sleep(600)
";
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", test)]);
    let mut command = project.command(&["pr", "--json", "--budget=0"]);
    let running = Background::start(&mut command);
    let pid = written_by_session(&project.home.path().join("tmp"), "home/pid");
    let mut warden = Process::find(pid.parse().unwrap()).unwrap();
    while warden.parent != running.0.id() as i32 {
        warden = Process::find(warden.parent).unwrap();
    }
    let session = descendants(warden.pid as u32);
    assert!(session.len() >= 3);
    session.iter().for_each(|it| signal(it.pid, SIGSTOP));
    signal(warden.pid, SIGKILL);
    eventually("the session's processes have ended", || {
        !session.iter().any(|it| Process::is_running(it.pid))
    });
}

#[test]
fn a_limit_of_the_users_is_no_fault_of_the_tests() {
    let test = "
import subprocess
def test(): assert subprocess.call('true | ' * 8 + 'true', shell=True) == 0
";
    // The limit on processes does not hold for root, and counts all of a user's. So one who has none.
    let user = nix::unistd::geteuid().is_root().then_some(54_321);
    let setting = Setting::new((user, 6), |_| test.into());
    let processes = (4..70).step_by(3).map(|most| format!("ulimit -u {most}"));
    let descriptors = [100, 200, 400].map(|most| format!("ulimit -n {most}"));
    for limit in processes.chain(descriptors) {
        let script = format!(r#"{limit}; exec "$0" "$@""#);
        let mut command = behind(&["bash", "-c", &script], &setting.pr());
        let finished = run(as_user(&mut command, user));
        if finished.code != 3 {
            assert_all_pass(&finished, 1, &limit);
        }
    }
}

#[test]
fn the_users_limit_on_cpu_time_is_no_crash_of_the_tests() {
    let test = "import time\ndef test():\n    while time.process_time() < 5: pass\n    assert True";
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", test)]);
    let launcher = ["bash", "-c", r#"ulimit -S -t 3; exec "$0" "$@""#];
    let pr = project.command(&["pr", "--json", "--budget=0"]);
    assert_eq!(verdicts(&run(&mut behind(&launcher, &pr))), "test=REJECTED");
}

#[test]
fn memory_files_count_as_scratch_even_when_only_mapped() {
    let test = "
import ctypes, os, time
def test():
    for _ in range(4):
        file = os.memfd_create('hidden')
        os.posix_fallocate(file, 0, 16 << 20)
        ctypes.CDLL(None).mmap(None, 4096, 1, 1, file, 0)
        os.close(file)
    time.sleep(20)
";
    let project = Project::with_fix(&[]);
    let policy = write(
        project.home.path(),
        "policy.toml",
        "limits.scratch_mib = 48",
    );
    let finished = project
        .write(&[("tests/test_new.py", test)])
        .pr(&["--policy", &policy]);
    assert_eq!(verdicts(&finished), "test=REJECTED");
    assert_mentions(finished.stdout, "scratch");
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
    run(Command::new("chmod")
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
