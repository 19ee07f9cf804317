//! When an assistant is sent back, and when it has been sent back enough.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::problem::{Problem, Weight};
use crate::cache::contents::digest_of;
use crate::pr::Checked;
use crate::pr::report::Kind;

const MOST_IN_A_ROW: u32 = 3;

/// What one check found.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// A digest of the changed files. Committing them, or editing a document, leaves it as it is.
    change: String,
    /// The gravest first.
    pub problems: Vec<Problem>,
}

#[derive(Debug, PartialEq)]
pub enum Decision<'a> {
    Silence,
    SendBack(Vec<&'a Problem>),
    /// The user hears of the problems. `left` of them would have sent the assistant back, had it not had its turns.
    Tell {
        left: usize,
    },
}

/// What has been said in a conversation so far.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// Each is a problem together with the change that it was found in.
    sent_back_for: BTreeSet<String>,
    in_a_row: u32,
    /// A digest of what the user last heard, so that they do not hear it after every turn.
    last_told: String,
}

impl Findings {
    pub fn of(Checked { report, found, .. }: &Checked) -> Self {
        let paths = found.change.tests.keys().chain(&found.change.code);
        let files = paths.map(|path| {
            let content = found.listing.blob(path).map(|blob| blob.bytes);
            digest_of([path.as_bytes(), &content.unwrap_or_default()])
        });
        Self {
            change: digest_of(files),
            problems: Problem::all_in(report),
        }
    }

    pub fn out_of_time(waited: Duration) -> Self {
        let problem = Problem {
            weight: Weight::Remark,
            kind: Kind::Incomplete,
            place: String::new(),
            detail: format!(
                "The changed tests had no verdict after {} s. `claimcheck pr` waits for them.",
                waited.as_secs()
            ),
            suggestion: None,
        };
        Self {
            change: String::new(),
            problems: vec![problem],
        }
    }

    pub fn belie_a_claim(&self) -> bool {
        self.problems
            .iter()
            .any(|it| it.weight == Weight::BeliesAClaim)
    }

    fn key(&self, problem: &Problem) -> String {
        digest_of([&self.change, &problem.identity()])
    }
}

impl History {
    /// `has_claimed` says whether the assistant calls something fixed or tested. It is asked only if that matters.
    pub fn decide<'a>(
        &mut self,
        findings: &'a Findings,
        has_claimed: impl FnOnce() -> bool,
    ) -> Decision<'a> {
        let problems = &findings.problems;
        let lightest = match findings.belie_a_claim() && has_claimed() {
            true => Weight::BeliesAClaim,
            false => Weight::Error,
        };
        let faults: Vec<_> = problems.iter().filter(|it| it.weight <= lightest).collect();
        let keys: BTreeSet<_> = faults.iter().map(|it| findings.key(it)).collect();
        if !keys.is_subset(&self.sent_back_for) && self.in_a_row < MOST_IN_A_ROW {
            self.sent_back_for.extend(keys);
            self.in_a_row += 1;
            self.last_told.clear();
            return Decision::SendBack(faults);
        }
        self.let_stop();
        let news = digest_of(problems.iter().map(|it| findings.key(it)));
        let is_news = std::mem::replace(&mut self.last_told, news) != self.last_told;
        match is_news && !problems.is_empty() {
            true => Decision::Tell { left: faults.len() },
            false => Decision::Silence,
        }
    }

    pub fn let_stop(&mut self) {
        self.in_a_row = 0;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn findings(change: u8, weights: &[Weight]) -> Findings {
        let problem = |&weight| Problem {
            weight,
            kind: Kind::Part,
            place: format!("{weight:?}"),
            detail: String::new(),
            suggestion: None,
        };
        Findings {
            change: change.to_string(),
            problems: weights.iter().map(problem).collect(),
        }
    }

    #[test]
    fn a_claim_is_sent_back_once_and_the_user_is_told_once() {
        let (mut history, found) = (History::default(), findings(0, &[Weight::BeliesAClaim]));
        let mut stop = |has_claimed| history.decide(&found, || has_claimed);
        assert_eq!(stop(false), Decision::Tell { left: 0 });
        assert_eq!(stop(false), Decision::Silence);
        assert_eq!(stop(true), Decision::SendBack(vec![&found.problems[0]]));
        assert_eq!(stop(true), Decision::Tell { left: 1 });
        assert_eq!(stop(true), Decision::Silence);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_run_of_stops_is_a_trap_and_no_new_error_slips_by(
            stops in prop::collection::vec((0..6u8, any::<bool>(), any::<bool>()), 0..40)
        ) {
            let (mut history, mut in_a_row, mut seen) = (History::default(), 0, BTreeSet::new());
            for (change, has_error, has_claimed) in stops {
                let weight = if has_error { Weight::Error } else { Weight::BeliesAClaim };
                let found = findings(change, &[weight, Weight::Remark]);
                let decision = history.decide(&found, || has_claimed);
                let is_due = (has_error || has_claimed) && in_a_row < 3 && seen.insert((change, weight));
                prop_assert_eq!(matches!(decision, Decision::SendBack(_)), is_due);
                in_a_row = if is_due { in_a_row + 1 } else { 0 };
            }
        }
    }
}
