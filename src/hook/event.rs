//! Reads what an assistant sends. One reader serves them all, because Cursor also runs the hooks that are
//! set for Claude Code.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::common::error::{Context, Error, Result};
use crate::common::input::read_bounded;
use crate::project::paths::{file_name, parent, repository_top};

const MOST_BYTES: u64 = 8 << 20;
/// Of an event that is too large, this much more is read and dropped, so that its sender meets no closed pipe.
const MOST_DROPPED_BYTES: u64 = 1 << 30;

#[derive(Debug, PartialEq)]
pub struct Event {
    pub(super) moment: Moment,
    pub(super) conversation: String,
    workspace: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Moment {
    /// A conversation begins, or is resumed.
    Start,
    /// The assistant has said this.
    Reply(String),
    /// It is about to stop. Cursor has given its last words in a `Reply`, and the others give them here.
    Stop(Option<String>),
    Other,
}

#[derive(Deserialize)]
struct Fields {
    hook_event_name: String,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    /// Why a session starts.
    source: Option<String>,
    last_assistant_message: Option<String>,
    // The rest are Cursor's.
    conversation_id: Option<String>,
    workspace_roots: Option<Vec<PathBuf>>,
    status: Option<String>,
    text: Option<String>,
}

impl Event {
    pub fn read(mut input: impl Read) -> Result<Self> {
        let bytes = read_bounded(Ok(&mut input), "the event", MOST_BYTES, "8 MiB");
        if bytes.is_err() {
            let _ = io::copy(&mut input.take(MOST_DROPPED_BYTES), &mut io::sink());
        }
        Self::parse(&String::from_utf8_lossy(&bytes?))
    }

    fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{FEFF}').trim();
        if text.is_empty() {
            return Err(Error::Refused(
                "the event is empty. An assistant runs this command, and sends a JSON object on standard input".into(),
            ));
        }
        let object: Map<String, Value> =
            serde_json::from_str(text).or_refuse("the event is not a JSON object")?;
        let fields: Fields = serde_path_to_error::deserialize(Value::Object(object))
            .or_refuse("the event is malformed")?;
        let conversation = fields.conversation_id.clone().or(fields.session_id.clone());
        let Some(conversation) = conversation else {
            return Err(Error::Refused(
                "the event has no `session_id` or `conversation_id`".into(),
            ));
        };
        let roots = fields.workspace_roots.clone().filter(|it| !it.is_empty());
        let cwd = fields.cwd.clone().unwrap_or_else(|| ".".into());
        Ok(Self {
            conversation,
            workspace: roots.unwrap_or_else(|| vec![cwd]),
            moment: fields.moment(),
        })
    }

    /// The folders that there is something to do in.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        if self.moment == Moment::Other {
            return Vec::new();
        }
        match (&self.workspace[..], std::env::var_os("CLAUDE_PROJECT_DIR")) {
            ([current], Some(project)) => folders_of_claude(current, project.into()),
            _ => self.workspace.clone(),
        }
    }
}

/// Claude Code's `current` folder follows its `cd` commands, which may have led out of the project, or into
/// another repository such as a submodule. A worktree takes the project's place, since others may be at work there.
fn folders_of_claude(current: &Path, project: PathBuf) -> Vec<PathBuf> {
    let top = |folder: &Path| Some(repository_top(&folder.canonicalize().ok()?)?.to_owned());
    match top(current) {
        None => vec![project],
        Some(here) if Some(&here) == top(&project).as_ref() || is_a_worktree(&here) => {
            vec![current.to_owned()]
        }
        Some(_) => vec![project, current.to_owned()],
    }
}

/// Its `.git` is a file that names a folder such as `.git/worktrees/fix`.
fn is_a_worktree(top: &Path) -> bool {
    let git = top.join(".git");
    let link = git
        .is_file()
        .then(|| fs::read_to_string(git).ok())
        .flatten();
    link.is_some_and(|it| file_name(parent(it.trim_end())) == "worktrees")
}

impl Fields {
    fn moment(self) -> Moment {
        let was_cut_short = self.status.is_some_and(|status| status != "completed");
        // Compacting comes in the middle of the work, when it is too late to note its start.
        let is_compacting = self.source.is_some_and(|source| source == "compact");
        match self.hook_event_name.as_str() {
            "SessionStart" | "sessionStart" if !is_compacting => Moment::Start,
            "afterAgentResponse" => Moment::Reply(self.text.unwrap_or_default()),
            "Stop" | "stop" if !was_cut_short => Moment::Stop(self.last_assistant_message),
            _ => Moment::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moment(fields: &str) -> Moment {
        let text = format!(r#"{{"session_id": "a", "hook_event_name": {fields}}}"#);
        Event::parse(&text).unwrap().moment
    }

    #[test]
    fn a_turn_that_was_cut_short_is_not_checked() {
        let silent_stop = r#""Stop", "last_assistant_message": null"#;
        assert_eq!(moment(silent_stop), Moment::Stop(None));
        assert_eq!(moment(r#""stop", "status": "aborted""#), Moment::Other);
        assert_eq!(moment(r#""SubagentStop""#), Moment::Other);
    }

    #[test]
    fn compacting_is_no_start() {
        let start = |source| moment(&format!(r#""SessionStart", "source": "{source}""#));
        assert_eq!(start("resume"), Moment::Start);
        assert_eq!(start("compact"), Moment::Other);
    }
}
