//! Runs some tests on one version of a project, going on past any that hang or crash.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::suite::Suite;
use crate::common::error::{Error, Result};
use crate::common::text::brief;
use crate::judge::evidence::{Sources, function_of};
use crate::judge::verdict::{self, Cause, Failure, Outcome};
use crate::project::copy::Overlay;
use crate::project::workspace::Workspace;
use crate::sandbox::project::protocol::{Hold, Item, Load, Step};
use crate::sandbox::snippet::protocol::{Ending, Link, TestResult, Total};
use crate::suite::session::{Patience, Session};
use crate::suite::transcript::{Transcript, advice_on_denial};

/// A run without the change gets ten times what the run with it took, and at least this.
const LEAST_CPU: Duration = Duration::from_secs(5);
const LEAST_WALL: Duration = Duration::from_secs(10);
const MOST_RESUMPTIONS: usize = 50;

/// The test files to run, and how to read what they report.
pub struct Tests<'a> {
    pub workspace: &'a Workspace<'a>,
    pub suite: &'a Suite,
    /// With `None`, the whole suite.
    pub files: Option<&'a BTreeSet<String>>,
    pub load: Load,
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub outcome: Outcome,
    pub assertions: u64,
    cpu: Duration,
    wall: Duration,
}

#[derive(Debug, Default)]
pub struct Side {
    /// By the ids that the tests were asked for under.
    pub seen: HashMap<String, Seen>,
    pub modules: Vec<(String, String)>,
    loading: Duration,
    memory_bytes: u64,
}

/// The time limits of a run: the policy's, or those that follow from the run with the change.
struct Allowance<'a> {
    most: Duration,
    baseline: Option<&'a Side>,
    /// From this run's ids to the baseline's.
    asked_as: HashMap<String, &'a str>,
}

impl Allowance<'_> {
    fn limit(&self, test: Option<&str>, least: Duration, used: fn(&Seen) -> Duration) -> Duration {
        let Some(baseline) = self.baseline else {
            return self.most;
        };
        let seen = test.and_then(|test| baseline.seen.get(*self.asked_as.get(test)?));
        least.max(seen.map_or(baseline.loading, used) * 10)
    }

    fn cpu_seconds(&self, test: Option<&str>) -> f64 {
        self.limit(test, LEAST_CPU, |seen| seen.cpu).as_secs_f64()
    }
}

impl Patience for Allowance<'_> {
    fn wall_limit(&self, test: Option<&str>) -> Duration {
        self.limit(test, LEAST_WALL, |seen| seen.wall)
    }
}

impl<'a> Tests<'a> {
    pub fn new(
        workspace: &'a Workspace<'a>,
        suite: &'a Suite,
        files: Option<&'a BTreeSet<String>>,
        new_names: BTreeSet<String>,
    ) -> Self {
        Self {
            workspace,
            suite,
            files,
            load: Load {
                instrumented: suite.instrumented(),
                new_names,
                describe: true,
                ..Load::default()
            },
        }
    }

    fn allowance<'b>(&self, baseline: Option<&'b Side>) -> Allowance<'b> {
        Allowance {
            most: self.workspace.policy.limits.wall,
            baseline,
            asked_as: HashMap::new(),
        }
    }

    /// Leaves `session` holding the collected tests, if it got that far.
    pub fn collect(&self, session: &mut Session<'_>, overlay: &Overlay) -> Result<Transcript> {
        self.collect_some(session, overlay, &[], None)
    }

    /// Collects enough to run `wanted`, if they are there.
    fn collect_for(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        wanted: &[&Item],
        baseline: Option<&Side>,
    ) -> Result<Transcript> {
        let named: Vec<_> = wanted.iter().map(|item| item.id.as_str()).collect();
        let loaded = self.collect_some(session, overlay, &named, baseline)?;
        let found: BTreeSet<_> = loaded
            .collection
            .iter()
            .flat_map(|it| &it.items)
            .map(|it| function_of(&it.id))
            .collect();
        let is_accounted_for = |item: &&Item| {
            found.contains(function_of(&item.id))
                || loaded
                    .uncollectable
                    .iter()
                    .any(|(file, _)| *file == item.file)
        };
        // A plugin may give a test another name than its function's.
        if wanted.iter().all(is_accounted_for) {
            Ok(loaded)
        } else {
            self.collect_some(session, overlay, &[], baseline)
        }
    }

    /// Given any `named` tests, it imports the same files but makes only their functions into items.
    fn collect_some(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        named: &[&str],
        baseline: Option<&Side>,
    ) -> Result<Transcript> {
        let allowance = self.allowance(baseline);
        let step = Step {
            hold: Some(Hold::Collected),
            load: Some(&self.load),
            files: self.files,
            collect_only_named: true,
            tests: &named.iter().map(|&id| (id, 0.0)).collect::<Vec<_>>(),
            cpu_seconds: allowance.cpu_seconds(None),
            ..Step::default()
        };
        session.take_afresh(&step, overlay, &allowance)
    }

    /// Runs `wanted`, which are among the `reference` items. `collected` is what `session` already holds, if anything.
    pub fn run(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        (wanted, reference): (&[&Item], &[Item]),
        mut collected: Option<Transcript>,
        baseline: Option<&Side>,
    ) -> Result<Side> {
        let mut side = Side::default();
        for _ in 0..=MOST_RESUMPTIONS {
            let remaining: Vec<_> = wanted
                .iter()
                .copied()
                .filter(|item| !side.seen.contains_key(&item.id))
                .collect();
            if remaining.is_empty() {
                return Ok(side);
            }
            let loaded = collected.take().map_or_else(
                || self.collect_for(session, overlay, &remaining, baseline),
                Ok,
            )?;
            side.loading = loaded.elapsed;
            let present = counterparts(
                reference,
                loaded.collection.as_ref().map_or(&[], |it| &it.items),
            );
            let mut allowance = self.allowance(baseline);
            let mut plan = Vec::new();
            for item in remaining {
                match present.get(item.id.as_str()) {
                    _ if item.is_deselected => side.add(
                        &item.id,
                        Outcome::Skipped("pytest's options deselect it".into()),
                    ),
                    Some(&id) => {
                        allowance.asked_as.insert(id.to_owned(), &item.id);
                        plan.push((id, allowance.cpu_seconds(Some(id))));
                    }
                    None => side.add(&item.id, self.absence(item, &loaded)),
                }
            }
            // Forking leaves the collected tests for another run, but would lose any thread that loading has started.
            let can_fork =
                baseline.is_some() && loaded.collection.as_ref().is_some_and(|it| it.threads == 1);
            let step = Step {
                in_place: !can_fork,
                tests: &plan,
                measure: true,
                ..Step::default()
            };
            let Some(ran) = loaded
                .collection
                .as_ref()
                .map(|_| session.take(&step, overlay, &allowance))
                .transpose()?
                .flatten()
            else {
                continue;
            };
            let mut has_failed = false;
            for mut result in ran.results {
                // What a failed test leaves half done can fail the next, which must not pass for a guard.
                if result.error.is_some()
                    && std::mem::replace(&mut has_failed, true)
                    && baseline.is_some()
                {
                    let alone =
                        self.run_alone(session, overlay, &result.id, &allowance, can_fork)?;
                    result = alone
                        .filter(|alone| alone.error.is_none())
                        .unwrap_or(result);
                }
                if let Some(&id) = allowance.asked_as.get(&result.id) {
                    let seconds = |seconds| {
                        Duration::try_from_secs_f64(seconds)
                            .unwrap_or_default()
                            .min(allowance.most)
                    };
                    let (cpu, wall) = (seconds(result.cpu_seconds), seconds(result.wall_seconds));
                    side.seen.insert(
                        id.to_owned(),
                        Seen {
                            outcome: self.outcome(&result, baseline),
                            assertions: result.assertions,
                            cpu,
                            wall,
                        },
                    );
                }
            }
            if let Some((Some(test), ending)) = &ran.cut
                && let Some(&id) = allowance.asked_as.get(test)
            {
                side.add(
                    id,
                    stopped(
                        ending,
                        baseline.is_some_and(|it| !self.has_memory_to_spare(it)),
                    ),
                );
            } else if let Some(refusal) = ran.refusal {
                return Err(Error::Failed(format!(
                    "pytest stopped in mid-run: {}",
                    brief(&refusal, 600)
                )));
            }
            if let Some(summary) = ran.summary {
                (side.modules, side.memory_bytes) = (summary.modules, summary.memory_bytes);
            }
        }
        for item in wanted
            .iter()
            .filter(|item| !side.seen.contains_key(&item.id))
            .collect::<Vec<_>>()
        {
            side.add(
                &item.id,
                Outcome::Void(
                    "It was not run, because too many tests before it hung or crashed.".into(),
                ),
            );
        }
        Ok(side)
    }

    fn run_alone(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        id: &str,
        allowance: &Allowance<'_>,
        can_fork: bool,
    ) -> Result<Option<TestResult>> {
        if session.held_at().is_none()
            && self
                .collect_some(session, overlay, &[], allowance.baseline)?
                .collection
                .is_none()
        {
            return Ok(None);
        }
        let step = Step {
            in_place: !can_fork,
            tests: &[(id, allowance.cpu_seconds(Some(id)))],
            measure: true,
            ..Step::default()
        };
        Ok(session
            .take(&step, overlay, allowance)?
            .and_then(|mut ran| ran.results.pop()))
    }

    fn has_memory_to_spare(&self, baseline: &Side) -> bool {
        verdict::has_wide_margin(
            baseline.memory_bytes as f64,
            self.workspace.policy.limits.memory as f64,
        )
    }

    fn outcome(&self, result: &TestResult, baseline: Option<&Side>) -> Outcome {
        let outcome = result.outcome(self, self.workspace.policy.limits.output_characters);
        let Outcome::Failed(failure) = &outcome else {
            return outcome;
        };
        // A denial in another process reaches the test only as text.
        let denial = [
            "[Errno 1] Operation not permitted",
            "[Errno 13] Permission denied",
            "[Errno 38]",
        ];
        let said = result
            .stderr
            .lines()
            .chain(failure.error.lines())
            .find(|line| denial.iter().any(|words| line.contains(words)));
        match (said.filter(|_| result.spawned), baseline) {
            (Some(line), _) => Outcome::Void(format!(
                "The sandbox denied something to a process that the test started: {}. {}",
                brief(line, 200),
                "If that is the network or multiprocessing, pass `--allow network` or `--allow ipc`."
            )),
            (_, Some(baseline))
                if failure.cause == Cause::Memory && !self.has_memory_to_spare(baseline) =>
            {
                stopped(&Ending::Over(Total::Memory), true)
            }
            _ => outcome,
        }
    }

    /// What it means that `item` was not among the tests collected.
    fn absence(&self, item: &Item, loaded: &Transcript) -> Outcome {
        let failure = |clause: String| {
            Outcome::Failed(Failure {
                cause: Cause::MissingName,
                error: clause.clone(),
                clause,
            })
        };
        let error = loaded
            .uncollectable
            .iter()
            .find(|(file, _)| crate::project::paths::is_beneath(&item.file, file));
        match (error, &loaded.collection) {
            (Some((_, error)), _) => match error.obstacle(self) {
                Some(obstacle) => Outcome::Void(obstacle),
                None => failure(format!(
                    "its file cannot be collected: {}{}",
                    brief(&error.head().summary(), 200),
                    error.place(self)
                )),
            },
            (None, None) => failure("pytest cannot load the tests".into()),
            (None, Some(collection))
                if collection
                    .items
                    .iter()
                    .any(|it| function_of(&it.id) == function_of(&item.id)) =>
            {
                failure("the code does not provide this parameter".into())
            }
            (None, Some(_)) => Outcome::Skipped("it is not collected".into()),
        }
    }
}

impl Side {
    fn add(&mut self, id: &str, outcome: Outcome) {
        self.seen.insert(
            id.to_owned(),
            Seen {
                outcome,
                assertions: 0,
                cpu: Duration::ZERO,
                wall: Duration::ZERO,
            },
        );
    }
}

fn stopped(ending: &Ending, is_short_of_memory: bool) -> Outcome {
    let (cause, clause) = match ending {
        Ending::OutOfCpu | Ending::OutOfTime => {
            (Cause::Timeout, "it does not finish in time".to_owned())
        }
        Ending::Crashed(how) => (Cause::Crash, how.clone()),
        Ending::Over(Total::Memory) if !is_short_of_memory => {
            (Cause::Memory, "it runs out of memory".to_owned())
        }
        Ending::Over(total) => {
            return Outcome::Void(format!(
                "It passed the sandbox's limit on {total}, which `--policy` can raise."
            ));
        }
        Ending::Finished(_) => return Outcome::Passed,
    };
    Outcome::Failed(Failure {
        cause,
        error: clause.clone(),
        clause,
    })
}

/// Each reference item's id among `items`. Ids that hold the time or an address differ in every process, so
/// a function with as many cases as before has its others matched by position.
fn counterparts<'a, 'b>(reference: &'a [Item], items: &'b [Item]) -> HashMap<&'a str, &'b str> {
    fn by_function(items: &[Item]) -> HashMap<&str, Vec<&str>> {
        let mut cases: HashMap<_, Vec<_>> = HashMap::new();
        items.iter().for_each(|item| {
            cases
                .entry(function_of(&item.id))
                .or_default()
                .push(item.id.as_str())
        });
        cases
    }
    let (mut present, mut found) = (by_function(items), HashMap::new());
    for (function, wanted) in by_function(reference) {
        let cases = present.remove(function).unwrap_or_default();
        let (known, ids): (BTreeSet<&str>, BTreeSet<&str>) = (
            wanted.iter().copied().collect(),
            cases.iter().copied().collect(),
        );
        let mut others = cases
            .iter()
            .filter(|id| cases.len() == wanted.len() && !known.contains(*id));
        found.extend(
            wanted
                .iter()
                .filter_map(|&id| Some((id, *ids.get(id).or_else(|| others.next())?))),
        );
    }
    found
}

impl Sources for Tests<'_> {
    fn label(&self, file: &str) -> String {
        file.to_owned()
    }

    fn is_test(&self, file: &str) -> bool {
        self.workspace.layout.is_test_file(file)
    }

    fn statement(&self, file: &str, line: u32) -> Option<String> {
        self.suite.statement(file, line)
    }

    fn new_names(&self) -> &BTreeSet<String> {
        &self.load.new_names
    }

    fn advice_on_missing_module(&self) -> &'static str {
        "Install it in the project's environment."
    }

    fn advice_on_denial(&self, denial: &Link) -> String {
        advice_on_denial(denial).into()
    }
}
