//! Cuts scripts out of replays: each ends at a statement that comes close to the fault. They are the
//! seeds from which all other scripts are varied.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::fault::{Closeness, Fault};
use super::replay::{Author, Move, Replay};
use super::script::Script;

const LONGEST_SCRIPT: usize = 24;
/// Each variation is a copy of its script, and a longer script has more of them.
const MOST_BYTES: usize = 4000;
/// Of the statements after one that meets the fault, this many may still show its effect.
const MOST_AFTERMATH: usize = 6;

struct Seed {
    script: Script,
    closeness: Closeness,
    kind: Kind,
}

/// Seeds of one kind are likely to find the same, so a search tries one of each kind first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    /// The lines of the faulty file that it runs.
    lines: BTreeSet<u32>,
    callee: Option<String>,
    has_effects: bool,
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
    // What a person wrote comes first, so that it is kept where a machine has made the same call.
    let mut seeds: Vec<_> = replays.iter().flat_map(|it| seeds_of(it, fault)).collect();
    seeds.sort_by_cached_key(|it| (it.script.oddness, size(&it.script)));
    let mut texts = HashSet::new();
    seeds.retain(|it| texts.insert(it.script.text()));

    let mut times_met = BTreeMap::new();
    let mut ranked = Vec::new();
    for seed in seeds {
        let times = times_met.entry(seed.kind).or_insert(0);
        *times += 1;
        ranked.push(((seed.closeness, *times, size(&seed.script)), seed.script));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, it)| it).take(most).collect()
}

fn size(script: &Script) -> (usize, usize) {
    (script.statements.len(), script.text().len())
}

fn seeds_of(replay: &Replay, fault: &Fault) -> Vec<Seed> {
    let mut seeds = Vec::new();
    for last in subjects(&replay.moves, fault) {
        for keep in [Keep::Definitions, Keep::Effects, Keep::Everything] {
            let moves = slice(&replay.moves[..=last], keep, &replay.provisions.fixtures);
            seeds.extend(Seed::of(&moves, keep, replay, fault));
        }
    }
    seeds
}

impl Seed {
    /// `None` if it is too long, or has nothing to do with the fault.
    fn of(moves: &[&Move], keep: Keep, replay: &Replay, fault: &Fault) -> Option<Self> {
        let closeness = moves
            .iter()
            .filter_map(|it| fault.closeness(&it.lines))
            .min()?;
        let is_unchosen = replay.author == Author::Machine;
        let bytes: usize = moves.iter().map(|it| it.statement.text.len()).sum();
        if moves.len() > LONGEST_SCRIPT
            || bytes > MOST_BYTES
            || (is_unchosen && closeness == Closeness::File)
        {
            return None;
        }
        let script = Script {
            statements: moves.iter().map(|it| it.statement.clone()).collect(),
            provisions: replay.provisions.clone(),
            twist: None,
            oddness: u32::from(is_unchosen),
        };
        let lines = moves.iter().filter_map(|it| it.lines.get(&fault.file));
        let kind = Kind {
            lines: lines.flatten().copied().collect(),
            callee: script.subject().callee.clone(),
            has_effects: keep > Keep::Definitions,
        };
        Some(Self {
            script,
            closeness,
            kind,
        })
    }
}

/// The positions of the moves that a script may end at: those that come closest, and a few after each.
fn subjects(moves: &[Move], fault: &Fault) -> Vec<usize> {
    let closeness: Vec<_> = moves.iter().map(|it| fault.closeness(&it.lines)).collect();
    let closest = closeness.iter().flatten().min();
    let (mut found, mut left) = (Vec::new(), 0);
    for (at, own) in closeness.iter().enumerate() {
        // The effect may show in what another module does with the result.
        let is_worth_a_look = own.is_some() || moves[at].statement.callee.is_some();
        if own.is_some() && own.as_ref() == closest {
            left = MOST_AFTERMATH;
        }
        if is_worth_a_look && left > 0 {
            found.push(at);
            left -= 1;
        }
    }
    found
}

/// The last move, after those that it depends on.
fn slice<'a>(moves: &'a [Move], keep: Keep, fixtures: &BTreeSet<String>) -> Vec<&'a Move> {
    let bound = moves.iter().flat_map(|it| &it.statement.binds);
    let variables: BTreeSet<_> = bound.chain(fixtures).collect();
    let (mut needed, mut kept) = (BTreeSet::new(), Vec::new());
    for it in moves.iter().rev() {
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
            needed.extend(statement.uses.iter().filter(|it| variables.contains(it)));
            kept.push(it);
        }
    }
    kept.reverse();
    kept
}
