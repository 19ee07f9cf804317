//! `claimcheck hook`, with the test in the assistant's place.

mod events;
mod judging;
mod settings;
#[path = "../support/mod.rs"]
mod support;

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};
use support::project::Project;
use support::{Finished, write};

/// On a busy machine, the usual budget could end a check early.
const AMPLE: &str = "--budget=10m";
const SHOP: &str = "def fee(total):\n    return 0 if total > 50 else 5\n";
const FIX: (&str, &str) = (
    "shop.py",
    "def fee(total):\n    return 0 if total >= 50 else 5\n",
);
const OLD_TEST: &str = "from shop import fee\n\ndef test_small():\n    assert fee(10) == 5\n";
const DECORATIVE: (&str, &str) = (
    "tests/test_new.py",
    "from shop import fee\n\ndef test_big():\n    assert fee(90) == 0\n",
);
const GUARD: (&str, &str) = (
    "tests/test_new.py",
    "from shop import fee\n\ndef test_edge():\n    assert (fee(49), fee(50), fee(51)) == (5, 0, 0)\n",
);

fn shop() -> Project {
    Project::new(&[("shop.py", SHOP), ("tests/test_old.py", OLD_TEST)])
}

/// What an assistant does.
impl Project {
    fn hook(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&["hook"]);
        command
            .args(arguments)
            .env("XDG_STATE_HOME", self.home.path().join("state"))
            .env_remove("CLAUDE_PROJECT_DIR");
        command
    }

    fn feed(&self, command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
        let event = write(self.home.path(), "event", input);
        self.check(command.stdin(File::open(event).unwrap()))
    }

    /// The answer, which is null if nothing is printed.
    fn send(&self, command: &mut Command, event: Value) -> Value {
        let finished = self.feed(command, event.to_string());
        assert_eq!(finished.code, 0, "{}", finished.stderr);
        if finished.stdout.is_empty() {
            return Value::Null;
        }
        finished.json()
    }

    fn begin(&self, source: &str) {
        let event = json!({"hook_event_name": "SessionStart", "session_id": "one", "cwd": self.top, "source": source});
        assert_eq!(self.send(&mut self.hook(&["claude"]), event), Value::Null);
    }

    fn stop_event(&self, said: &str) -> Value {
        json!({"hook_event_name": "Stop", "session_id": "one", "cwd": self.top, "last_assistant_message": said})
    }

    fn stop(&self, said: &str) -> Value {
        self.send(&mut self.hook(&["claude", AMPLE]), self.stop_event(said))
    }

    /// Why the assistant is sent back.
    #[track_caller]
    fn reason(&self, said: &str) -> String {
        let answer = self.stop(said);
        assert_eq!(answer["decision"], "block", "{answer}");
        answer["reason"].as_str().unwrap().to_owned()
    }
}
