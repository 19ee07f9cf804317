//! What differs from one assistant to the next: where its hooks are set, and how it is answered.

use std::fmt;

use serde_json::{Value, json};

use super::message;
use crate::common::error::Error;

/// The assistant ends a hook that takes longer. That is well after the hook has given up by itself.
const TIMEOUT_SECONDS: u64 = 180;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Assistant {
    /// Claude Code
    Claude,
    /// OpenAI's Codex
    Codex,
    /// Cursor
    Cursor,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The assistant may stop.
    Nothing,
    /// The assistant may stop, and its user should know this.
    TellUser(String),
    /// The assistant must go on, and is told this.
    SendBack(String),
}

impl Answer {
    pub fn could_not_check(error: &Error) -> Self {
        Self::TellUser(message::could_not_check(error))
    }
}

impl Assistant {
    /// What to print for `answer`. Codex refuses any key that it does not know.
    pub fn reply(self, answer: &Answer) -> Option<Value> {
        match (self, answer) {
            (Self::Cursor, Answer::SendBack(text)) => Some(json!({"followup_message": text})),
            (Self::Cursor, _) => Some(json!({})),
            (_, Answer::SendBack(text)) => Some(json!({"decision": "block", "reason": text})),
            (_, Answer::TellUser(text)) => Some(json!({"systemMessage": text})),
            (_, Answer::Nothing) => None,
        }
    }

    /// Whether [`Self::reply`] can carry a message for the user.
    pub fn can_tell_user(self) -> bool {
        self != Self::Cursor
    }

    /// The folder in a project, and the file in that.
    pub(super) fn settings_file(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => (".claude", "settings.json"),
            Self::Codex => (".codex", "hooks.json"),
            Self::Cursor => (".cursor", "hooks.json"),
        }
    }

    /// What a settings file holds when it sets nothing.
    pub(super) fn empty_settings(self) -> Value {
        match self {
            Self::Claude | Self::Codex => json!({}),
            Self::Cursor => json!({"version": 1}),
        }
    }

    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::Codex => &["SessionStart", "Stop"],
            // Its `stop` does not say what the assistant said.
            Self::Cursor => &["sessionStart", "afterAgentResponse", "stop"],
        }
    }

    /// What to add to the list of an event, so that it runs `command`.
    pub(super) fn settings_entry(self, command: &str) -> Value {
        match self {
            Self::Claude | Self::Codex => json!({
                "hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]
            }),
            Self::Cursor => json!({"command": command, "timeout": TIMEOUT_SECONDS}),
        }
    }
}

/// Its name on the command line.
impl fmt::Display for Assistant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
        })
    }
}
