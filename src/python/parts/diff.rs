//! Compares the versions of each file.

use std::collections::BTreeSet;

use ruff_text_size::TextRange;

use super::ChangedFile;
use super::block::Differ;
use super::hunk::{Change, Hunk, Side, Version};
use super::role::Role;
use super::scope::{Owner, Scope, module_name};
use super::tree::{self, Tree};
use super::undo::{Edit, with_line_end};

pub fn compare(files: &[ChangedFile<'_>]) -> Change {
    let mut change = Change::default();
    for (index, file) in files.iter().enumerate() {
        compare_file(index, file, &mut change);
    }
    change
}

fn compare_file(index: usize, file: &ChangedFile<'_>, change: &mut Change) {
    let read = |text: Option<&str>| tree::read(file.path, &with_line_end(text.unwrap_or_default()));
    let last_line = file.new.map_or(0, |text| text.lines().count()).max(1) as u32;
    let mut whole = Hunk {
        file: index,
        scope: Scope::of_module(file.path, &[]),
        role: Role::Behaviour,
        old: file_side(file.path, file.old),
        new: file_side(file.path, file.new),
        lines: 1..=last_line,
        reached_at: BTreeSet::new(),
        edits: vec![Edit::RestoreFile(file.old.map(Into::into))],
    };
    let (Ok(old), Ok(new)) = (read(file.old), read(file.new)) else {
        if file.old != file.new {
            whole.reached_at.extend(1..=last_line);
            change.hunks.push(whole);
        }
        return;
    };
    if file.new.is_none() {
        let symbols = whole.old.symbols;
        whole.old = Side::of_statements(&old.body.iter().collect::<Vec<_>>());
        whole.old.line = Some(1);
        whole.old.symbols.extend(&symbols);
        whole.role = old
            .body
            .iter()
            .map(|it| it.role)
            .max()
            .unwrap_or(Role::Inert);
        change.hunks.push(whole);
        return;
    }
    let first = change.hunks.len();
    Differ {
        change,
        file: index,
        last_line,
    }
    .module(&old, &new);
    for hunk in &mut change.hunks[first..] {
        withdraw_exports(hunk, &new);
        if file.old.is_none() && hunk.role != Role::Inert {
            // The file can go only when everything in it has.
            hunk.new
                .symbols
                .annotated
                .extend(whole.new.symbols.bound.iter().cloned());
        }
    }
    if file.old.is_none() {
        change.hunks.push(Hunk {
            role: Role::Inert,
            ..whole
        });
    }
}

/// A file as the thing that an import needs.
fn file_side(path: &str, text: Option<&str>) -> Side {
    let mut side = Side::default();
    if text.is_some() {
        side.line = Some(1);
        side.symbols
            .bound
            .insert(Owner::Project.symbol(module_name(path)));
    }
    side
}

/// `from module import *` fails if `__all__` lists a name that is gone, so undoing a definition unlists it.
fn withdraw_exports(hunk: &mut Hunk, new: &Tree) {
    let is_introduced = |name: &str| {
        hunk.introduced(Version::New)
            .any(|it| it.owner == new.scope.owner && &*it.name == name)
    };
    let listed = new.exports.iter().filter(|it| is_introduced(&it.name));
    let unlist = |range: TextRange, name: &str| Edit::Unlist {
        range,
        name: name.to_owned(),
    };
    let edits: Vec<_> = listed.map(|it| unlist(it.range, &it.name)).collect();
    hunk.edits.extend(edits);
}
