//! Puts a failure under a mutant before the judge. The run that found it is only a lead: the judge has
//! the tests run again, beside a control, and repeats them where luck may play a part. Only a
//! [`FirstRun`] needs no such run.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::memory::Grounds;
use super::plan::{Plan, Start, Tests};
use super::runs::Runner;
use super::site::Site;
use super::status::Judged;
use crate::common::error::Result;
use crate::judge::facts::{Observation, Outcome};
use crate::judge::{self, Conclusion, Pair, Repeats, Round, Side, Sources, Tally};
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::{OnFailure, Watch};
use crate::sandbox::results::Trace;
use crate::suite::record::{Record, TestId};
use crate::suite::sources::ProjectSources;
use crate::suite::transcript::{Fault, Transcript};

/// There are many mutants, so the repeats of one stop sooner than those of a changed test.
const REPEAT_TIME: Duration = Duration::from_secs(1);

/// What all the sessions have learned about the tests without a mutant.
#[derive(Default)]
pub struct Controls {
    /// A control does not depend on the mutant, so each round of it serves every mutant that needs the same run.
    runs: Mutex<HashMap<ControlKey, Seen>>,
    /// The tests that have both passed and failed on the unchanged code.
    unreliable: Mutex<BTreeSet<TestId>>,
    /// The tests that have failed under a mutant, and then not borne that out.
    suspects: Mutex<BTreeSet<TestId>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ControlKey {
    question: Question,
    round: u32,
}

/// Does running `tests` in this way fail?
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    start: Start,
    tests: Tests,
    /// The one test whose result counts. With `None`, the first fault does, wherever it is.
    subject: Option<TestId>,
    watch: Watch,
}

/// One run, as far as a question is about it.
#[derive(Clone, Default)]
struct Seen {
    observation: Observation,
    /// The test that the fault was in.
    test: Option<String>,
}

/// The judge's answer to a question.
pub struct Answer {
    pub tally: Tally,
    /// The test that failed with the mutant.
    pub test: Option<String>,
    /// The test that failed without it.
    pub failed_on_control: Option<TestId>,
    /// What the subject used when it ran with the mutant.
    trace: Trace,
    pub grounds: Grounds,
}

impl Answer {
    pub fn is_kill(&self) -> bool {
        matches!(self.tally.conclusion(), Conclusion::Killed(_))
    }

    /// Whether something other than the code decided the run with the mutant.
    pub fn is_obstructed(&self) -> bool {
        self.test.is_some() && matches!(self.tally.conclusion(), Conclusion::Unknown(_))
    }

    pub fn judged(&self) -> Judged {
        Judged::of(self.tally.conclusion(), self.test.clone())
    }
}

impl Controls {
    pub fn unreliable(&self) -> MutexGuard<'_, BTreeSet<TestId>> {
        self.unreliable
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn suspects(&self) -> MutexGuard<'_, BTreeSet<TestId>> {
        self.suspects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<ControlKey, Seen>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A search whose first guess has failed, and has failed in the same way when it was called again.
/// That is the run which the judge would ask for, if it began with the tests that the guess depends on.
pub struct FirstRun(Transcript);

impl FirstRun {
    /// `search` was watched with [`Watch::FirstTest`].
    pub fn of(mut search: Transcript) -> Option<Self> {
        let (second, first) = (search.results.pop()?, search.results.last()?);
        let is_repeated = first.id == second.id
            && first.error.as_ref()?.is_like(second.error.as_ref()?)
            && search.summary().is_some();
        is_repeated.then_some(Self(search))
    }

    fn is_of(&self, tests: &[TestId], record: &Record) -> bool {
        let ran = self.0.results.iter().map(|it| &it.id);
        ran.eq(tests.iter().map(|&test| &record[test].item.id))
    }
}

/// A mutant on one session.
pub struct Trial<'a, 'r, 'w> {
    pub runner: &'a mut Runner<'r, 'w>,
    pub controls: &'a Controls,
    pub site: &'a Site,
    pub start: Start,
}

impl Trial<'_, '_, '_> {
    /// Does `test` notice the mutant, having failed in this way? It runs after the earlier tests whose
    /// leftovers it may meet in the suite, since those could spare it there.
    pub fn judge_test(
        &mut self,
        test: TestId,
        failure: &Observation,
        also_after: &BTreeSet<TestId>,
        mut first_run: Option<FirstRun>,
    ) -> Result<Answer> {
        let record = self.runner.record;
        // A run that is stopped reports no trace, and tracing would only make it take longer.
        let watch = if matches!(failure.outcome, Outcome::Stopped(_)) {
            Watch::Outcomes
        } else {
            Watch::Lines
        };
        let mut predecessors = &record.predecessors(test, &record[test].trace) | also_after;
        loop {
            let earlier = predecessors
                .range(..test)
                .copied()
                .filter(|&other| record[other].is_sound());
            let tests = Tests::Listed(earlier.chain([test]).collect());
            let question = Question {
                start: self.start,
                tests,
                subject: Some(test),
                watch,
            };
            let answer = self.ask(question, 1, first_run.take())?;
            if !answer.is_kill() && !answer.is_obstructed() {
                self.controls.suspects().insert(test);
            }
            // The mutant may have led the test to code that reads other state.
            let known = predecessors.len();
            predecessors.extend(record.predecessors(test, &answer.trace));
            if !answer.is_kill() || predecessors.len() == known {
                return Ok(answer);
            }
        }
    }

    /// Does anything go wrong when `tests` run with the mutant, as it has once?
    pub fn judge_run(&mut self, tests: &Tests, least_rounds: u32) -> Result<Answer> {
        let question = Question {
            start: self.start,
            tests: tests.clone(),
            subject: None,
            watch: Watch::Outcomes,
        };
        self.ask(question, least_rounds, None)
    }

    fn ask(
        &mut self,
        question: Question,
        least_rounds: u32,
        first_run: Option<FirstRun>,
    ) -> Result<Answer> {
        let workspace = self.runner.session.workspace;
        let repeats = Repeats {
            time: REPEAT_TIME,
            ..workspace.policy.luck.repeats(least_rounds)
        };
        let listed = match (&question.tests, question.watch) {
            (Tests::Listed(tests), Watch::Lines) => Some(tests.clone()),
            _ => None,
        };
        let record = self.runner.record;
        let is_as_asked = |run: &FirstRun| listed.as_ref().is_some_and(|it| run.is_of(it, record));
        let mut experiment = Experiment {
            first_run: first_run.filter(is_as_asked),
            runner: self.runner,
            controls: self.controls,
            site: self.site,
            question,
            unchanged: ProjectSources::unchanged(workspace),
            mutated: ProjectSources::as_installed(workspace),
            failed_on_control: None,
            failed_on_variant: None,
            trace: Trace::default(),
            used: Trace::default(),
            time_in_tests: Duration::ZERO,
        };
        let tally = futures_executor::block_on(judge::compare(&mut experiment, &[()], repeats))?
            .tally(&())
            .clone();
        let Experiment {
            failed_on_control,
            failed_on_variant,
            trace,
            used,
            ..
        } = experiment;
        if matches!(tally.conclusion(), Conclusion::FlakyOnControl(_)) {
            self.controls.unreliable().extend(failed_on_control);
        }
        Ok(Answer {
            tally,
            test: failed_on_variant.flatten(),
            failed_on_control,
            trace,
            grounds: listed.map_or(Grounds::WholeSuite, |tests| Grounds::Tests {
                tests,
                trace: Box::new(used),
            }),
        })
    }
}

struct Experiment<'a, 'r, 'w> {
    runner: &'a mut Runner<'r, 'w>,
    controls: &'a Controls,
    site: &'a Site,
    question: Question,
    /// It stands for the first run with the mutant.
    first_run: Option<FirstRun>,
    unchanged: ProjectSources<'a>,
    mutated: ProjectSources<'a>,
    failed_on_control: Option<TestId>,
    /// Set once there has been a fault, to the test that it was in.
    failed_on_variant: Option<Option<String>>,
    trace: Trace,
    /// By all the tests, in every run with the mutant.
    used: Trace,
    /// In the round that is under way.
    time_in_tests: Duration,
}

impl judge::Experiment for Experiment<'_, '_, '_> {
    type Test = ();

    async fn run(&mut self, request: judge::Request<'_, ()>) -> Result<Vec<Round<()>>> {
        let control = self.control(request.rounds_done)?;
        let variant = if control.observation.is_fault() {
            self.failed_on_control = control.test.and_then(|id| self.runner.record.find(&id));
            None
        } else {
            Some(self.variant(&control.observation)?)
        };
        let pair = Pair {
            test: (),
            control: control.observation,
            variant,
        };
        Ok(vec![Round {
            pairs: vec![pair],
            elapsed: std::mem::take(&mut self.time_in_tests),
        }])
    }

    /// Only a kill is repeated. All mutants run under one hash seed, so the order of sets is no luck here.
    /// A killer that only reads the clock is left to the check on its steadiness.
    fn chance(&self, (): &()) -> Chance {
        let (record, luck) = (
            self.runner.record,
            &self.runner.session.workspace.policy.luck,
        );
        let killer = self
            .failed_on_variant
            .as_ref()
            .and_then(|test| record.find(test.as_ref()?));
        let Some(killer) = killer else {
            return Chance::None;
        };
        let reads = |name: &String| {
            record[killer].trace.reads.contains(name) || self.trace.reads.contains(name)
        };
        if luck
            .chance_names
            .iter()
            .chain(&luck.chance_modules)
            .any(reads)
        {
            Chance::Runtime
        } else {
            Chance::None
        }
    }

    fn sources(&self, side: Side) -> &dyn Sources {
        match side {
            Side::Control => &self.unchanged,
            Side::Variant => &self.mutated,
        }
    }
}

impl Experiment<'_, '_, '_> {
    fn control(&mut self, round: u32) -> Result<Seen> {
        let key = ControlKey {
            question: self.question.clone(),
            round,
        };
        if let Some(known) = self.controls.runs().get(&key) {
            return Ok(known.clone());
        }
        let ran = self.runner.run(self.question.plan("as a control", None))?;
        self.time_in_tests += ran.iter().map(Transcript::time_in_tests).sum::<Duration>();
        let seen = self.question.read(ran.as_ref(), self.runner);
        if ran.is_some_and(|ran| !ran.is_disturbed(&self.unchanged)) {
            self.controls.runs().insert(key, seen.clone());
        }
        Ok(seen)
    }

    fn variant(&mut self, control: &Observation) -> Result<Observation> {
        let plan = Plan {
            control_usage: control.usage,
            ..self.question.plan("to confirm a failure", Some(self.site))
        };
        let ran = match self.first_run.take() {
            Some(FirstRun(ran)) => Some(ran),
            None => self.runner.run(plan)?,
        };
        self.time_in_tests += ran.iter().map(Transcript::time_in_tests).sum::<Duration>();
        let seen = self.question.read(ran.as_ref(), self.runner);
        if seen.observation.is_fault() {
            self.failed_on_variant = Some(seen.test);
        }
        let results = ran.map(|ran| ran.results).unwrap_or_default();
        if let Some(last) = results.last() {
            self.trace = last.trace.clone();
        }
        for result in results {
            self.used.add_uses(result.trace);
        }
        Ok(seen.observation)
    }
}

impl Question {
    fn plan<'a>(&'a self, purpose: &'a str, mutant: Option<&'a Site>) -> Plan<'a> {
        let on_failure = if self.subject.is_some() {
            OnFailure::GoOn
        } else {
            OnFailure::Stop
        };
        Plan {
            on_failure,
            watch: self.watch,
            ..Plan::new(purpose, self.start, mutant, &self.tests)
        }
    }

    fn read(&self, ran: Option<&Transcript>, runner: &Runner<'_, '_>) -> Seen {
        let Some(ran) = ran else {
            let why = "The tests could not be brought to the point where the mutant goes in.";
            return Seen {
                observation: Observation::of(Outcome::NotRun(why.into())),
                test: None,
            };
        };
        let all: Vec<_> = ran
            .observations(runner.session.workspace.policy.limits.memory)
            .collect();
        match self.fault(ran, &all, runner.record) {
            Some(Fault { test, seen }) => Seen {
                observation: seen,
                test,
            },
            None => Seen {
                observation: Observation::of_passing(all.iter().map(|(_, seen)| seen)),
                test: None,
            },
        }
    }

    fn fault(
        &self,
        ran: &Transcript,
        all: &[(&str, Observation)],
        record: &Record,
    ) -> Option<Fault> {
        let subject = self
            .subject
            .and_then(|test| all.iter().find(|(id, _)| *id == record[test].item.id));
        match subject {
            Some((id, seen)) => seen.is_fault().then(|| Fault {
                test: Some((*id).to_owned()),
                seen: seen.clone(),
            }),
            None => ran.first_fault(),
        }
    }
}
