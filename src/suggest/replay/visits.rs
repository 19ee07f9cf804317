//! Turns what a test was seen to do into statements that can run without it.
//!
//! Loops and branches are gone, a parameter or a loop's variable has become its value, and an assertion
//! has become the expressions that it looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::outline::{Fixture, Outline, Source};
use super::scene::{Progress, Scene};
use super::{Author, Move, Replay};
use crate::sandbox::observing::{Step, Visit};
use crate::sandbox::results::Lines;
use crate::suggest::test_file::TestFile;

const SET_UP_NAMES: [&str; 3] = ["setUp", "setup_method", "setup"];

/// One for the test, and one for each call of a helper that ran some of the code. Each begins with the
/// test's set-up, and with the fixtures that a new test could not ask for. `visits` are those of one test, and `outlines` are by file.
pub fn replays(
    visits: &[Visit],
    outlines: &BTreeMap<&str, Outline>,
    home: &TestFile,
) -> Vec<Replay> {
    let (mut set_up, mut replays) = (Progress::default(), Vec::new());
    for visit in visits {
        let Some(outline) = outlines.get(visit.file.as_str()) else {
            continue;
        };
        if let Some(fixture) = outline.fixture(visit) {
            let mut parameters = visit
                .steps
                .iter()
                .take(1)
                .flat_map(|it| it.variables.keys());
            if fixture == Fixture::Special || parameters.any(|it| set_up.stands_in_for(it)) {
                replay(visit, outline, home, &mut set_up);
                set_up.note_fixture(&visit.function);
            }
        } else if SET_UP_NAMES.contains(&visit.function.as_str()) {
            replay(visit, outline, home, &mut set_up);
        } else if visit.steps.iter().any(|step| !step.lines.is_empty()) {
            let mut whole = set_up.clone();
            replay(visit, outline, home, &mut whole);
            // A helper is reported before the test that has called it.
            if outline.is_one_statement(visit) {
                set_up.note_helper(&visit.function, &whole);
            }
            replays.push(Replay {
                moves: whole.moves,
                provisions: Arc::new(whole.provisions),
                author: Author::Person,
            });
        }
    }
    replays
}

/// Adds the moves of `visit` to `progress`.
fn replay(visit: &Visit, outline: &Outline, home: &TestFile, progress: &mut Progress) {
    let sources = outline.sources(visit);
    let position = |step: &Step| sources.iter().position(|it| it.lines.contains(&step.line));
    let mut scene = Scene::new(visit, outline, home, progress);
    let mut just_bound = BTreeSet::new();
    // Each chunk is one run of one statement.
    for steps in visit.steps.chunk_by(|a, b| position(a) == position(b)) {
        // What has changed without a replayed statement, as a loop's variable does, is known only by its value.
        let changed = steps[0].variables.keys();
        for name in changed.filter(|it| !just_bound.contains(*it)) {
            scene.forget_definition(name);
        }
        scene.take_values(&steps[0]);
        just_bound = match position(&steps[0]) {
            Some(at) => add_moves(&sources[at], steps, &mut scene),
            None => BTreeSet::new(),
        };
        for step in &steps[1..] {
            scene.take_values(step);
        }
    }
}

/// Returns the variables that the new moves bind.
fn add_moves(source: &Source, steps: &[Step], scene: &mut Scene<'_>) -> BTreeSet<String> {
    let mut lines = Lines::new();
    for (file, run) in steps.iter().flat_map(|step| &step.lines) {
        lines.entry(file.clone()).or_default().extend(run);
    }
    let mut bound = BTreeSet::new();
    for text in &source.texts {
        if let Some(statement) = scene.standing_alone(text) {
            bound.extend(statement.binds.iter().cloned());
            scene.add(Move {
                statement,
                lines: lines.clone(),
                only_looks: source.only_looks,
                has_raised: steps.iter().any(|step| step.has_raised),
            });
        }
    }
    bound
}
