//! A tiny git repository, made for one test.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{BROKEN, FIXED, Finished, claimcheck, run, write};

pub const OLD_TEST: &str =
    "from lib import clamp\n\ndef test_positive():\n    assert clamp(7) == 7\n";
pub const GUARD_TEST: &str =
    "from lib import clamp\n\ndef test_negative():\n    assert clamp(-5) == 0\n";

pub struct Project {
    /// It holds the repository, and the temporary folder that claimcheck is given.
    pub home: tempfile::TempDir,
    pub top: PathBuf,
}

impl Project {
    /// `files` are committed on main, and a branch for the change is checked out.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let project = Self {
            top: home.path().join("repository"),
            home,
        };
        std::fs::create_dir(&project.top).unwrap();
        std::fs::create_dir(project.home.path().join("tmp")).unwrap();
        project.git(&["init", "--initial-branch=main"]);
        project
            .write(files)
            .commit("Start")
            .git(&["checkout", "-b", "change"]);
        project
    }

    /// The clamp bug on main with `more`, and its fix in the working tree.
    pub fn with_fix(more: &[(&str, &str)]) -> Self {
        let project =
            Self::new(&[&[("lib.py", BROKEN), ("tests/test_old.py", OLD_TEST)], more].concat());
        project.write(&[("lib.py", FIXED)]);
        project
    }

    pub fn write(&self, files: &[(&str, &str)]) -> &Self {
        files
            .iter()
            .for_each(|(name, content)| drop(write(&self.top, name, content)));
        self
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ])
        .args(arguments);
        let finished = run(git
            .current_dir(&self.top)
            .env("GIT_CONFIG_GLOBAL", "/dev/null"));
        assert_eq!(finished.code, 0, "{}", finished.stderr);
        finished.stdout
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", message]);
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = claimcheck(arguments);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("GITHUB_") || name.starts_with("CI_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(&self.top)
            .env("TMPDIR", self.home.path().join("tmp"));
        command.env("XDG_CACHE_HOME", self.home.path().join("cache"));
        command.env("CLAIMS_MCP_DB", self.home.path().join("claims.db"));
        command
    }

    /// Runs `command`, which must leave the checkout as it was and no folder behind.
    pub fn check(&self, command: &mut Command) -> Finished {
        let before = snapshot(&self.top);
        let finished = run(command);
        assert_eq!(snapshot(&self.top), before);
        assert_eq!(self.home.path().join("tmp").read_dir().unwrap().count(), 0);
        finished
    }

    /// `pr`, without the mutation stage.
    pub fn pr(&self, more: &[&str]) -> Finished {
        self.check(self.command(&["pr", "--json", "--budget", "0"]).args(more))
    }

    pub fn pr_with_mutants(&self) -> Finished {
        self.check(&mut self.command(&["pr", "--json"]))
    }

    /// An environment that has the usual one's packages, and returns the folder for more.
    pub fn environment(&self) -> PathBuf {
        let venv = self.home.path().join("venv");
        assert!(
            Command::new(super::python())
                .args(["-m", "venv", "--without-pip"])
                .arg(&venv)
                .status()
                .unwrap()
                .success()
        );
        let packages = |venv: &Path| {
            venv.join("lib")
                .read_dir()
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path()
                .join("site-packages")
        };
        for entry in packages(&super::in_checkout("target/venv"))
            .read_dir()
            .unwrap()
            .flatten()
        {
            let name = entry.file_name().into_string().unwrap().to_lowercase();
            if [
                "pytest",
                "_pytest",
                "pluggy",
                "iniconfig",
                "packaging",
                "pygments",
                "py.py",
            ]
            .iter()
            .any(|it| name.split('-').next() == Some(it))
            {
                assert!(
                    Command::new("cp")
                        .arg("-a")
                        .arg(entry.path())
                        .arg(packages(&venv))
                        .status()
                        .unwrap()
                        .success()
                );
            }
        }
        packages(&venv)
    }
}

/// Every path beneath `top`, with its size and the time of its last change.
fn snapshot(top: &Path) -> String {
    run(Command::new("find")
        .arg(top)
        .args(["-printf", "%p %s %C@\n"]))
    .stdout
}

/// Each judged test's name and verdict, as `test_a=KILLED test_b=DECORATIVE`.
pub fn verdicts(finished: &Finished) -> String {
    let one = |test: &Value| {
        format!(
            "{}={}",
            test["id"].as_str().unwrap().rsplit("::").next().unwrap(),
            test["verdict"].as_str().unwrap()
        )
    };
    finished.json()["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(one)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Each finding's level and kind, as `error:broken`.
pub fn findings(finished: &Finished) -> String {
    let one = |it: &Value| {
        format!(
            "{}:{}",
            it["level"].as_str().unwrap(),
            it["kind"].as_str().unwrap()
        )
    };
    finished.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(one)
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
pub fn expect(finished: &Finished, code: i32, wanted_verdicts: &str, wanted_findings: &str) {
    assert_eq!(
        (finished.code, &*verdicts(finished), &*findings(finished)),
        (code, wanted_verdicts, wanted_findings),
        "{}",
        finished.stdout
    );
}
