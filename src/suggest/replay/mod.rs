//! Statements for a search to start from. They come from what the tests' [`visits`] were seen to do, from the
//! [`uses`] that they made of the code's public functions, and from the code's own [`examples`].

pub mod examples;
mod folding;
mod outline;
mod scene;
mod uses;
mod visits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::outline::Outline;
use super::script::{Provisions, Statement};
use super::test_file::TestFile;
use crate::python;
use crate::sandbox::observing::Followed;
use crate::sandbox::results::Lines;

/// A longer literal would bury the point of a test.
const LONGEST_INPUT: usize = 300;

/// Statements that can run outside the test that they come from, in the order in which they ran.
#[derive(Debug)]
pub struct Replay {
    pub moves: Vec<Move>,
    pub provisions: Arc<Provisions>,
    pub author: Author,
}

/// Who chose the inputs of a replay.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    Person,
    /// They are guessed, or were seen beneath a test, where the code may have computed them.
    Machine,
}

#[derive(Debug, Clone)]
pub struct Move {
    pub statement: Arc<Statement>,
    /// The lines of the code that it ran.
    pub lines: Lines,
    /// It comes from an assertion, or from a loop's header.
    pub only_looks: bool,
    pub has_raised: bool,
}

impl Move {
    fn new(statement: Arc<Statement>, lines: Lines) -> Self {
        Self {
            statement,
            lines,
            only_looks: false,
            has_raised: false,
        }
    }
}

/// The replays of each test, for scripts that will run in `home`. `text_of` gives the text of a test file.
pub fn of(
    Followed { visits, uses }: &Followed,
    home: &TestFile,
    text_of: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, Vec<Replay>> {
    let files: BTreeSet<_> = visits.iter().map(|visit| visit.file.as_str()).collect();
    let mut outlines = BTreeMap::new();
    for file in files {
        let text = text_of(file).unwrap_or_default().replace("\r\n", "\n");
        outlines.extend(python::with_module(&text, Outline::of).map(|it| (file, it)));
    }
    let mut replays: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for of_test in visits.chunk_by(|a, b| a.test == b.test) {
        let own = replays.entry(of_test[0].test.clone()).or_default();
        own.extend(visits::replays(of_test, &outlines, home));
    }
    for it in uses {
        let own = replays.entry(it.test.clone()).or_default();
        own.extend(uses::replay(it, home));
    }
    replays
}

/// `wanted` as the name of a script's variable, which must hide no global of `home`.
fn variable_name(wanted: &str, home: &TestFile) -> String {
    let is_keyword = Statement::parse(&format!("{wanted} = 0")).is_none();
    match is_keyword || home.globals.contains(wanted) {
        true => format!("the_{wanted}"),
        false => wanted.to_owned(),
    }
}
