//! Searches for the tests that a project lacks, on all of its sessions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::draft::Draft;
use super::fault::Fault;
use super::replay::{self, Replay};
use super::runs::{FileUnderTest, Sessions};
use super::search::Search;
use super::test_file::{Style, TestFile};
use super::{Suggestion, with_distinct_names};
use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::judge::facts::Usage;
use crate::project::copy::Overlay;
use crate::project::framework::Framework;
use crate::project::listing::Listing;
use crate::project::paths::relative_to;
use crate::project::workspace::Workspace;
use crate::python::encoding::Encoding;
use crate::python::source;
use crate::sandbox::observing::{Dotted, Task};
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::threads::share_out;

const MOST_FILES: usize = 2;
const MOST_TESTS: usize = 40;
/// Following a test makes it several times slower. The first is followed whatever it takes.
const MOST_TIME_TO_FOLLOW: Duration = Duration::from_millis(300);

/// A variant of the project that no test notices.
pub struct Unnoticed {
    /// For `--verbose`.
    pub label: String,
    pub overlay: Overlay,
}

pub struct Effort<'a> {
    /// The search for one variant begins no new wave after this long.
    pub patience: Duration,
    pub monitor: &'a Monitor,
}

/// One answer for each variant, with its file relative to `folder`. A search that fails or is cancelled finds nothing.
pub fn for_project(
    sessions: &mut [Session<'_>],
    record: &Record,
    variants: &[Unnoticed],
    folder: &str,
    Effort { patience, monitor }: Effort<'_>,
) -> Vec<Option<Suggestion>> {
    let workspace = sessions[0].workspace;
    let project = Project {
        workspace,
        record,
        patience,
        test_files: test_files(workspace, record),
        code_files: variants
            .iter()
            .flat_map(|it| it.overlay.keys())
            .cloned()
            .collect(),
        replays: Mutex::default(),
    };
    let found = Mutex::new(BTreeMap::new());
    let mut workers: Vec<_> = sessions
        .iter_mut()
        .take(variants.len())
        .map(|it| Sessions::new(it, record))
        .collect();
    let _ = share_out(
        &mut workers,
        variants.iter().enumerate(),
        |sessions, (position, variant)| {
            let started = Instant::now();
            let result = project.search(sessions, &variant.overlay);
            tracing::debug!(target: RUN_EVENTS, "Searched {:.3} s for a test of {}: {}", started.elapsed().as_secs_f64(), variant.label, match &result {
                Ok(Some(_)) => "found".into(),
                Ok(None) => "none".into(),
                Err(error) => error.to_string(),
            });
            let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
            found.insert(position, result.ok().flatten());
            monitor.report("Looking for the missing tests", found.len(), variants.len());
            sessions.go_on()
        },
    );
    let mut found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    let drafts: Vec<_> = (0..variants.len())
        .map(|at| found.remove(&at).flatten())
        .collect();
    let drafts = drafts
        .iter()
        .map(|it| it.as_ref().map(|(file, draft)| (file, draft)));
    let mut suggestions = with_distinct_names(drafts);
    for suggestion in suggestions.iter_mut().flatten() {
        suggestion.file = suggestion
            .file
            .take()
            .map(|it| relative_to(&it, folder).unwrap_or(&it).to_owned());
    }
    suggestions
}

/// Those that are named as test files, and any other in which the framework has found a test, such as `test.py`.
fn test_files(workspace: &Workspace<'_>, record: &Record) -> BTreeSet<String> {
    let by_name = workspace.listing.files.iter();
    let by_name = by_name.filter(|it| workspace.layout.is_test_file(it));
    let items = record.iter().map(|(_, test)| &test.item);
    let with_tests = items
        .filter(|it| it.doctest_line.is_none())
        .map(|it| &it.file);
    let all = by_name.chain(with_tests).filter(|it| it.ends_with(".py"));
    all.cloned().collect()
}

/// `None` unless it can be written back exactly as it is.
pub fn read_test_file(listing: &Listing, path: &str, style: Style) -> Option<(TestFile, Encoding)> {
    let bytes = listing.read(path)?;
    let encoding = Encoding::of(&bytes).ok()?;
    let text = encoding.decode(&bytes).ok()?.into_owned();
    let text = Some(text).filter(|it| encoding.encode(it) == bytes)?;
    let mut file = TestFile::new(path, text, style)?;
    file.conventions.needs_ascii = encoding != Encoding::UTF_8;
    Some((file, encoding))
}

struct Project<'a> {
    workspace: &'a Workspace<'a>,
    record: &'a Record,
    patience: Duration,
    test_files: BTreeSet<String>,
    /// Those that any variant changes.
    code_files: BTreeSet<String>,
    /// Each test is followed once, for all variants.
    replays: Mutex<HashMap<TestId, Arc<Vec<Replay>>>>,
}

impl Project<'_> {
    fn search(
        &self,
        sessions: &mut Sessions<'_, '_>,
        variant: &Overlay,
    ) -> Result<Option<(TestFile, Draft)>> {
        let listing = self.workspace.listing;
        let fault = variant
            .iter()
            .filter(|(path, _)| path.ends_with(".py"))
            .find_map(|(path, blob)| {
                let text = source::decode(&blob.as_ref()?.bytes).ok()?;
                Fault::between(path, &listing.read_text(path)?, &text)
            });
        let Some(mut fault) = fault else {
            return Ok(None);
        };
        let modules = self
            .record
            .summary
            .modules
            .iter()
            .filter(|it| it.file == fault.file);
        fault.module = modules
            .filter_map(|it| Dotted::try_from(it.name.clone()).ok())
            .map(|it| it.as_str().to_owned())
            .next();
        let style = match self.workspace.framework {
            Framework::Pytest => Style::Pytest,
            Framework::Unittest { .. } | Framework::Django { .. } => Style::Unittest,
        };
        let deadline = Instant::now() + self.patience;
        for tests in self.tests_by_file(&fault).into_iter().take(MOST_FILES) {
            let Some((file, encoding)) =
                read_test_file(listing, &self.record[tests[0]].item.file, style.clone())
            else {
                continue;
            };
            let mut subject = FileUnderTest {
                sessions,
                file: &file,
                encoding,
                variant,
                fault: &fault,
                test_files: &self.test_files,
                neighbour: &self.record[tests[0]].item.id,
                deadline,
            };
            let replays = self.replays(&mut subject, &tests)?;
            let replays: Vec<_> = replays.iter().flat_map(|it| it.iter()).collect();
            if let Some(draft) =
                futures_executor::block_on(Search::new(&mut subject, &fault, &file).run(&replays))?
            {
                return Ok(Some((file, draft)));
            }
            if Instant::now() > deadline {
                break;
            }
        }
        Ok(None)
    }

    /// The tests to start from, in the files that have most of those that come closest.
    fn tests_by_file(&self, fault: &Fault) -> Vec<Vec<TestId>> {
        let record = self.record;
        let is_usable = |test: &TestId| {
            let test = &record[*test];
            test.evidence == crate::judge::Evidence::Passed
                && self.test_files.contains(&test.item.file)
                && test.item.doctest_line.is_none()
        };
        let (mut files, mut seen): (Vec<(&str, Vec<TestId>)>, _) = (Vec::new(), BTreeSet::new());
        for lines in fault.circles.iter() {
            let running: BTreeSet<_> = lines
                .iter()
                .flat_map(|&line| record.running(&fault.file, line..=line))
                .collect();
            let mut by_file: BTreeMap<&str, Vec<TestId>> = BTreeMap::new();
            for test in running
                .into_iter()
                .filter(|it| is_usable(it) && seen.insert(*it))
            {
                by_file
                    .entry(&record[test].item.file)
                    .or_default()
                    .push(test);
            }
            let mut by_file = Vec::from_iter(by_file);
            by_file.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
            for (file, tests) in by_file {
                match files.iter_mut().find(|(known, _)| *known == file) {
                    // Tests that are further off are a fallback, and each costs time.
                    Some((_, closer)) if closer.len() < MOST_TESTS / 4 => {
                        closer.extend(self.spread(&tests).into_iter().take(MOST_TESTS / 4));
                    }
                    Some(_) => {}
                    None => files.push((file, self.spread(&tests))),
                }
            }
        }
        files
            .into_iter()
            .map(|(_, tests)| affordable(tests, |&test| record[test].usage))
            .collect()
    }

    /// One test for each way through the code, before a second for any. The quickest come first.
    fn spread(&self, tests: &[TestId]) -> Vec<TestId> {
        let mut times_met = HashMap::new();
        let mut ranked = Vec::new();
        for &id in tests {
            let test = &self.record[id];
            let times = times_met.entry(&test.trace.lines).or_insert(0);
            *times += 1;
            ranked.push((cost_of(test.usage) > MOST_TIME_TO_FOLLOW / 10, *times, id));
        }
        ranked.sort();
        ranked.into_iter().map(|it| it.2).take(MOST_TESTS).collect()
    }

    fn replays(
        &self,
        subject: &mut FileUnderTest<'_, '_, '_>,
        tests: &[TestId],
    ) -> Result<Vec<Arc<Vec<Replay>>>> {
        let known = || self.replays.lock().unwrap_or_else(PoisonError::into_inner);
        let new: BTreeSet<_> = tests
            .iter()
            .copied()
            .filter(|it| !known().contains_key(it))
            .collect();
        if !new.is_empty() {
            let task = Task::Follow {
                home: &subject.file.path,
                test_files: &self.test_files,
                code_files: &self.code_files,
            };
            let ids: Vec<_> = new
                .iter()
                .map(|&it| self.record[it].item.id.as_str())
                .collect();
            let followed = subject.follow(&ids, &task)?;
            let mut replays = replay::of(&followed, subject.file, |path| {
                self.workspace.listing.read_text(path)
            });
            for (test, id) in new.into_iter().zip(ids) {
                known().insert(test, Arc::new(replays.remove(id).unwrap_or_default()));
            }
        }
        let known = known();
        Ok(tests
            .iter()
            .filter_map(|test| known.get(test).cloned())
            .collect())
    }
}

/// A test that sleeps, or waits for a server, takes much time and little CPU.
fn cost_of(usage: Usage) -> Duration {
    usage.cpu.max(usage.wall)
}

/// The first of `tests`, and each further one that there is still time to follow.
fn affordable<T>(tests: Vec<T>, usage_of: impl Fn(&T) -> Usage) -> Vec<T> {
    let (mut chosen, mut spent) = (Vec::new(), Duration::ZERO);
    for test in tests {
        let cost = cost_of(usage_of(&test));
        if chosen.is_empty() || spent + cost <= MOST_TIME_TO_FOLLOW {
            spent += cost;
            chosen.push(test);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_spent_waiting_counts_against_following_a_test() {
        let waiting = |&milliseconds: &u64| Usage {
            wall: Duration::from_millis(milliseconds),
            ..Usage::default()
        };
        assert_eq!(affordable(vec![200, 250, 50, 60], waiting), [200, 50]);
        assert_eq!(affordable(vec![900, 5], waiting), [900]);
    }
}
