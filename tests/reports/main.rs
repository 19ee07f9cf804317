//! The reports of `pr` and `mutate`, and `claimcheck report`.

mod exchange;
mod formats;
mod page;
mod runs;
mod saved;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::{Finished, claimcheck, run, write};

const CODE: &str = "def clamp(n):\n    if n < 0:\n        return 0\n    return n\n";
const TESTS: &str =
    "from code_ import clamp\n\n@mark\ndef test_clamp():\n    assert clamp(-5) == 0\n";
/// Markup for every format at once.
const HOSTILE: &str = "</code><script>alert(1)</script><img src=x> ]]> &amp; ` | [a](https://a.test) @team\n\
                       ::error::forged\r\n  ::stop-commands::x ##[error]forged \u{1b}[2J\u{202e}\u{ffff}\0 100%0A";

/// A project's folder, in which results are saved and shown.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("code_.py", CODE);
        folder.write("test_code.py", TESTS);
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        write(self.0.path(), name, content)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = claimcheck(arguments);
        command
            .current_dir(self.0.path())
            .env("CLAIMS_MCP_DB", self.0.path().join(".git/claims.db"));
        for name in [
            "CI",
            "GITHUB_ACTIONS",
            "GITHUB_STEP_SUMMARY",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// Makes what is here the first commit of `main`.
    fn commit(&self) {
        self.git("init -b main");
        self.git("add .");
        self.git("-c user.name=test -c user.email=test@example.com commit -m Start");
    }

    fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        let done = run(git.args(arguments.split(' ')).current_dir(self.0.path()));
        assert_eq!(done.code, 0, "{}", done.stderr);
        done.stdout
    }

    fn reporting(&self, result: &Value, flags: &[&str]) -> Command {
        self.write("result.json", result.to_string());
        self.command(&[&["report", "result.json"], flags].concat())
    }

    fn report(&self, result: &Value, flags: &[&str]) -> Finished {
        run(&mut self.reporting(result, flags))
    }
}

fn test(name: &str, verdict: &str) -> Value {
    json!({"id": format!("test_code.py::{name}"), "file": "test_code.py", "line": 3, "verdict": verdict,
           "against": "change", "reason": "Why.", "assertions_run": 1, "rounds": 2, "new": true, "weak": false, "hollow": false})
}

fn finding(level: &str, kind: &str, name: &str, message: &str) -> Value {
    json!({"level": level, "kind": kind, "message": message, "file": "test_code.py", "line": 3,
           "test": format!("test_code.py::{name}")})
}

fn mutant(number: usize, status: &str) -> Value {
    json!({"id": format!("id{number}"), "file": "code_.py", "line": 2, "start": number, "end": number + 1, "from": "<", "to": "<=",
           "status": status, "before": "    if n < 0:", "after": "    if n <= 0:", "reason": "Try `0`."})
}

const SUGGESTED: &str = "def test_zero():\n    assert {0: clamp(0)} == {0: 0}\n";

/// A survivor whose offsets are right for `CODE`, with a suggested test.
fn with_a_suggestion() -> Value {
    let mut survivor = mutant(CODE.find('<').unwrap(), "survived");
    survivor["suggestion"] = json!({"code": SUGGESTED, "file": "test_code.py"});
    survivor
}

fn pr(tests: Vec<Value>, findings: Vec<Value>) -> Value {
    json!({"verdict": tests.first().map(|test| &test["verdict"]), "reason": "In sum.", "base": {"name": "main", "commit": "abc"},
           "findings": findings, "tests": tests, "skipped": [], "gaps": [], "untried": 0,
           "changed": [{"file": "code_.py", "lines": [[2, 3]]}]})
}

fn mutation(mutants: impl IntoIterator<Item = Value>) -> Value {
    let summary = json!({"killed": 0, "timeout": 0, "survived": 0, "uncovered": 0, "untried": 0});
    json!({"summary": summary, "mutants": Vec::from_iter(mutants), "notes": []})
}

/// Every text in it is hostile.
fn hostile() -> Value {
    let mut gap = mutant(0, "survived");
    for key in ["id", "file", "from", "to", "before", "after", "reason"] {
        gap[key] = HOSTILE.into();
    }
    gap["suggestion"] = json!({"code": HOSTILE, "file": HOSTILE});
    let note = json!({"level": "note", "kind": "incomplete", "message": HOSTILE});
    let mut result = pr(
        vec![test(HOSTILE, "BROKEN_TEST")],
        vec![finding("error", "broken", HOSTILE, HOSTILE), note],
    );
    result["skipped"] =
        json!([{"id": HOSTILE, "file": "::error::file", "line": 0, "reason": HOSTILE}]);
    (result["gaps"], result["memory"]) = (json!([gap]), json!({"reason": HOSTILE}));
    result["origin"] = json!({"project": HOSTILE, "commit": HOSTILE, "uncommitted": true});
    let hunk =
        json!({"old_line": 1, "line": 1, "lines": [format!("-{HOSTILE}"), format!("+{HOSTILE}")]});
    result["diff"] =
        json!([{"file": format!("{HOSTILE}.html"), "status": "edited", "hunks": [hunk]}]);
    for pointer in ["/reason", "/base/name", "/tests/0/reason"] {
        *result.pointer_mut(pointer).unwrap() = HOSTILE.into();
    }
    result
}
