//! Targets for `tests/cases/escapes.py`, and the users and kernels to try it as.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::{assert_mentions, run};

pub const ESCAPES: &str = include_str!("../cases/escapes.py");
const TARGETS: &str = include_str!("../cases/targets.py");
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
    /// `targets.py`, which stays until its input is closed.
    host: Child,
    pub port: u16,
}

impl Targets {
    pub fn new(user: Option<u32>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let at = |name| home.path().join(name);
        // The checkout may be closed to the ordinary user. `cp` keeps the copy from being open in this process.
        assert!(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_claimcheck"))
                .arg(at("claimcheck"))
                .status()
                .unwrap()
                .success()
        );
        chown(home.path(), user, user).unwrap();
        let mut host = as_user(&mut Command::new(python_for(user)), user)
            .args(["-c", TARGETS])
            .arg(home.path())
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = BufReader::new(host.stdout.take().unwrap()).lines();
        let port = said.next().unwrap().unwrap().parse().unwrap();
        Self {
            home,
            user,
            host,
            port,
        }
    }

    /// A Python expression for the list of attempts that succeed.
    pub fn attempt(&self) -> String {
        let (port, pid) = (self.port, self.host.id());
        format!(
            "attempt_all(folder={:?}, port={port}, pid={pid})",
            self.home.path().join("outside")
        )
    }

    pub fn python(&self) -> PathBuf {
        python_for(self.user)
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
        let contacts = std::fs::read_to_string(self.home.path().join("contacts"));
        assert_eq!(contacts.unwrap(), "");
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
        for name in names.filter(|name| !name.starts_with('_') && *name != "attempt_all") {
            assert_mentions(
                format!("{}{}", control.stdout, control.stderr),
                &format!("'{name}'"),
            );
        }
    }
}

/// The ordinary user cannot reach an interpreter in root's home.
fn python_for(user: Option<u32>) -> PathBuf {
    match user {
        Some(_) => "/usr/bin/python3".into(),
        None => super::python(),
    }
}

pub fn as_user(command: &mut Command, user: Option<u32>) -> &mut Command {
    match user {
        Some(id) => command.uid(id).gid(id),
        None => command,
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.host.wait();
    }
}
