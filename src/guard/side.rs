//! Reads what happened on one side of the experiment from the events of its runs.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::prepare::{Snippet, Source};
use crate::common::text::{brief, clip};
use crate::judge::evidence::{Sources, function_of};
use crate::judge::verdict::{self, Cause, Failure, Outcome};
use crate::sandbox::policy::Limits;
use crate::sandbox::snippet::protocol::{
    CODE_FILE, Ending, Event, Exception, Finished, Link, Run, TEST_FILE, TOP_LEVEL,
};

#[derive(Debug, Clone)]
pub struct Observed {
    pub id: String,
    pub outcome: Outcome,
    pub assertions: u64,
    pub failed_assertions: u64,
    /// The top level failed only because a test that it called did.
    pub from_test: bool,
    /// The limit that ended it.
    limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Limit {
    Cpu,
    Wall,
    Memory,
}

pub struct Side<'a> {
    snippet: &'a Snippet,
    pub code: &'a Source,
    pub limits: &'a Limits,
    /// Why no test could start.
    pub unloadable: Option<String>,
    /// In the order in which they ran.
    pub tests: Vec<Observed>,
    positions: HashMap<String, usize>,
    /// `None` while the last run was cut short.
    pub finished: Option<Finished>,
    pub elapsed: Duration,
    address_space: u64,
    pub output: String,
}

impl<'a> Side<'a> {
    pub fn new(snippet: &'a Snippet, code: &'a Source, limits: &'a Limits) -> Self {
        let (tests, positions, output) = Default::default();
        Self {
            snippet,
            code,
            limits,
            unloadable: None,
            tests,
            positions,
            finished: None,
            elapsed: Duration::ZERO,
            address_space: 0,
            output,
        }
    }

    pub fn absorb(&mut self, run: Run) {
        self.elapsed += run.elapsed;
        self.address_space = self.address_space.max(run.address_space);
        if self.tests.is_empty() {
            self.output = run.output;
        }
        let mut running = None;
        for event in run.events {
            match event {
                Event::Unloadable { file, error } => {
                    self.unloadable = Some(self.load_failure(&file, &error))
                }
                Event::Started(id) => running = Some(id),
                Event::Ended(result) => {
                    let outcome = match result.outcome(self, self.limits.output_characters) {
                        // As `pytest.importorskip` puts it.
                        Outcome::Skipped(why) if why.starts_with("could not import") => {
                            Outcome::Void(format!(
                                "test_code needs a library that is not installed: {why}."
                            ))
                        }
                        outcome => outcome,
                    };
                    let limit =
                        matches!(&outcome, Outcome::Failed(it) if it.cause == Cause::Memory)
                            .then_some(Limit::Memory);
                    let (assertions, failed_assertions) =
                        (result.assertions.min(1 << 40), result.failed_assertions);
                    self.add(Observed {
                        id: result.id,
                        outcome,
                        assertions,
                        failed_assertions,
                        from_test: result.from_test,
                        limit,
                    });
                }
                Event::Ready(_) | Event::Failed(_) | Event::Finished(_) => {}
            }
        }
        let (cause, limit, what) = match run.ending {
            Ending::Finished(finished) => return self.finished = Some(finished),
            Ending::OutOfCpu => (
                Some(Cause::Timeout),
                Some(Limit::Cpu),
                format!(
                    "it is still running after {:?} of CPU time",
                    self.limits.cpu
                ),
            ),
            Ending::OutOfTime => (
                Some(Cause::Timeout),
                Some(Limit::Wall),
                format!("it is still waiting after {:?}", self.limits.wall),
            ),
            Ending::Crashed(how) => (Some(Cause::Crash), None, how),
            Ending::Over(total) => (
                None,
                None,
                format!("it passed the sandbox's limit on {total}"),
            ),
        };
        let Some(id) = running else {
            return self.unloadable = Some(format!("{} does not load: {what}.", self.code.name));
        };
        let outcome = match cause {
            Some(cause) => Outcome::Failed(Failure {
                cause,
                error: format!("Stopped: {what}"),
                clause: what,
            }),
            None => Outcome::Void(format!(
                "The run of test_code on {} was stopped because {what}. Make the test smaller.",
                self.code.name
            )),
        };
        self.add(Observed {
            id,
            outcome,
            assertions: 0,
            failed_assertions: 0,
            from_test: false,
            limit,
        });
    }

    /// A test can be reported twice, as the top level is by a second run. Its first fault stands.
    fn add(&mut self, mut test: Observed) {
        test.id = clip(&test.id, 500).into_owned();
        match self.positions.get(&test.id).map(|&at| &mut self.tests[at]) {
            Some(known) if known.outcome == Outcome::Passed => {
                *known = Observed {
                    assertions: known.assertions.max(test.assertions),
                    ..test
                }
            }
            Some(_) => {}
            None => {
                self.positions.insert(test.id.clone(), self.tests.len());
                self.tests.push(test);
            }
        }
    }

    fn load_failure(&self, file: &str, error: &Exception) -> String {
        let (name, head) = (self.label(file), error.head());
        let line = error
            .places
            .last()
            .map(|(_, line)| format!(" line {line}"))
            .unwrap_or_default();
        error
            .obstacle(self)
            .unwrap_or_else(|| match head.is("SyntaxError") || file == TEST_FILE {
                true => format!(
                    "{name}{line} does not compile: {}.",
                    brief(&head.summary(), 200)
                ),
                false => format!(
                    "{name}{line} fails before the test can start: {}.",
                    brief(&head.summary(), 200)
                ),
            })
    }

    pub fn get(&self, id: &str) -> Option<&Observed> {
        self.positions.get(id).map(|&at| &self.tests[at])
    }

    /// The first test that failed or was void, or the top level if the code did not load.
    pub fn first_fault(&self) -> Option<(String, Outcome)> {
        let fault = self
            .tests
            .iter()
            .find(|test| matches!(test.outcome, Outcome::Failed(_) | Outcome::Void(_)));
        let of_loading = self
            .unloadable
            .clone()
            .map(|why| (TOP_LEVEL.to_owned(), Outcome::Void(why)));
        of_loading.or_else(|| fault.map(|test| (test.id.clone(), test.outcome.clone())))
    }

    /// Whether a test hung or crashed, so that another run could reach the tests after it.
    pub fn can_resume(&self) -> bool {
        self.finished.is_none()
            && self.unloadable.is_none()
            && self.tests.last().is_some_and(|last| last.id != TOP_LEVEL)
    }

    /// What this side, without the fix, shows about a test that ran with it. `None` if it was never reached.
    pub fn counterpart(&self, test: &Observed, with_fix: &Side<'_>) -> Option<Outcome> {
        let id = &test.id;
        // The parameters of a test can come from the code, or from chance, and so differ between sides.
        let other_case = || {
            let cases = self.tests.iter().filter(|it| {
                function_of(&it.id) == function_of(id) && with_fix.get(&it.id).is_none()
            });
            cases.min_by_key(|it| it.outcome == Outcome::Passed)
        };
        let top_level_failed = self
            .get(TOP_LEVEL)
            .is_some_and(|top| top.outcome.passed() == Some(false));
        match self.get(id).or_else(other_case) {
            Some(other) if test.outcome == Outcome::Passed => Some(self.weigh(other, with_fix)),
            Some(other) => Some(other.outcome.clone()),
            None if top_level_failed => None,
            None => self
                .finished
                .as_ref()
                .map(|_| Outcome::Skipped("it does not exist without the fix".into())),
        }
    }

    /// Hitting a limit is evidence only if the run with the fix stayed far from it.
    fn weigh(&self, test: &Observed, with_fix: &Side<'_>) -> Outcome {
        let (Some(limit), Some(used)) = (test.limit, &with_fix.finished) else {
            return test.outcome.clone();
        };
        let (used, most, what) = match limit {
            Limit::Cpu => (used.cpu_seconds, self.limits.cpu.as_secs_f64(), "time"),
            Limit::Wall => (
                with_fix.elapsed.as_secs_f64(),
                self.limits.wall.as_secs_f64(),
                "time",
            ),
            Limit::Memory => (
                with_fix.address_space as f64,
                self.limits.memory as f64,
                "memory",
            ),
        };
        if verdict::has_wide_margin(used, most) {
            return test.outcome.clone();
        }
        Outcome::Void(format!(
            "test_code hits the {what} limit on broken_code, but uses {:.0}% of it on fixed_code too, which is too close to count. \
             Make the run with the fix, imports included, need under 10%.",
            used / most * 100.0
        ))
    }
}

impl Sources for Side<'_> {
    fn label(&self, file: &str) -> String {
        if file == CODE_FILE {
            self.code.name
        } else {
            self.snippet.test.name
        }
        .to_owned()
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

    fn advice_on_missing_module(&self) -> &'static str {
        "If it is a library, install it for claimcheck's interpreter, which `--python` sets and `claimcheck doctor` shows. If it means the code, take from it only \
         names that the code defines, and do not also use them bare."
    }

    fn advice_on_denial(&self, _: &Link) -> String {
        "A snippet has only its scratch folder and a few threads, so replace the rest with a stand-in.".into()
    }
}
