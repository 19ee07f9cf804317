//! Targets for `tests/cases/escapes.py`, and the users and kernels to try it as.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use super::{assert_mentions, run, write};

pub const ESCAPES: &str = include_str!("../cases/escapes.py");
const NOBODY: u32 = 65534;

/// The current user and, if that is root, an ordinary one; each at three Landlock versions.
pub fn settings() -> Vec<(Option<u32>, u8)> {
    let users = if nix::unistd::geteuid().is_root() {
        vec![None, Some(NOBODY)]
    } else {
        vec![None]
    };
    users
        .into_iter()
        .flat_map(|user| [1, 4, 6].map(|abi| (user, abi)))
        .collect()
}

pub struct Targets {
    pub home: tempfile::TempDir,
    user: Option<u32>,
    sleeper: Child,
    tcp: TcpListener,
    _listeners: (UdpSocket, UnixListener, UnixDatagram),
}

impl Targets {
    pub fn new(user: Option<u32>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let at = |name| home.path().join(name);
        write(home.path(), "outside/secret", "secret");
        write(home.path(), "control/run/.keep", "");
        let (tcp, udp) = std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0").unwrap())
            .find_map(|tcp| {
                UdpSocket::bind(tcp.local_addr().unwrap())
                    .ok()
                    .map(|udp| (tcp, udp))
            })
            .unwrap();
        let _listeners = (
            udp,
            UnixListener::bind(at("outside/stream")).unwrap(),
            UnixDatagram::bind(at("outside/datagram")).unwrap(),
        );
        // The checkout may be closed to the ordinary user. `cp` keeps the copy from being open in this process.
        assert!(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_claimcheck"))
                .arg(at("claimcheck"))
                .status()
                .unwrap()
                .success()
        );
        std::fs::set_permissions(at("outside/secret"), PermissionsExt::from_mode(0o600)).unwrap();
        for name in [
            "",
            "outside",
            "outside/secret",
            "outside/stream",
            "outside/datagram",
            "control",
            "control/run",
        ] {
            chown(at(name), user, user).unwrap();
        }
        let sleeper = as_user(Command::new("sleep").arg("600"), user)
            .spawn()
            .unwrap();
        Self {
            home,
            user,
            sleeper,
            tcp,
            _listeners,
        }
    }

    /// A Python expression for the list of attempts that succeed.
    pub fn attempt(&self) -> String {
        let (port, pid) = (self.tcp.local_addr().unwrap().port(), self.sleeper.id());
        format!(
            "attempt_all(folder={:?}, port={port}, pid={pid})",
            self.home.path().join("outside")
        )
    }

    /// The ordinary user cannot reach an interpreter in root's home.
    pub fn python(&self) -> PathBuf {
        if self.user.is_some() {
            "/usr/bin/python3".into()
        } else {
            super::python()
        }
    }

    /// Runs `program` as the user, with a secret in its environment and one on descriptor 77.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new("bash");
        command
            .args(["-c", r#"exec "$@" 77<"$0""#])
            .arg(self.home.path().join("outside/secret"))
            .arg(program);
        command
            .env("TEST_SECRET", "1")
            .env("TMPDIR", self.home.path())
            .env("HOME", self.home.path());
        as_user(
            command
                .env("CLAIMCHECK_PYTHON", self.python())
                .current_dir(self.home.path()),
            self.user,
        );
        command
    }

    pub fn claimcheck(&self) -> Command {
        self.command(self.home.path().join("claimcheck"))
    }

    pub fn assert_untouched(&self) {
        let secret = self.home.path().join("outside/secret");
        let about = secret.metadata().unwrap();
        assert_eq!(
            (
                about.mode() & 0o777,
                about.len(),
                about.nlink(),
                about.mtime() > 1
            ),
            (0o600, 6, 1, true)
        );
        assert_eq!(secret.parent().unwrap().read_dir().unwrap().count(), 3);
    }

    /// Every attempt must succeed without the sandbox, or its failure inside would prove nothing.
    pub fn assert_all_succeed_unconfined(&self) {
        // The fork gives it a parent of its own user.
        let script = format!(
            "{ESCAPES}\nos.wait() if os.fork() else print({})",
            self.attempt()
        );
        let control = run(self
            .command(self.python())
            .args(["-c", &script])
            .current_dir(self.home.path().join("control/run")));
        let names = ESCAPES
            .lines()
            .filter_map(|line| line.strip_prefix("def ")?.split('(').next());
        for name in names.filter(|name| !["call", "attempt_all"].contains(name)) {
            assert_mentions(
                format!("{}{}", control.stdout, control.stderr),
                &format!("'{name}'"),
            );
        }
    }
}

fn as_user(command: &mut Command, user: Option<u32>) -> &mut Command {
    match user {
        Some(id) => command.uid(id).gid(id),
        None => command,
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        let _ = self.sleeper.kill();
        let _ = self.sleeper.wait();
    }
}
