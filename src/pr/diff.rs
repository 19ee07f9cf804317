//! The change as a diff, for the page. It is kept in the result, so that a page needs no history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::change::Found;
use crate::project::listing::Listing;
use crate::project::paths::file_name;
use crate::python::source;
use crate::vcs::git::Blob;

const MOST_FILE_BYTES: usize = 512 << 10;
/// Of all the files that are compared, old and new together.
const MOST_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileDiff {
    pub file: String,
    pub status: FileStatus,
    pub hunks: Vec<Hunk>,
    /// Why it has no hunks, if its text may have changed.
    pub omitted: Option<Omitted>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    Added,
    Edited,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Omitted {
    Binary,
    Large,
    /// It may hold a secret.
    Private,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hunk {
    /// Where it starts in the base's file, and in today's.
    pub old_line: u32,
    pub line: u32,
    /// Each starts with `+`, `-` or a space.
    pub lines: Vec<String>,
}

/// Every changed file, with the Python first.
pub fn of(found: &Found) -> Vec<FileDiff> {
    let Found {
        change, listing, ..
    } = found;
    let mut files: Vec<_> = change.rest.iter().chain(&change.tests).collect();
    files.sort_by_key(|(path, _)| (!is_python(path), *path));
    let private = private_files(listing, files.iter().map(|(path, _)| path.as_str()));
    let mut room = MOST_BYTES;
    let mut diffs = Vec::new();
    for (path, old) in files {
        let hunks = if private.contains(path.as_str()) {
            Err(Omitted::Private)
        } else {
            compare(old.as_deref(), listing.blob(path).as_ref(), &mut room)
        };
        diffs.push(FileDiff {
            file: path.clone(),
            status: match old {
                None => FileStatus::Added,
                Some(_) if listing.files.contains(path) => FileStatus::Edited,
                Some(_) => FileStatus::Deleted,
            },
            omitted: hunks.as_ref().err().copied(),
            hunks: hunks.unwrap_or_default(),
        });
    }
    diffs
}

pub fn is_python(path: &str) -> bool {
    path.ends_with(".py") || path.ends_with(".pyi")
}

/// Reports get published. A CI job may leave credentials in the checkout, even in a tracked file such as
/// `.npmrc`, and a filter such as git-crypt's decrypts what the repository keeps secret.
fn private_files<'a>(listing: &Listing, paths: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let paths: Vec<_> = paths.collect();
    // On a person's machine, an edit that is not yet committed is most likely the change itself.
    let is_in_ci = std::env::var_os("CI").is_some_and(|it| !it.is_empty());
    let strays = if is_in_ci {
        &listing.uncommitted
    } else {
        &listing.untracked
    };
    let mut private = BTreeSet::new();
    for some in paths.chunks(200) {
        let unfiltered = without_a_filter(listing, some);
        private.extend(some.iter().copied().filter(|&path| {
            let is_stray = strays.contains(path) && !is_python(path);
            is_stray || file_name(path).starts_with(".env") || !unfiltered.contains(path)
        }));
    }
    private
}

/// None, if git cannot say.
fn without_a_filter(listing: &Listing, paths: &[&str]) -> BTreeSet<String> {
    let question = [&["check-attr", "-z", "filter", "--"], paths].concat();
    let repository = listing.repository.as_ref();
    let answer = repository.and_then(|it| it.list(&question).ok());
    // It is a path, the attribute's name and its value, for each path.
    let answer = answer.unwrap_or_default();
    let rows = answer.as_chunks::<3>().0.iter();
    rows.filter(|[_, _, value]| value == "unspecified" || value == "unset")
        .map(|[path, ..]| path.clone())
        .collect()
}

/// Takes the size of the files from `room`.
fn compare(old: Option<&Blob>, new: Option<&Blob>, room: &mut usize) -> Result<Vec<Hunk>, Omitted> {
    let (old, new) = (text(old)?, text(new)?);
    let size = old.len() + new.len();
    *room = room.checked_sub(size).ok_or(Omitted::Large)?;
    Ok(hunks(&source::lines(&old), &source::lines(&new)))
}

/// A file that is absent is empty, and a link is its target's name.
fn text(blob: Option<&Blob>) -> Result<String, Omitted> {
    let bytes = blob.map_or(&[][..], |blob| &blob.bytes);
    if bytes.contains(&0) {
        Err(Omitted::Binary)
    } else if bytes.len() > MOST_FILE_BYTES {
        Err(Omitted::Large)
    } else {
        source::decode(bytes).map_err(|_| Omitted::Binary)
    }
}

pub fn hunks(old: &[String], new: &[String]) -> Vec<Hunk> {
    let text = |lines: &[String]| String::from_iter(lines.iter().flat_map(|it| [it, "\n"]));
    let (old, new) = (text(old), text(new));
    let patch = diffy::create_patch(&old, &new);
    patch.hunks().iter().map(hunk).collect()
}

fn hunk(hunk: &diffy::Hunk<'_, str>) -> Hunk {
    let line = |line: &diffy::Line<'_, str>| {
        let (sign, text) = match line {
            diffy::Line::Context(text) => (' ', text),
            diffy::Line::Delete(text) => ('-', text),
            diffy::Line::Insert(text) => ('+', text),
        };
        format!("{sign}{}", text.trim_end_matches('\n'))
    };
    // The range of an empty file starts at 0.
    Hunk {
        old_line: hunk.old_range().start().max(1) as u32,
        line: hunk.new_range().start().max(1) as u32,
        lines: hunk.lines().iter().map(line).collect(),
    }
}
