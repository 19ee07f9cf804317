//! Says where a group of hunks is, and what it does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::group::Group;
use super::hunk::{Change, Hunk, HunkId, Version};
use super::undo::{Plan, Source};
use super::{Action, Entity, ImportEffect, Part, Place};

pub fn part(change: &Change, group: &Group, sources: &[Arc<Source>]) -> Part {
    let hunks = |ids: &[HunkId]| ids.iter().map(|&id| &change.hunks[id]).collect::<Vec<_>>();
    let (own, helpers) = (hunks(&group.own), hunks(&group.helpers));
    let all = [&own[..], &helpers[..]].concat();
    // A shared helper can be run through another part, so it only counts when all the code is new.
    let reaching = if group.is_wholly_new { &all } else { &own };
    let undone = group.undone.iter().map(|&id| &change.hunks[id]);
    Part {
        places: [places(&own, sources), places(&helpers, sources)].concat(),
        action: action(&own),
        is_wholly_new: group.is_wholly_new,
        entities: all
            .iter()
            .flat_map(|it| entities(it, &sources[it.file]))
            .collect(),
        reached_at: reached_at(reaching, group.is_wholly_new, sources),
        on_import: import_effects(&own, group.is_wholly_new, sources),
        undo: Plan::new(undone.map(|it| (&sources[it.file], &it.edits[..]))),
    }
}

fn action(hunks: &[&Hunk]) -> Action {
    let all_only_in = |version| hunks.iter().all(|it| it.only_in() == Some(version));
    if all_only_in(Version::New) {
        Action::Adds
    } else if all_only_in(Version::Old) {
        Action::Removes
    } else {
        Action::Rewrites
    }
}

fn places(hunks: &[&Hunk], sources: &[Arc<Source>]) -> Vec<Place> {
    let place = |hunk: &&Hunk| Place {
        file: sources[hunk.file].path.clone(),
        line: *hunk.lines.start(),
        end_line: *hunk.lines.end(),
    };
    merged(hunks.iter().map(place).collect())
}

fn reached_at(hunks: &[&Hunk], is_wholly_new: bool, sources: &[Arc<Source>]) -> Vec<Place> {
    // A new function is not reached just because the import that exports it ran.
    let needs_a_call = is_wholly_new && hunks.iter().any(|it| !it.new.entities.is_empty());
    let mut places = Vec::new();
    for hunk in hunks
        .iter()
        .filter(|it| !needs_a_call || !it.new.entities.is_empty())
    {
        let file = &sources[hunk.file].path;
        places.extend(hunk.reached_at.iter().map(|&line| Place {
            file: file.clone(),
            line,
            end_line: line,
        }));
    }
    merged(places)
}

/// Sorts places, and joins those that touch.
fn merged(mut places: Vec<Place>) -> Vec<Place> {
    places.sort();
    places.dedup_by(|next, last| {
        let touches = next.file == last.file && next.line <= last.end_line + 1;
        if touches {
            last.end_line = last.end_line.max(next.end_line);
        }
        touches
    });
    places
}

fn entities(hunk: &Hunk, source: &Source) -> Vec<Entity> {
    let names = hunk
        .old
        .entities
        .iter()
        .chain(&hunk.new.entities)
        .chain([&hunk.scope.name]);
    let entity = |name: &String| Entity {
        file: source.path.clone(),
        name: name.clone(),
    };
    names.filter(|name| !name.is_empty()).map(entity).collect()
}

fn import_effects(
    hunks: &[&Hunk],
    is_wholly_new: bool,
    sources: &[Arc<Source>],
) -> Vec<ImportEffect> {
    let mut by_file: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    for hunk in hunks.iter().filter(|it| !it.scope.is_in_function()) {
        // Defining a function that nothing knew of has no effect until it is called.
        if is_wholly_new && !hunk.new.entities.is_empty() {
            continue;
        }
        let bound = hunk.old.symbols.bound.union(&hunk.new.symbols.bound);
        let names = bound
            .filter(|it| it.owner == hunk.scope.owner)
            .map(|it| it.name.to_string());
        by_file.entry(hunk.file).or_default().extend(names);
    }
    let effect = |(file, names): (usize, _)| ImportEffect {
        file: sources[file].path.clone(),
        names,
    };
    by_file.into_iter().map(effect).collect()
}
