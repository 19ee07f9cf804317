//! Reads the source that a result speaks of. A pull request or a saved file chooses the paths, so none is trusted.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use crate::judge::evidence::function_of;
use crate::python::source::decode;

const MOST_BYTES: u64 = 4 << 20;
/// How far a test's decorators may reach.
const MOST_DECORATOR_LINES: usize = 2_000;

type Lines = Rc<[String]>;

pub struct Sources {
    top: PathBuf,
    files: RefCell<HashMap<String, Option<Lines>>>,
}

impl Sources {
    pub fn beneath(top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            files: RefCell::default(),
        }
    }

    /// The nearest folder that has one of `files`, from `start` up to the top of its repository.
    pub fn around(start: &Path, files: &[&str]) -> Self {
        let repository = repository_top(start).unwrap_or(start);
        let mut folders = start
            .ancestors()
            .take_while(|folder| folder.starts_with(repository));
        Self::beneath(
            folders
                .find(|folder| files.iter().any(|file| open(folder, file).is_some()))
                .unwrap_or(start),
        )
    }

    /// The path of `file` from the top of the repository.
    pub fn in_repository(&self, file: &str) -> String {
        let folder = repository_top(&self.top).and_then(|top| self.top.strip_prefix(top).ok());
        folder
            .unwrap_or(Path::new(""))
            .join(file)
            .display()
            .to_string()
    }

    pub fn lines(&self, file: &str) -> Option<Lines> {
        self.files
            .borrow_mut()
            .entry(file.to_owned())
            .or_insert_with(|| read(&self.top, file))
            .clone()
    }

    /// `None` for a blank line too.
    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        let lines = self.lines(file)?;
        let text = lines.get((line as usize).checked_sub(1)?)?.trim();
        (!text.is_empty()).then(|| text.to_owned())
    }

    /// The number and text of the `def` of the test that starts at `line`, if it is still there.
    pub fn definition(&self, file: &str, line: u32, id: &str) -> Option<(u32, String)> {
        let name = function_of(id).rsplit("::").next()?;
        let lines = self.lines(file)?;
        let rest = lines.get((line as usize).checked_sub(1)?..)?;
        let reach = if rest.first()?.trim_start().starts_with('@') {
            MOST_DECORATOR_LINES
        } else {
            1
        };
        let (number, text) = (line..)
            .zip(rest)
            .take(reach)
            .find(|(_, text)| defined(text).is_some())?;
        (defined(text) == Some(name)).then(|| (number, text.trim().to_owned()))
    }
}

fn defined(line: &str) -> Option<&str> {
    let signature = line
        .trim_start()
        .trim_start_matches("async ")
        .strip_prefix("def ")?;
    signature.split(['(', '[']).next().map(str::trim)
}

fn repository_top(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|folder| folder.join(".git").exists())
}

/// Only Python files: `.env` and `.git/config` are beneath the top too.
fn open(top: &Path, file: &str) -> Option<File> {
    let path = Path::new(file);
    let is_python = path
        .extension()
        .is_some_and(|extension| extension == "py" || extension == "pyi");
    if !is_python
        || !path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    {
        return None;
    }
    let how = OpenHow::new()
        .flags(OFlag::O_RDONLY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)
        .resolve(ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS);
    let file = File::from(openat2(File::open(top).ok()?, path, how).ok()?);
    file.metadata()
        .is_ok_and(|about| about.is_file() && about.len() <= MOST_BYTES)
        .then_some(file)
}

fn read(top: &Path, file: &str) -> Option<Lines> {
    let mut bytes = Vec::new();
    open(top, file)?
        .take(MOST_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(
        decode(&bytes)
            .ok()?
            .replace("\r\n", "\n")
            .split_terminator(['\n', '\r'])
            .map(String::from)
            .collect(),
    )
}
