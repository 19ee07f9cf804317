//! The one loop that runs an experiment, as often as it takes to rule out luck.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::evidence::{Evidence, Sources};
use super::facts::Observation;
use super::tally::{Conclusion, Tally};
use crate::common::error::Result;
use crate::python::chance::Chance;

/// A round that something outside has disturbed is thrown away, this many times at most.
pub const MOST_DISTURBANCES: u32 = 5;
/// Where chance plays a part, this many failures in a row tell a wrong test from an unreliable one.
const ROUNDS_TO_BE_WRONG: u32 = 5;

/// The two versions of the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The code as it stands, on which the tests should pass.
    Control,
    /// The code with a fault in it.
    Variant,
}

/// How to run some tests on both versions. It reports facts, and draws no conclusion.
pub trait Experiment {
    type Test: Clone + Eq + Hash;

    /// Runs at least the tests that `request` names, for one round or, if it can at no extra cost, for several.
    async fn run(&mut self, request: Request<'_, Self::Test>) -> Result<Vec<Round<Self::Test>>>;

    /// The part that chance may play in a test's result.
    fn chance(&self, test: &Self::Test) -> Chance;

    fn sources(&self, side: Side) -> &dyn Sources;
}

pub struct Request<'a, Test> {
    /// The tests that are not settled yet.
    pub tests: &'a [Test],
    pub rounds_done: u32,
    /// Whether one of them may depend on the hash seed, which only a new interpreter changes.
    pub needs_new_seed: bool,
}

pub struct Round<Test> {
    pub pairs: Vec<Pair<Test>>,
    pub elapsed: Duration,
}

pub struct Pair<Test> {
    pub test: Test,
    pub control: Observation,
    /// `None` if there is no variant, and the question is only whether the test passes.
    pub variant: Option<Observation>,
}

/// How much repeating rules out luck.
#[derive(Debug, Clone, Copy)]
pub struct Repeats {
    /// Every test runs this often, even with no sign of chance.
    pub least: u32,
    /// So many kills in a row settle a test in which chance plays a part.
    pub straight_kills: u32,
    pub most: u32,
    /// After this long, no round starts but the second.
    pub time: Duration,
}

/// The result of an experiment: a tally for each test, in the order in which they were first met.
pub struct Comparison<Test> {
    pub rounds: u32,
    tallies: Vec<(Test, Tally)>,
    positions: HashMap<Test, usize>,
}

/// Answers, for each test, whether it notices the variant. An experiment may report tests besides `tests`.
pub async fn compare<E: Experiment>(
    experiment: &mut E,
    tests: &[E::Test],
    repeats: Repeats,
) -> Result<Comparison<E::Test>> {
    let mut comparison = Comparison {
        rounds: 0,
        tallies: Vec::new(),
        positions: HashMap::new(),
    };
    let mut open = tests.to_vec();
    let (mut spent, mut disturbances) = (Duration::ZERO, 0);
    loop {
        let needs_new_seed = comparison.rounds > 0
            && open.iter().any(|test| {
                experiment.chance(test) == Chance::HashOrder || comparison.tally(test).wavers()
            });
        let request = Request {
            tests: &open,
            rounds_done: comparison.rounds,
            needs_new_seed,
        };
        for round in experiment.run(request).await? {
            spent += round.elapsed;
            let weighed: Vec<_> = round
                .pairs
                .into_iter()
                .map(|pair| Weighed::of(pair, experiment))
                .collect();
            if disturbances < MOST_DISTURBANCES && weighed.iter().any(Weighed::is_disturbed) {
                disturbances += 1;
            } else {
                comparison.add(&open, weighed);
            }
        }
        if comparison.rounds > 0 {
            open = comparison.unsettled(experiment, repeats);
            let is_out_of_time = spent >= repeats.time && comparison.rounds >= repeats.least.max(2);
            if open.is_empty() || comparison.rounds >= repeats.most {
                return Ok(comparison);
            }
            if is_out_of_time {
                for test in &open {
                    comparison.tally_mut(test).cut_short();
                }
                return Ok(comparison);
            }
        }
    }
}

struct Weighed<Test> {
    test: Test,
    control: Evidence,
    variant: Option<Evidence>,
    assertions: u64,
}

impl<Test> Weighed<Test> {
    fn of(
        Pair {
            test,
            control,
            variant,
        }: Pair<Test>,
        experiment: &impl Experiment,
    ) -> Self {
        let weigh_variant =
            |seen| Evidence::of(seen, Some(&control), experiment.sources(Side::Variant));
        Self {
            test,
            control: Evidence::of(
                &control,
                variant.as_ref(),
                experiment.sources(Side::Control),
            ),
            variant: variant.as_ref().map(weigh_variant),
            assertions: control.assertions,
        }
    }

    fn is_disturbed(&self) -> bool {
        self.control.is_disturbed() || self.variant.as_ref().is_some_and(Evidence::is_disturbed)
    }
}

impl<Test: Clone + Eq + Hash> Comparison<Test> {
    /// Panics for a test that was neither asked for nor reported.
    pub fn tally(&self, test: &Test) -> &Tally {
        &self.tallies[self.positions[test]].1
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Test, &Tally)> {
        self.tallies.iter().map(|(test, tally)| (test, tally))
    }

    fn tally_mut(&mut self, test: &Test) -> &mut Tally {
        let position = *self
            .positions
            .entry(test.clone())
            .or_insert(self.tallies.len());
        if position == self.tallies.len() {
            // Chance may bring a test into only some rounds. It has not been killed in the others.
            let mut tally = Tally::default();
            tally.rounds = self.rounds;
            self.tallies.push((test.clone(), tally));
        }
        &mut self.tallies[position].1
    }

    fn add(&mut self, asked: &[Test], round: Vec<Weighed<Test>>) {
        let expected: Vec<_> = asked
            .iter()
            .map(|test| self.tally_mut(test).rounds + 1)
            .collect();
        for Weighed {
            test,
            control,
            variant,
            assertions,
        } in round
        {
            self.tally_mut(&test)
                .add(&control, variant.as_ref(), assertions);
        }
        for (test, rounds) in asked.iter().zip(expected) {
            self.tally_mut(test).rounds = rounds;
        }
        self.rounds += 1;
    }

    fn unsettled(&self, experiment: &impl Experiment<Test = Test>, repeats: Repeats) -> Vec<Test> {
        let has_guard = self.iter().any(|(_, tally)| tally.has_straight_kills(2));
        let needs_another_round = |test: &Test, tally: &Tally| {
            let involves_chance = experiment.chance(test) != Chance::None;
            match tally.conclusion() {
                Conclusion::Unknown(_) | Conclusion::FlakyOnControl(_) => false,
                _ if tally.rounds < repeats.least || tally.wavers() => true,
                Conclusion::FailsOnControl(_) => {
                    involves_chance && tally.rounds < ROUNDS_TO_BE_WRONG
                }
                Conclusion::Killed(_) => {
                    involves_chance && !tally.has_straight_kills(repeats.straight_kills)
                }
                // Beside a steady guard, it matters little whether this one fails now and then on the variant.
                _ => involves_chance && !has_guard,
            }
        };
        let open = self
            .iter()
            .filter(|(test, tally)| needs_another_round(test, tally));
        open.map(|(test, _)| test.clone()).collect()
    }
}
