//! Compares two versions of a block, statement by statement.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;

use ruff_text_size::{TextRange, TextSize};

use super::hunk::{Change, Hunk, Side, Version};
use super::pairing::{self, Match};
use super::role::Role;
use super::scope::Scope;
use super::statement::{Clause, Kind, Statement};
use super::tree::Tree;
use super::undo::Edit;

pub struct Differ<'a> {
    pub change: &'a mut Change,
    pub file: usize,
    /// Of the new text.
    pub last_line: u32,
}

/// Two versions of a block.
struct Blocks<'a> {
    old: &'a [Statement],
    new: &'a [Statement],
    scope: &'a Rc<Scope>,
    /// The new header above it. A module has none.
    header: Option<&'a Clause>,
    /// Some statement stays whichever hunks are undone, so the block never needs a `pass`.
    is_never_empty: bool,
    /// The fingerprints of the imports and inert statements that both versions have.
    shared: HashSet<u64>,
}

impl Differ<'_> {
    pub fn module(&mut self, old: &Tree, new: &Tree) {
        self.block(&old.body, &new.body, &new.scope, None);
    }

    pub fn block(
        &mut self,
        old: &[Statement],
        new: &[Statement],
        scope: &Rc<Scope>,
        header: Option<&Clause>,
    ) {
        let mut matches = pairing::matches(old, new);
        let shared = &unordered(old) & &unordered(new);
        let is_all_different = header.is_some() && matches.is_empty() && shared.is_empty();
        if is_all_different
            && [old, new]
                .iter()
                .all(|it| it.iter().any(Statement::is_ordered))
        {
            matches.push(Match {
                old: 0..old.len(),
                new: 0..new.len(),
                is_wrapping: false,
            });
        }
        let is_never_empty = header.is_none() || !matches.is_empty() || !shared.is_empty();
        let blocks = Blocks {
            old,
            new,
            scope,
            header,
            is_never_empty,
            shared,
        };
        let (mut old_done, mut new_done) = (0, 0);
        for it in matches {
            self.unmatched(&blocks, old_done..it.old.start, new_done..it.new.start);
            (old_done, new_done) = (it.old.end, it.new.end);
            self.matched(&blocks, it);
        }
        self.unmatched(&blocks, old_done..old.len(), new_done..new.len());
    }

    fn matched(&mut self, blocks: &Blocks<'_>, found: Match) {
        let (old, new) = (&blocks.old[found.old], &blocks.new[found.new]);
        if let ([old], [new]) = (old, new)
            && !found.is_wrapping
            && self.compare_clauses(old, new, blocks.scope)
        {
            return;
        }
        let (old, new): (Vec<_>, Vec<_>) = (old.iter().collect(), new.iter().collect());
        let span = new[0].span().cover(new[new.len() - 1].span());
        let edit = Edit::replace(span, render(&old, blocks.indent()));
        self.replace(&old, &new, blocks.scope, edit);
    }

    /// Records that `new`, which is not empty, stands in place of `old`.
    pub fn replace(
        &mut self,
        old: &[&Statement],
        new: &[&Statement],
        scope: &Rc<Scope>,
        edit: Edit,
    ) {
        let roles = old.iter().chain(new).map(|it| it.role);
        self.change.hunks.push(Hunk {
            file: self.file,
            scope: scope.clone(),
            role: roles.max().unwrap_or(Role::Inert),
            old: Side::of_statements(old),
            new: Side::of_statements(new),
            lines: *new[0].lines().start()..=*new[new.len() - 1].lines().end(),
            reached_at: new.iter().flat_map(|it| it.entry_lines()).collect(),
            edits: vec![edit],
        });
    }

    fn unmatched(&mut self, blocks: &Blocks<'_>, old: Range<usize>, new: Range<usize>) {
        for statement in &blocks.old[old] {
            if blocks.is_shared(statement) {
                self.change.keep_whole(Version::Old, statement);
            } else if statement.kind != Kind::Preamble {
                // Imports go back above the other statements here, which may need them.
                let before = if statement.is_import() {
                    new.start
                } else {
                    new.end
                };
                self.removed(blocks, statement, before);
            }
        }
        for statement in &blocks.new[new] {
            if blocks.is_shared(statement) {
                self.change.keep_whole(Version::New, statement);
            } else {
                self.added(blocks, statement);
            }
        }
    }

    fn added(&mut self, blocks: &Blocks<'_>, statement: &Statement) {
        let filler = match blocks.is_never_empty {
            true => String::new(),
            false => format!("{}pass\n", blocks.indent()),
        };
        let range = statement.span();
        let edit = match &statement.kind {
            Kind::Import(name) => Edit::DropImport {
                range,
                name: name.clone(),
                filler,
            },
            _ => Edit::replace(range, filler),
        };
        self.replace(&[], &[statement], blocks.scope, edit);
    }

    /// `before` is the position in the new block at which the statement would go back.
    fn removed(&mut self, blocks: &Blocks<'_>, statement: &Statement, before: usize) {
        let preamble = blocks
            .new
            .iter()
            .take_while(|it| it.kind == Kind::Preamble)
            .count();
        let (earlier, later) = blocks.new.split_at(before.max(preamble));
        let (offset, line) = match (earlier.last(), later.first()) {
            (_, Some(next)) => (next.span().start(), *next.lines().start()),
            (Some(last), None) => (last.span().end(), self.line_after(last.last())),
            (None, None) => (TextSize::default(), 1),
        };
        let neighbour = later
            .iter()
            .chain(earlier.iter().rev())
            .find(|it| it.is_traced());
        let neighbour = neighbour.map(Statement::first).or(blocks.header);
        let lines = neighbour.into_iter().flat_map(|it| it.header_lines.clone());
        self.change.hunks.push(Hunk {
            file: self.file,
            scope: blocks.scope.clone(),
            role: statement.role,
            old: Side::of_statements(&[statement]),
            new: Side::default(),
            lines: line..=line,
            reached_at: lines.collect::<BTreeSet<_>>(),
            edits: vec![Edit::replace(
                TextRange::empty(offset),
                statement.render(blocks.indent()),
            )],
        });
    }

    pub fn line_after(&self, clause: &Clause) -> u32 {
        self.last_line.min(clause.last_line + 1)
    }
}

impl Blocks<'_> {
    fn indent(&self) -> &str {
        self.new.first().map_or("", |it| &it.first().indent)
    }

    fn is_shared(&self, statement: &Statement) -> bool {
        !statement.is_ordered() && self.shared.contains(&statement.fingerprint)
    }
}

fn unordered(block: &[Statement]) -> HashSet<u64> {
    block
        .iter()
        .filter(|it| !it.is_ordered())
        .map(|it| it.fingerprint)
        .collect()
}

pub fn render(statements: &[&Statement], indent: &str) -> String {
    statements.iter().map(|it| it.render(indent)).collect()
}
