//! Joins the hunks that cannot be undone apart.

use super::hunk::{Change, Hunk, HunkId, Version};
use super::links::{Links, Need, NeedKind};
use super::role::Role;
use super::scope::{Owner, Symbol};

/// A cluster goes by its first hunk.
pub type ClusterId = HunkId;

/// A union-find structure over hunks.
struct Clusters(Vec<HunkId>);

impl Clusters {
    fn find(&mut self, mut hunk: HunkId) -> ClusterId {
        while self.0[hunk] != hunk {
            self.0[hunk] = self.0[self.0[hunk]];
            hunk = self.0[hunk];
        }
        hunk
    }

    /// Gives whether they were apart.
    fn join(&mut self, left: HunkId, right: HunkId) -> bool {
        let (left, right) = (self.find(left), self.find(right));
        self.0[left.max(right)] = left.min(right);
        left != right
    }
}

/// The cluster of each hunk.
pub fn of(
    change: &Change,
    links: &Links<'_>,
    needs: &[Need],
    is_active: &[bool],
) -> Vec<ClusterId> {
    let all = 0..change.hunks.len();
    let mut clusters = Clusters(all.clone().collect());
    for hunks in links.moves() {
        for &hunk in &hunks {
            clusters.join(hunks[0], hunk);
        }
    }
    let shareable: Vec<_> = change
        .hunks
        .iter()
        .map(|it| shareable_in(change, it))
        .collect();
    // A helper that is joined to a rewrite can no longer be shared, so this repeats until nothing joins.
    loop {
        let mut is_shareable = vec![true; all.len()];
        for hunk in all.clone().filter(|&it| is_active[it]) {
            let cluster = clusters.find(hunk);
            is_shareable[cluster] &=
                shareable[hunk].is_some() && shareable[hunk] == shareable[cluster];
        }
        let mut has_joined = false;
        for need in needs.iter().filter(|it| is_active[it.provider]) {
            let must_join = match need.kind {
                NeedKind::Local => true,
                NeedKind::Shared => !is_shareable[clusters.find(need.provider)],
                NeedKind::Annotation => false,
            };
            has_joined |= must_join && clusters.join(need.user, need.provider);
        }
        if !has_joined {
            return all.map(|it| clusters.find(it)).collect();
        }
    }
}

/// The version that has the hunk, if it only adds or only removes a definition that unchanged code ignores.
fn shareable_in(change: &Change, hunk: &Hunk) -> Option<Version> {
    let version = hunk.only_in().filter(|_| hunk.role < Role::Behaviour)?;
    let is_used =
        |it: &Symbol| it.owner != Owner::AnyObject && change.unchanged(version).used.contains(it);
    (!hunk.introduced(version).any(is_used)).then_some(version)
}

/// Whether the hunk can change what the program does.
pub fn is_active(change: &Change, links: &Links<'_>, hunk: &Hunk) -> bool {
    match hunk.role {
        Role::Inert => false,
        Role::Version => hunk
            .old
            .symbols
            .bound
            .union(&hunk.new.symbols.bound)
            .any(|symbol| {
                change
                    .unchanged(Version::New)
                    .is_read_by_a_function(&symbol.name)
            }),
        Role::Definition => !Version::BOTH
            .iter()
            .all(|&it| is_only_for_typing(links, hunk, it)),
        Role::Registration | Role::Behaviour => true,
    }
}

/// Whether the hunk has nothing in this version but imports and aliases that only annotations use.
fn is_only_for_typing(links: &Links<'_>, hunk: &Hunk, version: Version) -> bool {
    let (side, index) = (hunk.side(version), links.index(version));
    let bound = &side.symbols.bound;
    side.line.is_none()
        || (side.entities.is_empty()
            && bound.iter().any(|it| index.annotated.contains(it))
            && !bound.iter().any(|it| index.used.contains(it)))
}
