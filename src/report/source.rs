//! Reads the source that a result speaks of. A pull request or a saved file chooses the paths, so none is trusted.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use serde::Serialize;

use crate::judge::evidence::function_of;
use crate::project::paths::repository_top;
use crate::python::encoding::Encoding;
use crate::python::source;

const MOST_BYTES: u64 = 4 << 20;
/// How far a test's decorators may reach.
const MOST_DECORATOR_LINES: usize = 2_000;

type Lines = Rc<[String]>;

pub struct Sources {
    top: PathBuf,
    files: RefCell<HashMap<String, Option<Rc<Source>>>>,
}

struct Source {
    lines: Lines,
    bytes: Vec<u8>,
    encoding: Encoding,
    /// The offset in `bytes` of each line.
    line_starts: Vec<usize>,
}

/// Both count from 1. Columns are in UTF-16 units, as viewers that are written in JavaScript count them.
#[derive(Clone, Copy, Serialize)]
pub struct Position {
    pub line: u32,
    pub column: usize,
}

/// `end` is just after it.
#[derive(Clone, Copy, Serialize)]
pub struct Region {
    pub start: Position,
    pub end: Position,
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
        Some(self.source(file)?.lines.clone())
    }

    pub fn region(&self, file: &str, bytes: &Range<usize>) -> Option<Region> {
        let source = self.source(file)?;
        Some(Region {
            start: source.position(bytes.start)?,
            end: source.position(bytes.end)?,
        })
    }

    /// It ends where its last line starts, if that line cannot be read.
    pub fn whole_lines(&self, file: &str, first: u32, last: u32) -> Region {
        let (first, last) = (first.max(1), last.max(first).max(1));
        let lines = self.lines(file).unwrap_or_default();
        let text = lines.get(last as usize - 1).map_or("", String::as_str);
        Region {
            start: Position::after("", first),
            end: Position::after(text, last),
        }
    }

    fn source(&self, file: &str) -> Option<Rc<Source>> {
        self.files
            .borrow_mut()
            .entry(file.to_owned())
            .or_insert_with(|| read(&self.top, file).map(Rc::new))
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

impl Source {
    fn position(&self, offset: usize) -> Option<Position> {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let before = self.bytes.get(self.line_starts[line - 1]..offset)?;
        let before = self.encoding.decode(before).ok()?;
        Some(Position::after(
            before.trim_start_matches('\u{FEFF}'),
            line as u32,
        ))
    }
}

impl Position {
    /// Just after `text`, with which `line` starts.
    fn after(text: &str, line: u32) -> Self {
        let column = text.encode_utf16().count() + 1;
        Self { line, column }
    }
}

fn defined(line: &str) -> Option<&str> {
    let signature = line
        .trim_start()
        .trim_start_matches("async ")
        .strip_prefix("def ")?;
    signature.split(['(', '[']).next().map(str::trim)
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

fn read(top: &Path, file: &str) -> Option<Source> {
    let mut bytes = Vec::new();
    open(top, file)?
        .take(MOST_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let starts_a_line = |&at: &usize| match bytes[..at] {
        [] | [.., b'\n'] => true,
        [.., b'\r'] => bytes.get(at) != Some(&b'\n'),
        _ => false,
    };
    Some(Source {
        lines: source::lines(&source::decode(&bytes).ok()?).into(),
        encoding: Encoding::of(&bytes).ok()?,
        line_starts: (0..=bytes.len()).filter(starts_a_line).collect(),
        bytes,
    })
}
