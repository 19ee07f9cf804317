//! Looks for the test that a snippet lacks. The search is [`crate::suggest`]'s; this runs things for it.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Guard;
use super::experiment::SnippetExperiment;
use super::prepare::{Snippet, Source};
use crate::common::error::Result;
use crate::judge::verdict::Cause;
use crate::judge::{self, Conclusion};
use crate::python::chance::Chance;
use crate::sandbox::Flavour;
use crate::sandbox::observing::{Observed, Program, Seen, Task};
use crate::sandbox::snippet::protocol::{CODE_FILE, Event, Job, TEST_FILE};
use crate::suggest::replay::{self, Replay};
use crate::suggest::{self, Draft, Fault, Search, Style, Subject, Suggestion, TestFile, Trial};

impl Guard {
    /// One answer for each of `variants`, which are other versions of the snippet's code. A search that
    /// fails finds nothing, and none goes on past `deadline` for more than one wave.
    pub(super) async fn suggest(
        &self,
        snippet: &Snippet,
        variants: &[String],
        deadline: Instant,
    ) -> Vec<Option<Suggestion>> {
        let Some(file) = test_file(snippet).filter(|_| self.suggests && !variants.is_empty())
        else {
            return vec![None; variants.len()];
        };
        let replays = self.follow(snippet, &file).await.unwrap_or_default();
        let replays = Vec::from_iter(&replays);
        let mut drafts = Vec::new();
        for variant in variants {
            let mut subject = SnippetUnderTest {
                guard: self,
                code: &snippet.fixed.text,
                variant,
                file: &file,
                deadline,
            };
            let fault = (drafts.is_empty() || !subject.is_out_of_time())
                .then(|| Fault::between(CODE_FILE, subject.code, variant));
            drafts.push(match fault.flatten() {
                Some(fault) => Search::new(&mut subject, &fault, &file)
                    .run(&replays)
                    .await
                    .unwrap_or_default(),
                None => None,
            });
        }
        let named =
            suggest::with_distinct_names(drafts.iter().map(|it| Some((&file, it.as_ref()?))));
        let without_file = |it: Suggestion| Suggestion { file: None, ..it };
        named.into_iter().map(|it| it.map(without_file)).collect()
    }

    /// Tests that never name the code have nothing to replay, and are spared the run.
    async fn follow(&self, snippet: &Snippet, file: &TestFile) -> Result<Vec<Replay>> {
        let mut names = snippet.fixed.names.globals.iter();
        if snippet.prepared.aliases.is_empty() && !names.any(|it| snippet.test.names.uses(it)) {
            return Ok(Vec::new());
        }
        let task = Task::Follow {
            home: TEST_FILE,
            test_files: &BTreeSet::from([TEST_FILE.into()]),
            code_files: &BTreeSet::from([CODE_FILE.into()]),
        };
        let observed = self
            .observe(snippet, &snippet.fixed, &task, Flavour::USUAL_SEED)
            .await?;
        let replays = replay::of(&Observed::followed(observed), file, |_| {
            Some(file.text.clone())
        });
        Ok(replays.into_values().flatten().collect())
    }

    async fn observe(
        &self,
        snippet: &Snippet,
        code: &Source,
        task: &Task<'_>,
        hash_seed: u32,
    ) -> Result<Vec<Observed>> {
        let job = Job {
            code: &code.text,
            test: &snippet.prepared,
            skip: &[],
            trace: false,
            stop_at_failure: false,
            batch: None,
            task: Some(task),
            cpu: None,
        };
        let flavour = Flavour {
            preloaded: snippet.preloaded,
            hash_seed,
        };
        let [run] = self.pool.run(flavour, [job]).await?;
        let observed = run.events.into_iter().filter_map(|event| match event {
            Event::Observed(it) => Some(*it),
            _ => None,
        });
        Ok(observed.collect())
    }
}

fn test_file(snippet: &Snippet) -> Option<TestFile> {
    let mut file = TestFile::new(TEST_FILE, snippet.test.text.clone(), Style::Plain)?;
    if file.base_class.is_some() {
        file.style = Style::Unittest;
    } else if snippet.test.names.packages().any(|it| it == "pytest") {
        file.style = Style::Pytest;
    }
    // The test sees the code's names as its own.
    file.globals
        .extend(snippet.fixed.names.globals.iter().cloned());
    file.words
        .extend(snippet.fixed.names.globals.iter().cloned());
    Some(file)
}

struct SnippetUnderTest<'a> {
    guard: &'a Guard,
    code: &'a String,
    variant: &'a String,
    file: &'a TestFile,
    deadline: Instant,
}

impl SnippetUnderTest<'_> {
    /// `None` if it would be rejected.
    async fn with(&self, test: &Draft) -> Result<Option<(Snippet, Chance)>> {
        let tests = self.file.with(&[&test.code()]);
        let sources = [
            ("code", self.code),
            ("variant", self.variant),
            ("test_code", &tests),
        ];
        Ok(self.guard.prepare(sources).await?.ok())
    }
}

impl Subject for SnippetUnderTest<'_> {
    async fn run(&mut self, trial: Trial, scripts: &[Program]) -> Result<Vec<Seen>> {
        let Some((snippet, chance)) = self.with(&Draft::host(self.file)).await? else {
            return Ok(Vec::new());
        };
        let task = Task::Run {
            scripts,
            watches_surroundings: trial == Trial::SecondControl,
        };
        let code = if trial == Trial::Variant {
            &snippet.broken
        } else {
            &snippet.fixed
        };
        // Another seed takes another template.
        let is_reseeded = trial == Trial::SecondControl && chance == Chance::HashOrder;
        let seed = Flavour::USUAL_SEED + u32::from(is_reseeded);
        Ok(Observed::scripts(
            self.guard.observe(&snippet, code, &task, seed).await?,
        ))
    }

    async fn is_guard(&mut self, test: &Draft) -> Result<bool> {
        let Some((snippet, chance)) = self.with(test).await? else {
            return Ok(false);
        };
        let Guard { pool, policy, .. } = self.guard;
        let mut experiment = SnippetExperiment::new(pool, &policy.limits, &snippet, chance);
        let comparison = judge::compare(&mut experiment, &[], policy.luck.repeats(1)).await?;
        let name = test.names().pop().unwrap_or_default();
        let (mut is_killed, mut is_sound) = (false, experiment.rejection.is_none());
        for (&id, tally) in comparison.iter() {
            is_sound &= tally.control.passed() != Some(false);
            is_killed |= experiment.tests[id].id.ends_with(&name)
                && matches!(tally.conclusion(), Conclusion::Killed(it) if it.cause() != Cause::Timeout);
        }
        Ok(is_killed && is_sound)
    }

    fn is_code(&self, file: &str) -> bool {
        file == CODE_FILE
    }

    fn is_out_of_time(&self) -> bool {
        Instant::now() > self.deadline
    }
}
