//! Decides which statements of an old block became which of the new.

use std::collections::HashSet;
use std::ops::Range;

use super::align::{self, Pair};
use super::fingerprint::body_fingerprint;
use super::mentions::words;
use super::role::Role;
use super::statement::{Kind, Statement};

/// Old statements that became new ones, by their positions. Neither range is empty.
#[derive(Debug, Clone)]
pub struct Match {
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// One statement is wrapped around the other side, so the two cannot be compared piece by piece.
    pub is_wrapping: bool,
}

/// Comparing each statement with each other is quadratic, so larger rewrites are not searched.
const MOST_COMPARISONS: usize = 40_000;
/// The percentage of words that two versions of a statement share at least.
const SIMILAR: u32 = 50;
/// The same for a function or class that has a new name.
const RENAMED: u32 = 70;

/// The statements of a block that are still to be matched, with their positions.
type Run<'a> = &'a [Positioned<'a>];

#[derive(Clone, Copy)]
struct Positioned<'a> {
    position: usize,
    statement: &'a Statement,
}

/// Each way of matching is tried on what the earlier ones leave over.
#[derive(Clone, Copy)]
enum Way {
    Identity,
    Wrapping,
    Similarity,
    Place,
}

/// The matches in order. Imports and inert statements are left out, since their order does not count.
pub fn matches(old: &[Statement], new: &[Statement]) -> Vec<Match> {
    let ways = [Way::Identity, Way::Wrapping, Way::Similarity, Way::Place];
    let mut found = Vec::new();
    search(&ordered(old), &ordered(new), &ways, &mut found);
    found
}

fn ordered(block: &[Statement]) -> Vec<Positioned<'_>> {
    let all = block
        .iter()
        .enumerate()
        .map(|(position, statement)| Positioned {
            position,
            statement,
        });
    all.filter(|it| it.statement.is_ordered()).collect()
}

fn search(old: Run<'_>, new: Run<'_>, ways: &[Way], found: &mut Vec<Match>) {
    let [way, later @ ..] = ways else { return };
    if old.is_empty() || new.is_empty() {
        return;
    }
    let is_small = old.len() * new.len() <= MOST_COMPARISONS;
    let matches = match way {
        Way::Identity => by_identity(old, new),
        Way::Wrapping if is_small => by_wrapping(old, new),
        Way::Similarity if is_small => by_similarity(old, new),
        Way::Wrapping | Way::Similarity => Vec::new(),
        Way::Place => by_place(old, new),
    };
    let mut done = Pair { old: 0, new: 0 };
    for it in matches {
        search(
            &old[done.old..it.old.start],
            &new[done.new..it.new.start],
            later,
            found,
        );
        done = Pair {
            old: it.old.end,
            new: it.new.end,
        };
        found.push(Match {
            old: in_block(old, it.old),
            new: in_block(new, it.new),
            ..it
        });
    }
    search(&old[done.old..], &new[done.new..], later, found);
}

fn in_block(run: Run<'_>, range: Range<usize>) -> Range<usize> {
    run[range.start].position..run[range.end - 1].position + 1
}

fn one_to_one(pairs: Vec<Pair>) -> Vec<Match> {
    let as_match = |Pair { old, new }| Match {
        old: old..old + 1,
        new: new..new + 1,
        is_wrapping: false,
    };
    pairs.into_iter().map(as_match).collect()
}

fn by_identity(old: Run<'_>, new: Run<'_>) -> Vec<Match> {
    let identities = |run: Run<'_>| {
        run.iter()
            .map(|it| it.statement.identity)
            .collect::<Vec<_>>()
    };
    one_to_one(align::common(&identities(old), &identities(new)))
}

/// Finds statements that were put inside a new `if`, `try`, `with` or loop, or taken out of one.
fn by_wrapping(old: Run<'_>, new: Run<'_>) -> Vec<Match> {
    let mut candidates = Vec::new();
    for (at, wrapper) in new.iter().enumerate() {
        let wrapped = wrapped_by(wrapper.statement, old);
        candidates.extend(wrapped.map(|old| Match {
            old,
            new: at..at + 1,
            is_wrapping: true,
        }));
    }
    for (at, wrapper) in old.iter().enumerate() {
        let wrapped = wrapped_by(wrapper.statement, new);
        candidates.extend(wrapped.map(|new| Match {
            old: at..at + 1,
            new,
            is_wrapping: true,
        }));
    }
    candidates.sort_by_key(|it| it.new.start);
    let mut matches: Vec<Match> = Vec::new();
    for it in candidates {
        let follows = |last: &Match| last.old.end <= it.old.start && last.new.end <= it.new.start;
        if matches.last().is_none_or(follows) {
            matches.push(it);
        }
    }
    matches
}

fn wrapped_by(wrapper: &Statement, others: Run<'_>) -> Option<Range<usize>> {
    // If the other side has the same header, then statements only moved in or out.
    let has_same_header = |it: &Positioned<'_>| {
        it.statement.kind == wrapper.kind
            && it.statement.first().fingerprint == wrapper.first().fingerprint
    };
    if wrapper.is_function_or_class() || others.iter().any(has_same_header) {
        return None;
    }
    let inside: HashSet<_> = wrapper.descendants()[1..]
        .iter()
        .map(|it| it.fingerprint)
        .collect();
    let is_inside = |it: &Positioned<'_>| inside.contains(&it.statement.fingerprint);
    Some(others.iter().position(is_inside)?..others.iter().rposition(is_inside)? + 1)
}

fn by_similarity(old: Run<'_>, new: Run<'_>) -> Vec<Match> {
    let old_words: Vec<_> = old.iter().map(|it| words_of(it.statement)).collect();
    let new_words: Vec<_> = new.iter().map(|it| words_of(it.statement)).collect();
    let score = |pair: Pair| {
        let (before, after) = (&old_words[pair.old], &new_words[pair.new]);
        let shared = 200 * before.intersection(after).count() / (before.len() + after.len()).max(1);
        similarity(
            old[pair.old].statement,
            new[pair.new].statement,
            shared as u32,
        )
    };
    one_to_one(align::best_scoring(old.len(), new.len(), score))
}

fn similarity(old: &Statement, new: &Statement, shared: u32) -> u32 {
    let (before, after) = (old.first(), new.first());
    let binds_the_same =
        !before.symbols.bound.is_empty() && before.symbols.bound == after.symbols.bound;
    let has_same_body = body_fingerprint(before) == body_fingerprint(after);
    match old.kind {
        _ if old.kind != new.kind => 0,
        _ if binds_the_same || before.fingerprint == after.fingerprint => 100 + shared,
        Kind::Function { .. } | Kind::Class if shared < RENAMED && !has_same_body => 0,
        _ if shared >= SIMILAR || (has_same_body && !before.body.is_empty()) => 1 + shared,
        _ => 0,
    }
}

fn words_of(statement: &Statement) -> HashSet<&str> {
    let active = statement
        .descendants()
        .into_iter()
        .filter(|it| it.is_ordered());
    let lines = active
        .flat_map(|it| &it.clauses)
        .flat_map(|it| &it.logical_lines);
    lines.flat_map(|line| words(line)).collect()
}

/// In a function, new statements that stand where old ones stood replace them. Elsewhere they are
/// usually unrelated definitions.
fn by_place(old: Run<'_>, new: Run<'_>) -> Vec<Match> {
    let is_step = |it: &Positioned<'_>| {
        let statement = it.statement;
        !statement.is_function_or_class()
            && (statement.first().scope.is_in_function() || statement.role == Role::Behaviour)
    };
    let steps =
        |run: Run<'_>| Some(run.iter().position(is_step)?..run.iter().rposition(is_step)? + 1);
    match (steps(old), steps(new)) {
        (Some(old), Some(new)) => vec![Match {
            old,
            new,
            is_wrapping: false,
        }],
        _ => Vec::new(),
    }
}
