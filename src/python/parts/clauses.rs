//! Compares two versions of one statement, clause by clause.

use std::ops::Range;
use std::rc::Rc;

use ruff_text_size::TextRange;

use super::align::{self, Pair};
use super::block::{Differ, render};
use super::fingerprint::body_fingerprint;
use super::hunk::{Hunk, Side, Version};
use super::mentions::words;
use super::role::Role;
use super::scope::Scope;
use super::statement::{Clause, Kind, Statement, entry_lines};
use super::undo::Edit;

/// Two versions of a statement, and the scope that it is in.
#[derive(Clone, Copy)]
struct Versions<'a> {
    old: &'a Statement,
    new: &'a Statement,
    scope: &'a Rc<Scope>,
}

impl Differ<'_> {
    /// Gives false, and records nothing, if the statements can only be exchanged whole.
    pub fn compare_clauses(&mut self, old: &Statement, new: &Statement, scope: &Rc<Scope>) -> bool {
        let Some(pairs) = pair_clauses(old, new) else {
            return false;
        };
        let versions = Versions { old, new, scope };
        let mut done = Pair { old: 0, new: 0 };
        for pair in pairs {
            self.unpaired(versions, done.old..pair.old, done.new..pair.new);
            let (old, new) = (&old.clauses[pair.old], &new.clauses[pair.new]);
            self.headers(versions, old, new);
            self.bodies(old, new);
            done = Pair {
                old: pair.old + 1,
                new: pair.new + 1,
            };
        }
        self.unpaired(
            versions,
            done.old..old.clauses.len(),
            done.new..new.clauses.len(),
        );
        true
    }

    fn headers(&mut self, versions: Versions<'_>, old: &Clause, new: &Clause) {
        let is_same = old.fingerprint == new.fingerprint;
        if is_same {
            self.change.keep(Version::Old, old);
            self.change.keep(Version::New, new);
            if old.symbols.annotated == new.symbols.annotated {
                return;
            }
        }
        let mut hunk = Hunk {
            file: self.file,
            scope: versions.scope.clone(),
            role: versions.old.role.max(versions.new.role),
            old: Side::of_header(versions.old, old),
            new: Side::of_header(versions.new, new),
            lines: new.header_lines.clone(),
            reached_at: match versions.new.is_function_or_class() {
                true => versions.new.entry_lines(),
                false => new.header_lines.clone().collect(),
            },
            edits: vec![Edit::replace(new.header, old.render_header(&new.indent))],
        };
        if is_same {
            // Only annotations differ. They are put back if a class that they name is undone.
            hunk.role = Role::Inert;
            for side in [&mut hunk.old, &mut hunk.new] {
                side.symbols.bound.clear();
                side.symbols.used.clear();
                side.symbols.calls.clear();
            }
        }
        self.change.hunks.push(hunk);
    }

    fn bodies(&mut self, old: &Clause, new: &Clause) {
        if !new.is_inline() {
            self.block(&old.body, &new.body, &new.scope, Some(new));
        } else if body_fingerprint(old) == body_fingerprint(new) {
            old.body
                .iter()
                .for_each(|it| self.change.keep_whole(Version::Old, it));
            new.body
                .iter()
                .for_each(|it| self.change.keep_whole(Version::New, it));
        } else {
            let before: Vec<_> = old.body.iter().collect();
            let after: Vec<_> = new.body.iter().collect();
            let text = format!("\n{}", render(&before, &format!("{}    ", new.indent)));
            let edit = Edit::replace(TextRange::new(new.header.end(), new.span.end()), text);
            self.replace(&before, &after, &new.scope, edit);
        }
    }

    /// Records clauses that were added, removed or exchanged, such as a new `elif`.
    fn unpaired(&mut self, versions: Versions<'_>, old: Range<usize>, new: Range<usize>) {
        if old.is_empty() && new.is_empty() {
            return;
        }
        let previous = &versions.new.clauses[new.start - 1];
        let following = versions.new.clauses.get(new.end);
        let (old, new) = (&versions.old.clauses[old], &versions.new.clauses[new]);
        let (range, lines) = match (new.first(), new.last()) {
            (Some(first), Some(last)) => (
                first.span.cover(last.span),
                *first.header_lines.start()..=last.last_line,
            ),
            _ => {
                let line =
                    following.map_or(self.line_after(previous), |it| *it.header_lines.start());
                (TextRange::empty(previous.span.end()), line..=line)
            }
        };
        let entered = |it: &Clause| it.header_lines.clone().chain(entry_lines(&it.body));
        let indent = &versions.new.last().indent;
        self.change.hunks.push(Hunk {
            file: self.file,
            scope: versions.scope.clone(),
            role: Role::Behaviour,
            old: Side::of_clauses(old),
            new: Side::of_clauses(new),
            lines,
            reached_at: match old {
                [] => new.iter().flat_map(entered).collect(),
                _ => versions.new.entry_lines(),
            },
            edits: vec![Edit::replace(
                range,
                old.iter().map(|it| it.render(indent)).collect(),
            )],
        });
    }
}

/// The clauses that correspond, starting with the first of each. `None` if undoing some of the
/// differences alone could give nonsense.
fn pair_clauses(old: &Statement, new: &Statement) -> Option<Vec<Pair>> {
    if old.kind != new.kind || exchanges_bodies(old, new) {
        return None;
    }
    let headers = |it: &Statement| {
        it.clauses
            .iter()
            .map(|it| it.fingerprint)
            .collect::<Vec<_>>()
    };
    let (before, after) = (headers(old), headers(new));
    // A new first branch turns the old `if` into an `elif`.
    if before[0] != after[0] && (after.contains(&before[0]) || before.contains(&after[0])) {
        return None;
    }
    let mut pairs = vec![Pair { old: 0, new: 0 }];
    let same = align::common(&before[1..], &after[1..]);
    let same = same.into_iter().map(|it| Pair {
        old: it.old + 1,
        new: it.new + 1,
    });
    let end = Pair {
        old: before.len(),
        new: after.len(),
    };
    let mut gaps = 0;
    for next in same.chain([end]) {
        let last = pairs[pairs.len() - 1];
        let (removed, added) = (
            &old.clauses[last.old + 1..next.old],
            &new.clauses[last.new + 1..next.new],
        );
        if removed.iter().map(keyword).eq(added.iter().map(keyword)) {
            pairs.extend((1..=added.len()).map(|step| Pair {
                old: last.old + step,
                new: last.new + step,
            }));
        } else {
            gaps += 1;
        }
        pairs.push(next);
    }
    pairs.pop();
    // The branches of an `if` are independent, but a `try` needs an `except` before its `else`.
    (gaps <= 1 || old.kind == Kind::If).then_some(pairs)
}

fn keyword(clause: &Clause) -> Option<&str> {
    words(&clause.logical_lines[0]).next()
}

/// Whether two branches changed places, as when a condition is negated.
fn exchanges_bodies(old: &Statement, new: &Statement) -> bool {
    let bodies = |it: &Statement| it.clauses.iter().map(body_fingerprint).collect::<Vec<_>>();
    let (before, after) = (bodies(old), bodies(new));
    let has_moved =
        |(was, is): (&u64, &u64)| was != is && after.contains(was) && before.contains(is);
    before.len() == after.len() && before.iter().zip(&after).any(has_moved)
}
