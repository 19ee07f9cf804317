//! A project's tests as an experiment for the judge: they run on the code as it is, and with a change undone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Instant;

use super::batch::{Batch, Loader, Observations};
use super::provenance;
use super::session::{Session, USUAL_SEED};
use super::sources::ProjectSources;
use super::threads::{cores, on_each};
use super::transcript::Transcript;
use crate::common::error::Result;
use crate::common::monitor::Cancel;
use crate::judge::facts::{Observation, Outcome};
use crate::judge::verdict::Cause;
use crate::judge::{self, Conclusion, Pair, Round, Side, Sources, Tally};
use crate::project::copy::Overlay;
use crate::project::workspace::Workspace;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;

/// Every result is confirmed under a second hash seed.
const LEAST_ROUNDS: u32 = 2;

/// A session, with the tests that it holds collected on the control, if it does.
pub struct Seat<'w> {
    pub session: Session<'w>,
    pub held: Option<Transcript>,
}

/// The two sessions on which rounds are run side by side.
pub struct Seats<'w> {
    /// It has the usual hash seed until a test needs others.
    pub first: Seat<'w>,
    pub second: Seat<'w>,
    /// For work that can be spread further.
    spares: Vec<Seat<'w>>,
}

impl<'w> Seats<'w> {
    pub fn new(workspace: &'w Workspace<'w>) -> Result<Self> {
        Ok(Self {
            first: Seat::new(workspace, USUAL_SEED)?,
            second: Seat::new(workspace, USUAL_SEED + 1)?,
            spares: Vec::new(),
        })
    }

    /// Makes it two seats to a core, for tests that wait. A seat costs nothing until it is used.
    pub fn add_spares(&mut self) -> Result<()> {
        while self.all().len() < cores() * 2 {
            let mut spare = Seat::new(self.first.session.workspace, USUAL_SEED)?;
            spare.session.cancel = self.first.session.cancel.clone();
            self.spares.push(spare);
        }
        Ok(())
    }

    pub fn both(&mut self) -> [&mut Seat<'w>; 2] {
        [&mut self.first, &mut self.second]
    }

    /// The spares come last.
    pub fn all(&mut self) -> Vec<&mut Seat<'w>> {
        let both = [&mut self.first, &mut self.second];
        both.into_iter().chain(&mut self.spares).collect()
    }

    pub fn cancel_with(&mut self, cancel: &Cancel) {
        for seat in self.all() {
            seat.session.cancel = cancel.clone();
        }
    }
}

impl<'w> Seat<'w> {
    fn new(workspace: &'w Workspace<'w>, hash_seed: u32) -> Result<Self> {
        Ok(Self {
            session: Session::new(workspace, hash_seed)?,
            held: None,
        })
    }

    /// Hands over the seat's session, with the usual hash seed and holding no tests.
    pub fn exchange(&mut self, replacement: Session<'w>) -> Result<Session<'w>> {
        self.held = None;
        self.session.reseed(USUAL_SEED);
        self.session.start_over()?;
        Ok(std::mem::replace(&mut self.session, replacement))
    }

    /// Collects the loader's tests, and holds them for the next comparison, whose control `overlay` must be.
    pub fn collect(
        &mut self,
        loader: &Loader<'_>,
        overlay: &Overlay,
        label: &str,
    ) -> Result<Vec<Item>> {
        let loaded = loader.collect(&mut self.session, overlay, label)?;
        let items = loaded
            .collection
            .iter()
            .flat_map(|collection| &collection.items)
            .cloned()
            .collect();
        self.held = Some(loaded);
        Ok(items)
    }
}

/// One version of the project's files.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// For messages, such as "without the change".
    pub label: &'a str,
    pub overlay: &'a Overlay,
}

impl<'a> Version<'a> {
    pub fn as_it_is(label: &'a str) -> Self {
        static NOTHING: Overlay = Overlay::new();
        Self {
            label,
            overlay: &NOTHING,
        }
    }

    pub fn other(label: &'a str, overlay: &'a Overlay) -> Self {
        Self { label, overlay }
    }
}

/// When a test is judged again after the tests that precede it, in case it depends on them.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    Never,
    IfItFailsAlone,
    /// It has been seen to fail on the variant, so also if it does not do so alone.
    UnlessKilled,
}

pub struct Comparison<'a> {
    pub loader: &'a Loader<'a>,
    pub control: Version<'a>,
    /// With `None`, the tests run only on the control.
    pub variant: Option<Version<'a>>,
    /// Older versions of the tests' settings and conftest files, to try in turn if the variant does not
    /// load with today's.
    pub older_set_ups: &'a [Overlay],
    /// All that the test files hold, in order.
    pub collected: &'a [Item],
    /// The tests to judge, each with the part that chance may play in it.
    pub judged: Vec<(&'a Item, Chance)>,
    pub least_rounds: u32,
    pub retry: Retry,
}

pub struct Compared {
    /// One for each judged test.
    pub tallies: Vec<Tally>,
    /// The project's files that the tests imported or read, on either version.
    pub files_used: BTreeSet<String>,
}

/// What runs before a judged test, which may depend on it.
#[derive(Clone, Copy, PartialEq)]
enum Predecessors {
    None,
    OfItsFile,
    OfTheSuite,
}

/// A position in [`Comparison::judged`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Judged(usize);

impl<'a> Comparison<'a> {
    /// It judges no test until `judged` is set. A `variant` that equals the control is left out.
    pub fn new(
        loader: &'a Loader<'a>,
        control: Version<'a>,
        variant: Version<'a>,
        collected: &'a [Item],
    ) -> Self {
        Self {
            loader,
            control,
            variant: Some(variant).filter(|variant| variant.overlay != control.overlay),
            older_set_ups: &[],
            collected,
            judged: Vec::new(),
            least_rounds: LEAST_ROUNDS,
            retry: Retry::IfItFailsAlone,
        }
    }

    pub fn conduct(&self, seats: &mut [&mut Seat<'_>]) -> Result<Compared> {
        let mut compared = Compared {
            tallies: vec![Tally::default(); self.judged.len()],
            files_used: BTreeSet::new(),
        };
        let all: Vec<_> = (0..self.judged.len()).map(Judged).collect();
        self.judge(
            seats,
            self.loader,
            self.collected,
            Predecessors::None,
            &all,
            &mut compared,
        )?;

        let failing = self.may_need_predecessors(&compared);
        self.judge(
            seats,
            self.loader,
            self.collected,
            Predecessors::OfItsFile,
            &failing,
            &mut compared,
        )?;

        let failing = self.may_need_predecessors(&compared);
        if !failing.is_empty() && self.loader.files.is_some() {
            let mut whole = self.loader.clone();
            whole.files = None;
            seats[0].held = None;
            let loaded = whole.collect(
                &mut seats[0].session,
                self.control.overlay,
                "the whole suite",
            )?;
            if let Some(everything) = loaded.collection {
                self.judge(
                    seats,
                    &whole,
                    &everything.items,
                    Predecessors::OfTheSuite,
                    &failing,
                    &mut compared,
                )?;
            }
        }
        seats.iter_mut().for_each(|seat| seat.held = None);
        Ok(compared)
    }

    fn may_need_predecessors(&self, compared: &Compared) -> Vec<Judged> {
        let is_in_doubt = |tally: &Tally| match tally.conclusion() {
            _ if self.retry == Retry::Never => false,
            // No earlier test can prevent a hang, and waiting for one again would be slow.
            Conclusion::FailsOnControl(failure) => failure.cause() != Cause::Timeout,
            Conclusion::PassesBothWays | Conclusion::NoAssertions => {
                self.retry == Retry::UnlessKilled && tally.variant.passed().is_some()
            }
            _ => false,
        };
        (0..compared.tallies.len())
            .filter(|&at| is_in_doubt(&compared.tallies[at]))
            .map(Judged)
            .collect()
    }

    fn judge(
        &self,
        seats: &mut [&mut Seat<'_>],
        loader: &Loader<'_>,
        collected: &[Item],
        predecessors: Predecessors,
        tests: &[Judged],
        compared: &mut Compared,
    ) -> Result<()> {
        let runs = Runs {
            comparison: self,
            loader,
            collected,
            predecessors,
        };
        let adds_nothing =
            predecessors != Predecessors::None && runs.to_run(tests).len() == tests.len();
        if tests.is_empty() || adds_nothing {
            return Ok(());
        }
        let repeats = loader.workspace.policy.luck.repeats(self.least_rounds);
        let mut experiment = Experiment {
            runs,
            seats,
            sources: loader.sources(),
            files_used: &mut compared.files_used,
        };
        let result = futures_executor::block_on(judge::compare(&mut experiment, tests, repeats))?;
        for (test, tally) in result.iter() {
            compared.tallies[test.0] = tally.clone();
        }
        Ok(())
    }
}

struct Experiment<'a, 's, 'w> {
    runs: Runs<'a>,
    seats: &'a mut [&'s mut Seat<'w>],
    sources: ProjectSources<'a>,
    files_used: &'a mut BTreeSet<String>,
}

impl judge::Experiment for Experiment<'_, '_, '_> {
    type Test = Judged;

    /// Each session runs a round, under its own hash seed.
    async fn run(&mut self, request: judge::Request<'_, Judged>) -> Result<Vec<Round<Judged>>> {
        let (runs, started) = (&self.runs, Instant::now());
        let tests = runs.to_run(request.tests);
        let results = on_each(self.seats.iter_mut().zip(1..), |(seat, number)| {
            if request.needs_new_seed {
                seat.session.reseed(request.rounds_done + number);
            }
            runs.run_round(seat, &tests)
        })?;
        let elapsed = started.elapsed() / results.len() as u32;
        let mut rounds = Vec::new();
        for (control, variant) in results {
            for side in std::iter::once(&control).chain(&variant) {
                self.note_files(side)?;
            }
            let pair = |&test: &Judged| {
                let (item, _) = self.runs.comparison.judged[test.0];
                Pair {
                    test,
                    control: control.of(item).clone(),
                    variant: variant.as_ref().map(|it| it.of(item).clone()),
                }
            };
            rounds.push(Round {
                pairs: request.tests.iter().map(pair).collect(),
                elapsed,
            });
        }
        Ok(rounds)
    }

    fn chance(&self, test: &Judged) -> Chance {
        let Comparison {
            variant, judged, ..
        } = self.runs.comparison;
        if variant.is_some() {
            judged[test.0].1
        } else {
            Chance::None
        }
    }

    fn sources(&self, _: Side) -> &dyn Sources {
        &self.sources
    }
}

impl Experiment<'_, '_, '_> {
    fn note_files(&mut self, side: &Observations) -> Result<()> {
        let undone = self
            .runs
            .comparison
            .variant
            .into_iter()
            .flat_map(|variant| variant.overlay.keys());
        provenance::check(
            self.runs.loader.workspace.listing,
            &side.summary.modules,
            undone,
        )?;
        self.files_used.extend(side.summary.files.iter().cloned());
        Ok(())
    }
}

/// How one round is run.
struct Runs<'a> {
    comparison: &'a Comparison<'a>,
    loader: &'a Loader<'a>,
    collected: &'a [Item],
    predecessors: Predecessors,
}

impl<'a> Runs<'a> {
    /// The judged tests with their predecessors, in the suite's order.
    fn to_run(&self, tests: &[Judged]) -> Vec<&'a Item> {
        let judged = tests.iter().map(|test| self.comparison.judged[test.0].0);
        let mut judged: HashMap<_, _> = judged.map(|item| (&item.id, item)).collect();
        let (mut items, mut files) = (Vec::new(), HashSet::new());
        // Backwards, so that only what comes before a judged test is taken along.
        for item in self.collected.iter().rev() {
            let is_judged = judged.remove(&item.id).is_some();
            if is_judged {
                files.insert(&item.file);
            }
            let is_wanted = match self.predecessors {
                Predecessors::None => is_judged,
                Predecessors::OfItsFile => files.contains(&item.file),
                Predecessors::OfTheSuite => !files.is_empty(),
            };
            items.extend(is_wanted.then_some(item));
        }
        items.reverse();
        // A test whose id differs in this collection will be reported as absent.
        items.extend(judged.into_values());
        items
    }

    fn batch<'b>(
        &'b self,
        version: Version<'b>,
        tests: &'b [&'b Item],
        control: Option<&'b Observations>,
    ) -> Batch<'b> {
        Batch {
            control,
            ..Batch::new(version.label, version.overlay, tests, self.collected)
        }
    }

    fn run_round(
        &self,
        seat: &mut Seat<'_>,
        tests: &[&Item],
    ) -> Result<(Observations, Option<Observations>)> {
        let held = seat
            .held
            .take()
            .filter(|loaded| loaded.collection.is_some());
        let control = self.loader.run(
            &mut seat.session,
            self.batch(self.comparison.control, tests, None),
            held,
        )?;
        let Some(version) = self.comparison.variant else {
            return Ok((control, None));
        };
        let batch = self.batch(version, tests, Some(&control));
        let mut variant = self.loader.run(&mut seat.session, batch, None)?;
        for set_up in self.comparison.older_set_ups {
            if !variant.has_loaded {
                variant = self
                    .run_with_older(&mut seat.session, batch, set_up)?
                    .unwrap_or(variant);
            }
        }
        Ok((control, Some(variant)))
    }

    /// Runs the variant with an older `set_up`. `None` if it does not load that way either.
    fn run_with_older(
        &self,
        session: &mut Session<'_>,
        batch: Batch<'_>,
        set_up: &Overlay,
    ) -> Result<Option<Observations>> {
        let loader = self.loader.leaving_alone(set_up);
        let with_set_up =
            |overlay: &Overlay| overlay.clone().into_iter().chain(set_up.clone()).collect();
        let label = format!("{}, with the older set-up", batch.label);
        let mut variant = loader.run(
            session,
            Batch {
                label: &label,
                overlay: &with_set_up(batch.overlay),
                ..batch
            },
            None,
        )?;
        if !variant.has_loaded {
            return Ok(None);
        }
        // A test that needs today's set-up fails without it whatever the code does.
        let overlay = with_set_up(self.comparison.control.overlay);
        let label = format!("{}, with the older set-up", self.comparison.control.label);
        let control = loader.run(
            session,
            Batch {
                label: &label,
                overlay: &overlay,
                ..batch
            },
            None,
        )?;
        for test in batch
            .tests
            .iter()
            .filter(|test| !control.of(test).has_passed())
        {
            let clause = "it needs settings or fixtures that do not load";
            variant.set(test, Observation::of(Outcome::Lacking(clause.into())));
        }
        Ok(Some(variant))
    }
}
