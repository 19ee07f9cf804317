//! Looks for the test that each finding about a part or a gap asks for. It comes last, since no verdict depends on it.

use std::time::Duration;

use super::Context;
use super::decide::{Facts, Shown};
use super::intent::Intent;
use super::mutants::Mutants;
use super::parts::Part;
use crate::mutation::site::Site;
use crate::suggest::{self, Effort, Unnoticed};
use crate::suite::record::Record;
use crate::suite::session::Session;

/// Someone is waiting for `pr`, and reads only so many findings.
const MOST_SEARCHES: usize = 10;
const PATIENCE: Duration = Duration::from_secs(2);

/// A finding, by its position among the parts or the gaps.
enum Wanting {
    Part(usize),
    Gap(usize),
}

pub fn add(
    context: Context<'_, '_>,
    sessions: &mut [Session<'_>],
    record: &Record,
    parts: &mut [Part],
    mutants: &mut Mutants,
) {
    let (wanting, variants): (Vec<_>, Vec<_>) = shown(context, parts, mutants)
        .into_iter()
        .take(MOST_SEARCHES)
        .unzip();
    let effort = Effort {
        patience: PATIENCE,
        monitor: context.monitor,
    };
    let found = suggest::for_project(sessions, record, &variants, "", effort);
    for (wanting, suggestion) in wanting.into_iter().zip(found) {
        match wanting {
            Wanting::Part(at) => parts[at].suggestion = suggestion,
            Wanting::Gap(at) => mutants.gaps[at].suggestion = suggestion,
        }
    }
}

/// The findings that a reader will see, each with the variant that a test would have to notice.
fn shown(context: Context<'_, '_>, parts: &[Part], mutants: &Mutants) -> Vec<(Wanting, Unnoticed)> {
    let facts = Facts {
        parts: parts.to_vec(),
        gaps: mutants.gaps.clone(),
        ..Facts::default()
    };
    let site_of = |id: &str| mutants.unnoticed.iter().find(|site| site.id == id);
    let shown = Shown::of(&facts, &Intent::of(&context.change.description));
    let gaps = shown.gaps.iter().filter_map(|gap| site_of(&gap.id));

    let of_part = |part: &Part| {
        // To undo new code only takes away a name, so its test must notice a mutant.
        if part.needs_mutants {
            let own = mutants.unnoticed.iter().find(|site| part.holds(site));
            return own.map(Site::unnoticed);
        }
        let place = part.places().into_iter().next()?;
        Some(Unnoticed {
            label: format!("the part at {}:{}", place.file, place.line),
            overlay: part.undone(context)?,
        })
    };
    let mut found = Vec::new();
    for (at, part) in facts.parts.iter().enumerate() {
        if shown.parts.iter().any(|it| std::ptr::eq(*it, part)) {
            found.extend(of_part(part).map(|variant| (Wanting::Part(at), variant)));
        }
    }
    for site in gaps {
        let position = mutants.gaps.iter().position(|gap| gap.id == site.id);
        found.extend(position.map(|at| (Wanting::Gap(at), site.unnoticed())));
    }
    found
}
