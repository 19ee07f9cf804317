//! Cuts scripts out of replayed tests: each ends at a statement that comes close to the fault.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::fault::{Closeness, Fault};
use super::replay::{Move, Replay};
use super::script::Script;

const LONGEST_SCRIPT: usize = 24;
/// Of the statements after one that meets the fault, this many may still show its effect.
const MOST_AFTERMATH: usize = 6;

struct Seed {
    script: Script,
    closeness: Closeness,
}

/// Which earlier statements a script takes along.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Keep {
    Definitions,
    /// Also those that may change its objects.
    Effects,
    /// Also what the test's assertions did to them, such as `next(items)`.
    Everything,
}

/// The closest and shortest first, and one of each kind before a second of any.
pub fn choose(replays: &[&Replay], fault: &Fault, most: usize) -> Vec<Script> {
    let mut seen = HashSet::new();
    let mut kinds: BTreeMap<_, Vec<Seed>> = BTreeMap::new();
    for replay in replays {
        let closeness: Vec<_> = replay
            .moves
            .iter()
            .map(|it| fault.closeness(&it.lines))
            .collect();
        for last in subjects(&closeness) {
            for keep in [Keep::Definitions, Keep::Effects, Keep::Everything] {
                let kept = slice(&replay.moves[..=last], keep, &replay.provisions.fixtures);
                let Some(closest) = kept.iter().filter_map(|&at| closeness[at]).min() else {
                    continue;
                };
                let script = Script {
                    statements: kept
                        .iter()
                        .map(|&at| replay.moves[at].statement.clone())
                        .collect(),
                    provisions: replay.provisions.clone(),
                    twist: None,
                    oddness: 0,
                };
                if kept.len() <= LONGEST_SCRIPT && seen.insert(script.text()) {
                    // Scripts that take the same way through the code are of one kind.
                    let ways = kept
                        .iter()
                        .filter_map(|&at| replay.moves[at].lines.get(&fault.file));
                    let way: BTreeSet<_> = ways.flatten().copied().collect();
                    let kind = (
                        way,
                        script.subject().callee.clone(),
                        keep > Keep::Definitions,
                    );
                    kinds.entry(kind).or_default().push(Seed {
                        script,
                        closeness: closest,
                    });
                }
            }
        }
    }
    let size = |seed: &Seed| (seed.script.statements.len(), seed.script.text().len());
    let mut ranked = Vec::new();
    for mut of_kind in kinds.into_values() {
        of_kind.sort_by_cached_key(size);
        ranked.extend(of_kind.into_iter().enumerate());
    }
    ranked.sort_by_cached_key(|(place, seed)| (seed.closeness, *place, size(seed)));
    ranked
        .into_iter()
        .map(|(_, seed)| seed.script)
        .take(most)
        .collect()
}

/// The positions of the moves that a script may end at.
fn subjects(closeness: &[Option<Closeness>]) -> Vec<usize> {
    let closest = closeness.iter().flatten().min().copied();
    let mut since_the_fault = MOST_AFTERMATH;
    let mut found = Vec::new();
    for (at, own) in closeness
        .iter()
        .enumerate()
        .filter(|(_, own)| own.is_some())
    {
        since_the_fault = if *own == closest {
            0
        } else {
            since_the_fault + 1
        };
        if since_the_fault < MOST_AFTERMATH {
            found.push(at);
        }
    }
    found
}

/// The positions of the last move and of those that it depends on.
fn slice(moves: &[Move], keep: Keep, fixtures: &BTreeSet<String>) -> Vec<usize> {
    let variables: BTreeSet<_> = moves
        .iter()
        .flat_map(|it| &it.statement.binds)
        .chain(fixtures)
        .collect();
    let mut needed = BTreeSet::new();
    let mut kept = Vec::new();
    for (at, it) in moves.iter().enumerate().rev() {
        let statement = &it.statement;
        let least = if it.only_looks {
            Keep::Everything
        } else {
            Keep::Effects
        };
        let defines = statement.binds.iter().any(|name| needed.contains(name));
        let affects = keep >= least
            && statement.has_effects
            && statement.uses.iter().any(|name| needed.contains(name));
        if kept.is_empty() || (!it.has_raised && (defines || affects)) {
            needed.retain(|name: &&String| !statement.binds.contains(*name));
            needed.extend(
                statement
                    .uses
                    .iter()
                    .filter(|name| variables.contains(name)),
            );
            kept.push(at);
        }
    }
    kept.reverse();
    kept
}
