//! Splits a change into parts: the smallest groups of changed statements that can be undone on their own.
//!
//! Each version of a file becomes a [`tree`]. [`diff`] compares two trees and gives hunks, which are single
//! changed statements or headers. [`links`] finds the hunks that need each other, [`cluster`] and [`group`]
//! join them, and [`describe`] says where each group is and what it does.

mod align;
mod block;
mod clauses;
mod cluster;
mod describe;
mod diff;
mod fingerprint;
mod group;
mod header;
mod hunk;
mod links;
mod mentions;
mod pairing;
mod role;
mod scope;
mod signature;
mod statement;
mod tree;
mod undo;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Problem;
use super::gist::Caution;

/// A Python file before and after the change.
#[derive(Debug, Clone, Copy)]
pub struct ChangedFile<'a> {
    pub path: &'a str,
    /// `None` if the change creates the file.
    pub old: Option<&'a str>,
    /// `None` if the change deletes the file.
    pub new: Option<&'a str>,
}

/// Some lines of the new text. A removal is placed at the line that now follows it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub end_line: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Adds,
    Removes,
    Rewrites,
}

/// A function or class, by a name such as `Cart.total`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    pub file: String,
    pub name: String,
}

/// What a part does while one of its files is imported.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportEffect {
    pub file: String,
    /// The names that it binds or used to bind, without their class. A bare call binds none.
    pub names: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct Part {
    /// Its own statements come first, then the helpers and imports that go with them.
    pub places: Vec<Place>,
    pub action: Action,
    /// No old code refers to it or is replaced by it, so undoing it would only give a missing name.
    pub is_wholly_new: bool,
    /// The innermost function or class of each place, and those that the part adds or removes.
    pub entities: BTreeSet<Entity>,
    /// A test that runs any of these lines reaches the part.
    pub reached_at: Vec<Place>,
    /// If there are any, a test can depend on the part without running one of its lines.
    pub on_import: Vec<ImportEffect>,
    undo: undo::Plan,
}

/// A file with one part undone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UndoneFile {
    pub path: String,
    /// `None` if the file is to be deleted.
    pub text: Option<String>,
}

impl Part {
    /// Builds each file that differs when only this part is undone.
    ///
    /// It fails rather than give a text that does not parse, as when the old file did not.
    pub fn undo(&self) -> Result<Vec<UndoneFile>, Problem> {
        self.undo.apply()
    }

    /// Whether it changes nothing but style, wording, logging or imports.
    pub fn is_cosmetic(&self, caution: Caution) -> bool {
        self.undo.keeps_the_gist(caution)
    }
}

/// The parts of a change, in the order of `files` and then of lines.
///
/// Unchanged files may be passed too. They give no parts, but show what old code refers to: a version
/// number that one of their functions reads, say, or a method that a new one overrides.
pub fn split(files: &[ChangedFile<'_>]) -> Vec<Part> {
    let change = diff::compare(files);
    let groups = group::of(&change);
    let sources: Vec<_> = files.iter().map(undo::Source::of).map(Arc::new).collect();
    groups
        .iter()
        .map(|group| describe::part(&change, group, &sources))
        .collect()
}

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
