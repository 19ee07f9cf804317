//! Runs tests with and without a change, as often as luck requires.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use super::side::{Side, Tests};
use crate::common::error::Result;
use crate::judge::verdict::{Outcome, Record};
use crate::project::copy::Overlay;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;
use crate::suite::provenance;
use crate::suite::session::{Session, on_each};
use crate::suite::transcript::Transcript;

pub struct Comparison<'a> {
    pub tests: &'a Tests<'a>,
    /// What makes the version without the change. With `None`, the tests run only as they are.
    pub undo: Option<&'a Overlay>,
    /// All that the test files hold, in order.
    pub collected: &'a [Item],
    /// The tests to judge, each with the part that chance may play in it.
    pub judged: Vec<(&'a Item, Chance)>,
}

/// What runs before a judged test, which may depend on it.
#[derive(Clone, Copy, PartialEq)]
enum Company {
    None,
    ItsFile,
    WholeSuite,
}

impl Comparison<'_> {
    /// A record for each judged test. `held` says, for each session, which collected tests it already holds.
    pub fn conduct(
        &self,
        sessions: &mut [Session<'_>],
        mut held: Vec<Transcript>,
    ) -> Result<Vec<Record>> {
        let mut records = vec![Record::default(); self.judged.len()];
        let mut open: Vec<_> = (0..self.judged.len()).collect();
        for company in [Company::None, Company::ItsFile, Company::WholeSuite] {
            let whole = Tests {
                files: None,
                load: self.tests.load.clone(),
                ..*self.tests
            };
            let everything;
            let (tests, collected) = match company {
                Company::WholeSuite => {
                    let Some(found) = whole.collect(&mut sessions[0], &Overlay::new())?.collection
                    else {
                        break;
                    };
                    everything = found.items;
                    (&whole, &everything[..])
                }
                _ => (self.tests, self.collected),
            };
            if company == Company::None || self.to_run(&open, collected, company).len() > open.len()
            {
                open.iter()
                    .for_each(|&index| records[index] = Record::default());
                self.rounds(
                    sessions,
                    (tests, collected),
                    (&open, company),
                    std::mem::take(&mut held),
                    &mut records,
                )?;
            }
            open.retain(|&index| records[index].may_need_company());
            if open.is_empty() {
                break;
            }
        }
        Ok(records)
    }

    fn to_run<'b>(&self, open: &[usize], collected: &'b [Item], company: Company) -> Vec<&'b Item> {
        let ids: BTreeSet<_> = open.iter().map(|&index| &self.judged[index].0.id).collect();
        // Backwards, so that only what comes before a judged test is taken along.
        let mut files = BTreeSet::new();
        let mut items: Vec<_> = (collected.iter().rev())
            .filter(|item| {
                files.extend(ids.contains(&item.id).then_some(&item.file));
                match company {
                    Company::None => ids.contains(&item.id),
                    Company::ItsFile => files.contains(&item.file),
                    Company::WholeSuite => !files.is_empty(),
                }
            })
            .collect();
        items.reverse();
        items
    }

    /// Each session runs a round under its own hash seed, so every result is confirmed at least once.
    fn rounds(
        &self,
        sessions: &mut [Session<'_>],
        (tests, collected): (&Tests<'_>, &[Item]),
        (open, company): (&[usize], Company),
        held: Vec<Transcript>,
        records: &mut [Record],
    ) -> Result<()> {
        let (luck, started, held) = (
            &tests.workspace.policy.luck,
            Instant::now(),
            Mutex::new(held),
        );
        let (mut open, mut rounds) = (open.to_vec(), 0);
        while !open.is_empty() {
            let wanted = self.to_run(&open, collected, company);
            let needs_seeds = open.iter().any(|&index| {
                self.judged[index].1 == Chance::HashOrder || records[index].tally.wavers()
            });
            let sides = on_each(sessions, |index, session| {
                if rounds > 0 && needs_seeds {
                    session.reseed(rounds + index as u32 + 1);
                }
                let held = held
                    .lock()
                    .ok()
                    .and_then(|mut held| held.get_mut(index).map(std::mem::take));
                let held = held.filter(|loaded| loaded.collection.is_some());
                let with = tests.run(session, &Overlay::new(), (&wanted, collected), held, None)?;
                let without = self
                    .undo
                    .map(|undo| tests.run(session, undo, (&wanted, collected), None, Some(&with)))
                    .transpose()?;
                Ok((with, without.unwrap_or_default()))
            })?;
            for (with, without) in &sides {
                for side in [with, without] {
                    provenance::check(
                        tests.workspace.listing,
                        &side.modules,
                        self.undo.into_iter().flat_map(Overlay::keys),
                    )?;
                }
                open.iter().for_each(|&index| {
                    record(&mut records[index], &self.judged[index].0.id, with, without)
                });
                rounds += 1;
            }
            let has_guard = records
                .iter()
                .any(|record| record.tally.has_straight_kills(2));
            open.retain(|&index| {
                let tally = &records[index].tally;
                // Beside a steady guard, it matters little whether another test fails now and then without the change.
                let may_be_luck = self.judged[index].1 != Chance::None
                    && (tally.has_straight_kills(1) || !has_guard)
                    && self.undo.is_some();
                !tally.is_spoiled()
                    && !tally.has_straight_kills(luck.straight_kills)
                    && (tally.wavers() || may_be_luck)
            });
            if rounds >= luck.most_rounds || started.elapsed() > luck.budget {
                break;
            }
        }
        Ok(())
    }
}

fn record(record: &mut Record, id: &str, with: &Side, without: &Side) {
    let not_run = Outcome::Skipped("it was not run".into());
    let [ours, theirs] =
        [with, without].map(|side| side.seen.get(id).map_or(&not_run, |seen| &seen.outcome));
    record.add(
        ours,
        theirs,
        with.seen.get(id).map_or(0, |seen| seen.assertions),
    );
}
