//! Adds the hook to an assistant's settings in a project, and takes it out again.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::assistant::Assistant;
use crate::common::error::{Context, Error, Result};
use crate::common::programs;
use crate::vcs::git::Repository;

const BYTE_ORDER_MARK: char = '\u{FEFF}';

#[derive(Serialize)]
pub struct Outcome {
    pub file: PathBuf,
    /// False if it was as wanted already.
    pub changed: bool,
}

/// `options` go at the end of the command that the assistant will run.
pub fn install(assistant: Assistant, start: &Path, options: &[String]) -> Result<Outcome> {
    let file = SettingsFile::read(assistant, start)?;
    let words = [program()?, "hook".into(), assistant.to_string()];
    let command = shlex::try_join(words.iter().chain(options).map(String::as_str))
        .or_refuse("cannot write the command")?;
    let mut settings = file.settings.clone();
    let hooks = settings
        .as_object_mut()
        .map(|it| it.entry("hooks").or_insert(json!({})));
    let hooks = hooks.and_then(Value::as_object_mut);
    let hooks = hooks.ok_or_else(|| file.refusal("`hooks` is not an object"))?;
    for event in assistant.events() {
        let list = hooks.entry(*event).or_insert(json!([])).as_array_mut();
        let list = list.ok_or_else(|| file.refusal(&format!("`hooks.{event}` is not a list")))?;
        if !list.iter().any(|entry| holds_ours(entry, assistant)) {
            list.push(assistant.settings_entry(&command));
        } else if !options.is_empty() && !list.iter().any(|it| holds(it, &command)) {
            return Err(Error::Refused(format!(
                "{} has the hook already, with other options. Run `claimcheck hook uninstall {assistant}` first",
                file.path.display()
            )));
        }
    }
    file.replace_with(&settings)
}

pub fn uninstall(assistant: Assistant, start: &Path) -> Result<Outcome> {
    let file = SettingsFile::read(assistant, start)?;
    let mut settings = file.settings.clone();
    if let Some(top) = settings.as_object_mut()
        && let Some(Value::Object(events)) = top.get_mut("hooks")
        && !events.is_empty()
    {
        events.retain(|_, list| !is_emptied(list, assistant));
        if events.is_empty() {
            top.shift_remove("hooks");
        }
    }
    file.replace_with(&settings)
}

/// Takes our entries out of `list`, and out of the groups in it. True if it held nothing else.
fn is_emptied(list: &mut Value, assistant: Assistant) -> bool {
    let Some(entries) = list.as_array_mut().filter(|it| !it.is_empty()) else {
        return false;
    };
    entries.retain_mut(|entry| match entry.get_mut("hooks") {
        Some(group) => !is_emptied(group, assistant),
        None => !holds_ours(entry, assistant),
    });
    entries.is_empty()
}

fn holds(entry: &Value, command: &str) -> bool {
    let mut group = entry["hooks"].as_array().into_iter().flatten();
    entry["command"] == command || group.any(|entry| holds(entry, command))
}

/// The user may have added options to the command, or a program such as `uv run` before it.
fn holds_ours(entry: &Value, assistant: Assistant) -> bool {
    if let Some(group) = entry["hooks"].as_array() {
        return group.iter().any(|entry| holds_ours(entry, assistant));
    }
    let words = entry["command"].as_str().and_then(shlex::split);
    let words = words.unwrap_or_default();
    let is_us = |word: &String| {
        Path::new(word).ends_with("claimcheck") || program().is_ok_and(|it| it == *word)
    };
    let asks_for_the_hook = |pair: &[String]| pair[0] == "hook" && pair[1] == assistant.to_string();
    words.iter().any(is_us) && words.windows(2).any(asks_for_the_hook)
}

/// The bare name if that finds this binary, since the settings may be shared with other machines.
fn program() -> Result<String> {
    let this = std::env::current_exe().or_fail("cannot find claimcheck itself")?;
    let path = programs::search_path();
    let found =
        std::env::split_paths(&path).find_map(|it| it.join("claimcheck").canonicalize().ok());
    Ok(match found {
        Some(found) if found == this => "claimcheck".into(),
        _ => this.to_string_lossy().into_owned(),
    })
}

struct SettingsFile {
    assistant: Assistant,
    path: PathBuf,
    /// Empty if there is no file.
    text: String,
    settings: Value,
}

impl SettingsFile {
    /// That of the nearest folder with settings for `assistant`, else that at the top of the repository.
    fn read(assistant: Assistant, start: &Path) -> Result<Self> {
        let top = Repository::around(start)?.top;
        let (folder, name) = assistant.settings_file();
        let mut in_repository = start.ancestors().take_while(|it| it.starts_with(&top));
        let project = in_repository.find(|it| it.join(folder).is_dir());
        let path = project.unwrap_or(&top).join(folder).join(name);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.or_refuse(format!("cannot read {}", path.display()))?,
        };
        let mut file = Self {
            assistant,
            path,
            text,
            settings: assistant.empty_settings(),
        };
        let json = file.text.trim_start_matches(BYTE_ORDER_MARK);
        if !json.trim().is_empty() {
            let parsed = serde_json::from_str(json).map(Value::Object);
            file.settings = parsed.map_err(|error| file.refusal(&error.to_string()))?;
        }
        Ok(file)
    }

    fn refusal(&self, why: &str) -> Error {
        Error::Refused(format!(
            "cannot understand {}, so it is left as it is: {why}",
            self.path.display()
        ))
    }

    fn replace_with(self, settings: &Value) -> Result<Outcome> {
        let changed = *settings != self.settings;
        if changed {
            let is_needless =
                *settings == self.assistant.empty_settings() && !self.path.is_symlink();
            let done = if is_needless {
                self.remove()
            } else {
                self.write(settings)
            };
            done.or_fail(format!("cannot write {}", self.path.display()))?;
        }
        Ok(Outcome {
            file: self.path,
            changed,
        })
    }

    fn remove(&self) -> std::io::Result<()> {
        fs::remove_file(&self.path)?;
        // This fails, as it should, if the folder holds anything else.
        let _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }

    /// In one step, with the file's own indentation, line ends and mode. If it is a link, that stays one.
    fn write(&self, settings: &Value) -> std::io::Result<()> {
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        let layout = PrettyFormatter::with_indent(self.indentation().as_bytes());
        let mut json = Vec::new();
        settings.serialize(&mut Serializer::with_formatter(&mut json, layout))?;
        if self.text.starts_with(BYTE_ORDER_MARK) {
            write!(draft, "{BYTE_ORDER_MARK}")?;
        }
        let line_end = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        for line in String::from_utf8_lossy(&json).lines() {
            write!(draft, "{line}{line_end}")?;
        }
        let mode = path.metadata().map(|about| about.permissions());
        fs::set_permissions(&draft, mode.unwrap_or(fs::Permissions::from_mode(0o644)))?;
        draft.persist(&path)?;
        Ok(())
    }

    fn indentation(&self) -> &str {
        let second_line = self.text.lines().nth(1).unwrap_or_default();
        match &second_line[..second_line.len() - second_line.trim_start().len()] {
            "" => "  ",
            found => found,
        }
    }
}
