//! Joins hunks into parts.
//!
//! Hunks that cannot be undone apart form a cluster. A cluster that only adds definitions, or only removes
//! them, is a helper of the clusters that use it: it goes with each of them, and joins none to another.
//! Every other cluster is a part.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::helpers::is_dunder;

use super::cluster::{self, ClusterId, is_active};
use super::hunk::{Change, Hunk, HunkId, Version};
use super::links::{Links, Need, NeedKind};
use super::role::Role;
use super::scope::{Owner, Symbol};

pub struct Group {
    pub own: Vec<HunkId>,
    pub helpers: Vec<HunkId>,
    /// What must be undone with it. That leaves out new helpers which other code still uses.
    pub undone: BTreeSet<HunkId>,
    pub is_wholly_new: bool,
}

pub fn of(change: &Change) -> Vec<Group> {
    let links = Links::of(change);
    let needs = links.needs();
    let grouping = Grouping::new(change, &links, &needs);
    let is_helper = |cluster: &ClusterId| {
        let mut users = grouping.needs_of_others(*cluster);
        users.any(|need| need.kind != NeedKind::Annotation && grouping.is_active[need.user])
    };
    let active = grouping
        .members
        .iter()
        .filter(|(_, hunks)| hunks.iter().any(|&it| grouping.is_active[it]));
    let (helpers, roots): (Vec<_>, Vec<_>) =
        active.map(|(&cluster, _)| cluster).partition(is_helper);
    let mut groups: Vec<_> = roots.into_iter().map(|it| grouping.group(it)).collect();
    // New functions that only call each other have no part to go with, so they make one.
    let mut placed: BTreeSet<_> = groups
        .iter()
        .flat_map(|it| it.helpers.iter().copied())
        .collect();
    for helper in helpers {
        if !grouping.members[&helper]
            .iter()
            .any(|it| placed.contains(it))
        {
            let group = grouping.group(helper);
            placed.extend(&group.helpers);
            groups.push(group);
        }
    }
    groups.sort_by_key(|it| {
        (
            change.hunks[it.own[0]].file,
            *change.hunks[it.own[0]].lines.start(),
        )
    });
    groups
}

struct Grouping<'a> {
    change: &'a Change,
    links: &'a Links<'a>,
    is_active: Vec<bool>,
    cluster_of: Vec<ClusterId>,
    members: BTreeMap<ClusterId, Vec<HunkId>>,
    /// The needs that cross between clusters, by the cluster at each end.
    by_user: BTreeMap<ClusterId, Vec<Need>>,
    by_provider: BTreeMap<ClusterId, Vec<Need>>,
}

impl<'a> Grouping<'a> {
    fn new(change: &'a Change, links: &'a Links<'a>, needs: &[Need]) -> Self {
        let is_active: Vec<_> = change
            .hunks
            .iter()
            .map(|it| is_active(change, links, it))
            .collect();
        let cluster_of = cluster::of(change, links, needs, &is_active);
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (hunk, &cluster) in cluster_of.iter().enumerate() {
            members.entry(cluster).or_default().push(hunk);
        }
        let mut by_user: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut by_provider: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &need in needs
            .iter()
            .filter(|it| cluster_of[it.user] != cluster_of[it.provider])
        {
            by_user.entry(cluster_of[need.user]).or_default().push(need);
            by_provider
                .entry(cluster_of[need.provider])
                .or_default()
                .push(need);
        }
        Self {
            change,
            links,
            is_active,
            cluster_of,
            members,
            by_user,
            by_provider,
        }
    }

    fn own_needs(&self, cluster: ClusterId) -> impl Iterator<Item = &Need> {
        self.by_user.get(&cluster).into_iter().flatten()
    }

    fn needs_of_others(&self, cluster: ClusterId) -> impl Iterator<Item = &Need> {
        self.by_provider.get(&cluster).into_iter().flatten()
    }

    fn hunks_of(&self, clusters: &BTreeSet<ClusterId>) -> impl Iterator<Item = HunkId> {
        clusters.iter().flat_map(|it| &self.members[it]).copied()
    }

    fn group(&self, root: ClusterId) -> Group {
        let mut helpers = reachable(root, |cluster| {
            let needs = self
                .own_needs(cluster)
                .filter(|it| it.kind != NeedKind::Annotation);
            needs.map(|it| self.cluster_of[it.provider]).collect()
        });
        helpers.remove(&root);
        let is_active = |hunk: &HunkId| self.is_active[*hunk];
        let own: Vec<_> = self.members[&root]
            .iter()
            .copied()
            .filter(is_active)
            .collect();
        Group {
            is_wholly_new: own
                .iter()
                .all(|&it| self.is_wholly_new(&self.change.hunks[it])),
            helpers: self.hunks_of(&helpers).filter(is_active).collect(),
            undone: self.hunks_of(&self.undone_with(root)).collect(),
            own,
        }
    }

    fn undone_with(&self, root: ClusterId) -> BTreeSet<ClusterId> {
        // Old code gets back what it needs, and new code goes if what it needs does.
        let mut undone = reachable(root, |cluster| {
            let restored = self
                .own_needs(cluster)
                .filter(|it| it.version == Version::Old);
            let stranded = self
                .needs_of_others(cluster)
                .filter(|it| it.version == Version::New);
            let hunks = restored
                .map(|it| it.provider)
                .chain(stranded.map(|it| it.user));
            hunks.map(|it| self.cluster_of[it]).collect()
        });
        // A new helper goes too, unless something that stays still uses it.
        let mut unused = BTreeSet::new();
        for &cluster in &undone {
            unused.extend(reachable(cluster, |it| self.removable_helpers(it)));
        }
        while let Some(&used) = unused
            .iter()
            .find(|it| !undone.contains(it) && self.is_used_outside(**it, &unused))
        {
            unused.remove(&used);
        }
        undone.extend(unused);
        undone
    }

    fn removable_helpers(&self, cluster: ClusterId) -> Vec<ClusterId> {
        let is_addition = |&hunk: &HunkId| self.change.hunks[hunk].only_in() == Some(Version::New);
        let needs = self
            .own_needs(cluster)
            .filter(|it| it.version == Version::New);
        // What only an annotation names may be a part of its own.
        let needs =
            needs.filter(|it| it.kind != NeedKind::Annotation || !self.is_active[it.provider]);
        let helpers = needs.map(|it| self.cluster_of[it.provider]);
        helpers
            .filter(|it| self.members[it].iter().all(is_addition))
            .collect()
    }

    fn is_used_outside(&self, cluster: ClusterId, going: &BTreeSet<ClusterId>) -> bool {
        let unchanged = self.change.unchanged(Version::New);
        let hunks = self.members[&cluster]
            .iter()
            .map(|&it| &self.change.hunks[it]);
        let mut bound = hunks
            .flat_map(|it| &it.new.symbols.bound)
            .filter(|it| it.owner != Owner::AnyObject);
        self.needs_of_others(cluster)
            .any(|it| !going.contains(&self.cluster_of[it.user]))
            || bound.any(|it| unchanged.used.contains(it) || unchanged.annotated.contains(it))
    }

    fn is_wholly_new(&self, hunk: &Hunk) -> bool {
        let old = self.links.index(Version::Old);
        let is_known = |it: &Symbol| match it.owner {
            // Python itself calls `__eq__`, and old code may call any method by a name that it knows.
            Owner::Class(_) => is_dunder(&it.name) || old.knows(&Owner::AnyObject.symbol(&it.name)),
            _ => old.knows(it),
        };
        let mut bound = hunk
            .new
            .symbols
            .bound
            .iter()
            .filter(|it| it.owner == hunk.scope.owner);
        hunk.only_in() == Some(Version::New)
            && hunk.role == Role::Definition
            && !hunk.scope.is_in_function()
            && !bound.any(is_known)
    }
}

/// `start`, and all that repeating `next` leads to.
fn reachable(start: ClusterId, next: impl Fn(ClusterId) -> Vec<ClusterId>) -> BTreeSet<ClusterId> {
    let mut found = BTreeSet::new();
    let mut waiting = vec![start];
    while let Some(cluster) = waiting.pop() {
        if found.insert(cluster) {
            waiting.extend(next(cluster));
        }
    }
    found
}
