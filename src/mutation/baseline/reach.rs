//! Which tests reach which code.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Baseline;
use crate::mutation::site::Site;
use crate::sandbox::snippet::protocol::Lines;

impl Baseline {
    pub fn has_run(&self, file: &str) -> bool {
        self.coverage.contains_key(file) || self.summary.shared_lines.contains_key(file)
    }

    pub fn running(&self, file: &str, lines: RangeInclusive<u32>) -> BTreeSet<usize> {
        self.coverage
            .get(file)
            .into_iter()
            .flat_map(|of_file| of_file.range(lines.clone()))
            .flat_map(|(_, tests)| tests)
            .copied()
            .collect()
    }

    pub fn covering(&self, site: &Site) -> BTreeSet<usize> {
        self.running(&site.file.path, site.mutant.statement.clone())
    }

    /// The tests that use the mutant. `None` if it acts on import, where any test may see the effect.
    pub fn users(&self, site: &Site) -> Option<BTreeSet<usize>> {
        match &site.mutant.default_of {
            Some(function)
                if !self.is_shared_within(
                    &site.file.path,
                    site.mutant.statement.end() + 1..=*function.end(),
                ) =>
            {
                Some(self.running(&site.file.path, function.clone()))
            }
            _ if self.is_shared(site) => None,
            // A module that a test imports runs in that test, and lasts for the others.
            _ => Some(self.covering(site))
                .filter(|tests| tests.is_empty() || site.mutant.function.is_some()),
        }
    }

    pub fn is_run(&self, site: &Site) -> bool {
        self.is_shared(site) || !self.covering(site).is_empty()
    }

    /// Whether the mutant's statement runs on import or in a shared fixture, so that its effect outlives any one test.
    pub fn is_shared(&self, site: &Site) -> bool {
        self.is_shared_within(&site.file.path, site.mutant.statement.clone())
    }

    pub(super) fn is_shared_within(&self, file: &str, lines: RangeInclusive<u32>) -> bool {
        let shared = self.summary.shared_lines.get(file);
        shared.is_some_and(|shared| !lines.is_empty() && shared.range(lines).next().is_some())
    }

    pub fn runs(&self, test: usize, site: &Site) -> bool {
        let lines = self.tests[test].lines.get(&site.file.path);
        lines.is_some_and(|lines| lines.range(site.mutant.statement.clone()).next().is_some())
    }

    /// Whether a mutant could affect a test that uses these `words`, in the test's own process.
    pub fn may_reach(&self, test: usize, site: &Site, words: &BTreeSet<String>) -> bool {
        // It may read a constant or a default, or get a result from a cache, without running the line.
        let is_named = site
            .mutant
            .scope
            .split('.')
            .any(|name| words.contains(name));
        let is_hidden = self.is_shared(site)
            || self
                .keepers
                .get(&site.file.path)
                .is_some_and(|all| all.iter().any(|it| it.contains(&site.mutant.line)));
        self.runs(test, site) || (is_named && is_hidden)
    }

    /// The tests to run so that `test` finds what it does in the suite, itself the last. `None` if it has, having run `lines`.
    pub fn company(&self, test: usize, lines: &Lines) -> Option<Vec<usize>> {
        let (usual, nothing) = (&self.tests[test].lines, BTreeSet::new());
        let mut company = BTreeSet::new();
        for file in lines.keys().chain(usual.keys()) {
            let [ours, usual, shared] = [lines, usual, &self.summary.shared_lines]
                .map(|it| it.get(file).unwrap_or(&nothing));
            // It has done a cache's or a lazy global's work, or been spared it.
            for &line in ours
                .symmetric_difference(usual)
                .filter(|line| !shared.contains(line))
            {
                let first = self
                    .coverage
                    .get(file)
                    .and_then(|lines| lines.get(&line)?.first());
                company.extend([first.map_or(test, |&first| first.min(test)), test]);
            }
        }
        (!company.is_empty()).then(|| company.into_iter().collect())
    }
}
