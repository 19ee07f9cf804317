//! What the engine asks of earlier runs, and tells later ones.

use std::collections::BTreeSet;

use super::site::Site;
use super::status::Judged;
use crate::sandbox::results::Trace;
use crate::suite::record::TestId;

/// What a mutant's status rests on.
#[derive(Debug, Clone)]
pub enum Grounds {
    Tests {
        tests: Vec<TestId>,
        /// What they ran, read and opened with the mutant in place.
        trace: Box<Trace>,
    },
    WholeSuite,
}

pub trait Memory: Sync {
    /// A result that still holds.
    fn recall(&self, site: &Site) -> Option<Judged>;

    /// The killers of the recalled mutants that have yet to be checked for flakiness.
    fn unchecked_killers(&self) -> BTreeSet<TestId>;

    /// The first test to try.
    fn last_killer(&self, site: &Site) -> Option<TestId>;

    fn remember(&self, site: &Site, judged: &Judged, grounds: &Grounds);

    /// Its killer has turned out to be flaky.
    fn forget(&self, site: &Site);
}

pub struct NoMemory;

impl Memory for NoMemory {
    fn recall(&self, _: &Site) -> Option<Judged> {
        None
    }

    fn unchecked_killers(&self) -> BTreeSet<TestId> {
        BTreeSet::new()
    }

    fn last_killer(&self, _: &Site) -> Option<TestId> {
        None
    }

    fn remember(&self, _: &Site, _: &Judged, _: &Grounds) {}

    fn forget(&self, _: &Site) {}
}
