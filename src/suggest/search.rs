//! The search for one test, which is the same for snippets and projects.

use std::collections::HashSet;

use super::draft::Draft;
use super::expectation;
use super::fault::Fault;
use super::inputs::{Inputs, Promise};
use super::lead::Lead;
use super::replay::{Replay, examples};
use super::script::Script;
use super::test_file::TestFile;
use super::{seeds, simpler};
use crate::common::error::Result;
use crate::sandbox::observing::{Ending, Program, Seen};

const MOST_SEEDS: usize = 200;
/// How many scripts each wave runs. Most faults fall to the first, so that is small.
const FIRST_SEEDS: usize = 24;
const FIRST_VARIATIONS: usize = 60;
const WAVE: usize = 600;
/// So many of the scripts that differ are run again, to see that they do so steadily.
const MOST_LEADS: usize = 12;
/// So many of the steady leads are simplified and, if they are then plain enough, put before the judge.
const MOST_ATTEMPTS: usize = 3;
const MOST_SIMPLIFICATIONS: usize = 6;
/// A test with more statements, or a higher cost, is not one that a person would keep.
const MOST_STATEMENTS: usize = 10;
const MOST_COST: u32 = 42;
/// Nor is one whose inputs are further than this from any that a person wrote.
const MOST_ODDNESS: u32 = 5;
/// A lead this cheap is taken without looking for a better one.
const LOW_COST: u32 = 16;

/// A batch of scripts, which is run on both versions.
#[derive(Clone, Copy, PartialEq)]
enum Wave {
    /// The closest seeds, and their most promising variations.
    First,
    AllSeeds,
    Variations,
    /// Variations of variations.
    SecondChanges,
}

const WAVES: [Wave; 4] = [
    Wave::First,
    Wave::AllSeeds,
    Wave::Variations,
    Wave::SecondChanges,
];

/// Where to run scripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    Control,
    Variant,
    /// The control in another process with another hash seed, watching for what reads a clock or the like.
    SecondControl,
}

/// A test file with two versions of the code, on which things can be run.
pub trait Subject {
    /// What was seen of each of `scripts`, up to one that has ended the process.
    async fn run(&mut self, trial: Trial, scripts: &[Program]) -> Result<Vec<Seen>>;

    /// Whether the judge finds that `test`, added to the file, passes on the code and fails on the variant.
    async fn is_guard(&mut self, test: &Draft) -> Result<bool>;

    /// Whether a file is the code's, and not a test's or a library's.
    fn is_code(&self, file: &str) -> bool;

    fn is_out_of_time(&self) -> bool;
}

pub struct Search<'a, S> {
    subject: &'a mut S,
    fault: &'a Fault,
    file: &'a TestFile,
    tried: HashSet<String>,
    /// Those of them that cannot run on the code, and so are not worth varying.
    failed: HashSet<String>,
    /// The scripts that have run well on the code, and have each come to something new there.
    parents: Vec<Script>,
    leads: Vec<Lead>,
    attempts_left: usize,
}

impl<'a, S: Subject> Search<'a, S> {
    pub fn new(subject: &'a mut S, fault: &'a Fault, file: &'a TestFile) -> Self {
        Self {
            subject,
            fault,
            file,
            tried: HashSet::new(),
            failed: HashSet::new(),
            parents: Vec::new(),
            leads: Vec::new(),
            attempts_left: MOST_ATTEMPTS,
        }
    }

    /// Tries what the tests do, then that with one thing changed, then with two.
    pub async fn run(mut self, replays: &[&Replay]) -> Result<Option<Draft>> {
        let examples = examples::of(self.fault, self.file);
        let replays: Vec<_> = replays.iter().copied().chain(&examples).collect();
        let mut seeds = seeds::choose(&replays, self.fault, MOST_SEEDS);
        let inputs = Inputs::new(self.fault, self.file, &seeds);
        for wave in WAVES {
            seeds.retain(|seed| !self.failed.contains(&seed.text()));
            if self.attempts_left == 0 || (wave != Wave::First && self.subject.is_out_of_time()) {
                break;
            }
            let scripts = self.scripts_of(wave, &seeds, &inputs);
            let leads = self.compare(scripts).await?;
            self.leads.extend(leads);
            self.leads.sort_by_key(|lead| lead.cost);
            let is_good_enough = |lead: &Lead| {
                wave != Wave::First || lead.cost <= LOW_COST || lead.script.oddness == 0
            };
            if self.leads.first().is_some_and(is_good_enough)
                && let Some(draft) = self.follow_leads().await?
            {
                return Ok(Some(draft));
            }
        }
        self.follow_leads().await
    }

    fn scripts_of(&mut self, wave: Wave, seeds: &[Script], inputs: &Inputs<'_>) -> Vec<Script> {
        let first = |most: usize| &seeds[..seeds.len().min(most)];
        match wave {
            Wave::First => [
                self.untried(first(FIRST_SEEDS)),
                self.vary(inputs, first(FIRST_SEEDS / 4), FIRST_VARIATIONS),
            ]
            .concat(),
            Wave::AllSeeds => [
                self.untried(seeds),
                self.vary(inputs, first(FIRST_SEEDS), WAVE / 2),
            ]
            .concat(),
            Wave::Variations => self.vary(inputs, first(3 * FIRST_SEEDS), WAVE),
            Wave::SecondChanges => {
                let parents = std::mem::take(&mut self.parents);
                let every = parents.len().div_ceil(2 * FIRST_SEEDS).max(1);
                self.vary(
                    inputs,
                    &Vec::from_iter(parents.into_iter().step_by(every)),
                    WAVE,
                )
            }
        }
    }

    fn untried(&mut self, scripts: &[Script]) -> Vec<Script> {
        scripts
            .iter()
            .filter(|it| self.tried.insert(it.text()))
            .cloned()
            .collect()
    }

    /// Up to `most` new variations of `scripts`. An earlier script gets more of them than a later one.
    fn vary(&mut self, inputs: &Inputs<'_>, scripts: &[Script], most: usize) -> Vec<Script> {
        let mut all = Vec::new();
        for (rank, script) in scripts.iter().enumerate() {
            for (place, variation) in inputs.variations(script).into_iter().enumerate() {
                let weight = match variation.idea.promise {
                    Promise::High => 1,
                    Promise::Fair => 2,
                    Promise::Low => 3,
                };
                all.push(((place + 2) * (rank + 4) * weight, script, variation));
            }
        }
        all.sort_by_key(|it| it.0);
        let varied = all
            .iter()
            .filter_map(|(_, script, variation)| variation.of(script));
        varied
            .filter(|it| it.oddness <= MOST_ODDNESS && self.tried.insert(it.text()))
            .take(most)
            .collect()
    }

    /// One for each script. After one that ends its process, the rest get another.
    async fn observe(&mut self, trial: Trial, scripts: &[Script]) -> Result<Vec<Seen>> {
        let programs: Vec<_> = scripts.iter().map(Script::program).collect();
        let mut seen = Vec::new();
        for _ in 0..2 {
            if seen.len() < programs.len() {
                let more = self.subject.run(trial, &programs[seen.len()..]).await?;
                seen.extend(more.into_iter().chain([Seen::default()]));
            }
        }
        seen.resize(programs.len(), Seen::default());
        Ok(seen)
    }

    /// The cheapest lead of each script that has one.
    async fn compare(&mut self, scripts: Vec<Script>) -> Result<Vec<Lead>> {
        let on_control = self.observe(Trial::Control, &scripts).await?;
        let is_usable = |(_, seen): &(Script, Seen)| {
            expectation::is_usable(seen, &|it| self.subject.is_code(it))
        };
        let (usable, others): (Vec<_>, Vec<_>) =
            scripts.into_iter().zip(on_control).partition(is_usable);
        // A subject that raises by accident may still do something else with another input.
        let failed = others
            .iter()
            .filter(|(_, seen)| seen.ending == Ending::SetUpFailed);
        self.failed.extend(failed.map(|(script, _)| script.text()));
        let (scripts, on_control): (Vec<_>, Vec<_>) = usable.into_iter().unzip();
        let on_variant = self.observe(Trial::Variant, &scripts).await?;
        let (mut leads, mut outcomes) = (Vec::new(), Vec::new());
        for ((script, control), variant) in scripts.into_iter().zip(&on_control).zip(on_variant) {
            if *control != variant {
                let found = expectation::between(control, &variant, &|it| self.subject.is_code(it));
                leads.extend(Lead::best(script, found, variant, self.fault, self.file));
            } else if (1..=3).contains(&script.oddness) && !outcomes.contains(&control) {
                outcomes.push(control);
                self.parents.push(script);
            }
        }
        Ok(leads)
    }

    async fn follow_leads(&mut self) -> Result<Option<Draft>> {
        let mut leads = std::mem::take(&mut self.leads);
        leads.truncate(MOST_LEADS);
        for lead in self
            .steady(leads)
            .await?
            .into_iter()
            .take(self.attempts_left)
        {
            self.attempts_left -= 1;
            let lead = self.simplified(lead).await?;
            let draft = Draft::new(&lead.script, &lead.expectation, self.fault, self.file);
            if let Some(draft) = draft
                && lead.script.statements.len() <= MOST_STATEMENTS
                && lead.cost <= MOST_COST
                && self
                    .subject
                    .is_guard(&draft.clone().avoiding(&self.file.words))
                    .await?
            {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    /// Ids, times and the order of a set differ between two runs of the same code. A value that comes
    /// from a clock or the command line may not do so until later.
    async fn steady(&mut self, mut leads: Vec<Lead>) -> Result<Vec<Lead>> {
        let scripts: Vec<_> = leads.iter().map(|lead| lead.script.clone()).collect();
        let mut again = self
            .observe(Trial::SecondControl, &scripts)
            .await?
            .into_iter();
        leads.retain(|lead| {
            let seen = again.next().unwrap_or_default();
            let found =
                expectation::between(&seen, &lead.on_variant, &|it| self.subject.is_code(it));
            !seen.reads_surroundings && found.contains(&lead.expectation)
        });
        Ok(leads)
    }

    /// Leaves out what the difference does not need.
    async fn simplified(&mut self, mut lead: Lead) -> Result<Lead> {
        for _ in 0..MOST_SIMPLIFICATIONS {
            let mut simpler = self.compare(simpler::versions_of(&lead.script)).await?;
            simpler.retain(|it| it.cost <= lead.cost + 2);
            // Without an argument such as `today=`, the code may fall back on the clock.
            let simpler = self.steady(simpler).await?;
            // If only one thing could be left out, nothing more can.
            let is_last_round = simpler.len() <= 1;
            let size = |it: &Lead| (it.cost, it.script.text().len());
            lead = simpler.into_iter().min_by_key(size).unwrap_or(lead);
            if is_last_round {
                break;
            }
        }
        Ok(lead)
    }
}
