//! Gathers the facts about one version of a snippet. It may take several runs: after a test that
//! hangs or crashes, the others are run again without it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::prepare::{Snippet, Source};
use crate::common::text::clip;
use crate::judge::facts::{Hindrances, Link, Observation, Outcome, Usage};
use crate::judge::rows::Row;
use crate::judge::{Sources, Withheld, is_disturbed};
use crate::sandbox::policy::Limits;
use crate::sandbox::results::TestResult;
use crate::sandbox::snippet::protocol::{
    CODE_FILE, Ending, Event, Finished, Run, TEST_FILE, TOP_LEVEL,
};

#[derive(Debug, Clone, Default)]
pub struct TestRun {
    pub id: String,
    pub parameters: String,
    pub seen: Observation,
    pub failed_assertions: u64,
    /// The top level failed only because a test that it called did.
    pub from_test: bool,
}

/// Why no test could start.
pub struct LoadFault {
    /// One of the runner's two file names.
    pub file: String,
    pub seen: Observation,
}

#[derive(Default)]
pub struct Runs {
    pub load_fault: Option<LoadFault>,
    /// In the order in which they ran.
    pub tests: Vec<TestRun>,
    positions: HashMap<String, usize>,
    /// `None` while the last run was cut short.
    pub finished: Option<Finished>,
    pub elapsed: Duration,
    address_space: u64,
    pub output: String,
}

impl TestRun {
    fn of(result: TestResult) -> Self {
        let mut seen = result.observation();
        // As `pytest.importorskip` puts it. A snippet has no other environment in which it would run.
        if let Some(why) = result
            .skipped
            .filter(|why| why.starts_with("could not import"))
        {
            seen.outcome = Outcome::NotRun(format!(
                "test_code needs a library that is not installed: {why}."
            ));
        }
        Self {
            id: result.id,
            parameters: result.parameters,
            seen,
            failed_assertions: result.failed_assertions,
            from_test: result.from_test,
        }
    }

    pub fn row(&self) -> Row<'_> {
        Row {
            id: &self.id,
            parameters: &self.parameters,
        }
    }
}

impl Runs {
    pub fn add(&mut self, run: Run, limits: &Limits) {
        self.elapsed += run.elapsed;
        self.address_space = self.address_space.max(run.address_space);
        if self.tests.is_empty() {
            self.output = run.output;
        }
        // The test that is under way, and what it has told of so far.
        let (mut running, mut hindrances) = (None, Hindrances::default());
        for event in run.events {
            match event {
                Event::Unloadable(error) => {
                    let seen = error.observation(Outcome::Raised);
                    self.load_fault = Some(LoadFault {
                        file: error.file,
                        seen,
                    });
                }
                Event::Started(id) => (running, hindrances) = (Some(id), Hindrances::default()),
                Event::Denied(error) => hindrances.add_denial(error),
                Event::Signalling(()) => hindrances.has_sent_a_signal = true,
                Event::Ended(result) => self.add_test(TestRun::of(*result)),
                Event::Ready(_)
                | Event::Failed(_)
                | Event::Observed(_)
                | Event::MutantEnded(())
                | Event::Finished(_) => {}
            }
        }
        match run.ending {
            Ending::Finished(finished) => self.finish(finished, limits),
            Ending::Stopped(stop) => {
                let seen = Observation {
                    hindrances,
                    ..Observation::of(Outcome::Stopped(stop))
                };
                match running {
                    Some(id) => self.add_test(TestRun {
                        id,
                        seen,
                        ..TestRun::default()
                    }),
                    None => {
                        self.load_fault = Some(LoadFault {
                            file: CODE_FILE.into(),
                            seen,
                        })
                    }
                }
            }
        }
    }

    /// A snippet's limits are on the whole run, so each test counts as having used all that the run did.
    fn finish(&mut self, finished: Finished, limits: &Limits) {
        let share_of_memory_limit = self.address_space as f64 / limits.memory as f64;
        for test in &mut self.tests {
            test.seen.usage = Usage {
                cpu: finished.cpu,
                wall: self.elapsed,
                share_of_memory_limit,
            };
        }
        self.finished = Some(finished);
    }

    /// A test can be reported twice, as the top level is by a second run. Its first fault stands.
    pub(super) fn add_test(&mut self, mut test: TestRun) {
        test.id = clip(&test.id, 500).into_owned();
        match self.positions.get(&test.id).map(|&at| &mut self.tests[at]) {
            Some(known) if known.seen.has_passed() => {
                test.seen.assertions = test.seen.assertions.max(known.seen.assertions);
                *known = test;
            }
            Some(_) => {}
            None => {
                self.positions.insert(test.id.clone(), self.tests.len());
                self.tests.push(test);
            }
        }
    }

    pub fn get(&self, id: &str) -> Option<&TestRun> {
        self.positions.get(id).map(|&at| &self.tests[at])
    }

    pub fn assertions(&self) -> u64 {
        self.tests.iter().map(|test| test.seen.assertions).sum()
    }

    /// The first thing that went wrong, with the test that it happened in.
    pub fn first_fault(&self) -> Option<(Option<&str>, &Observation)> {
        if let Some(fault) = &self.load_fault {
            return Some((None, &fault.seen));
        }
        let test = self.tests.iter().find(|test| test.seen.is_fault())?;
        Some((Some(&test.id), &test.seen))
    }

    /// What shows that something from outside has disturbed a run, if anything does.
    pub fn disturbance(&self) -> Option<&Observation> {
        let of_loading = self.load_fault.iter().map(|fault| &fault.seen);
        let of_tests = self.tests.iter().map(|test| &test.seen);
        of_loading.chain(of_tests).find(|seen| is_disturbed(seen))
    }

    /// Whether a test hung or crashed, so that another run could reach the tests after it.
    pub fn can_resume(&self) -> bool {
        self.finished.is_none()
            && self.load_fault.is_none()
            && self.tests.last().is_some_and(|last| last.id != TOP_LEVEL)
    }
}

/// One version of a snippet's code with its test, as the judge asks about them.
#[derive(Clone, Copy)]
pub struct SnippetSources<'a> {
    pub snippet: &'a Snippet,
    pub code: &'a Source,
    pub origin: Origin,
}

/// Who wrote a version of the code.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    User,
    Mutation,
}

impl Sources for SnippetSources<'_> {
    fn label(&self, file: &str) -> String {
        let source = if file == CODE_FILE {
            self.code
        } else {
            &self.snippet.test
        };
        source.name.to_owned()
    }

    fn is_test(&self, file: &str) -> bool {
        file == TEST_FILE
    }

    fn statement(&self, file: &str, line: u32) -> Option<String> {
        self.snippet
            .test
            .statement(line)
            .filter(|_| self.is_test(file))
    }

    fn new_names(&self) -> &BTreeSet<String> {
        &self.snippet.new_names
    }

    fn advice_on_missing_module(&self) -> Option<&'static str> {
        (self.origin == Origin::User).then_some(
            "If it is a library, install it for claimcheck's interpreter, which `--python` sets and \
             `claimcheck doctor` shows. If it means the code, take from it only names that the code \
             defines, and do not also use them bare.",
        )
    }

    fn advice_on_denial(&self, _: &Link) -> String {
        "A snippet has only its scratch folder and a few threads, so replace the rest with a stand-in.".into()
    }

    fn is_withheld(&self, _: Withheld<'_>) -> bool {
        false
    }
}
