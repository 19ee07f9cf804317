//! Finds the hunks that rely on each other.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use ruff_python_ast::helpers::is_dunder;

use super::hunk::{Change, Hunk, HunkId, Version};
use super::role::Role;
use super::scope::{Owner, Symbol};

/// In one version, a hunk uses something that only exists because of another.
#[derive(Debug, Clone, Copy)]
pub struct Need {
    pub version: Version,
    pub user: HunkId,
    pub provider: HunkId,
    pub kind: NeedKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NeedKind {
    /// A local variable or a parameter, which means nothing apart from its uses.
    Local,
    /// A helper, constant, attribute or import, which may serve several changes.
    Shared,
    Annotation,
}

/// What one version of the code binds and uses.
pub struct Index<'a> {
    /// The hunks that bind a symbol in this version and not in the other.
    providers: HashMap<&'a Symbol, Vec<HunkId>>,
    /// The first line that binds a symbol whichever hunks are undone.
    always_bound: HashMap<&'a Symbol, u32>,
    pub used: HashSet<&'a Symbol>,
    pub annotated: HashSet<&'a Symbol>,
}

pub struct Links<'a> {
    change: &'a Change,
    old: Index<'a>,
    new: Index<'a>,
}

impl<'a> Index<'a> {
    fn of(change: &'a Change, version: Version) -> Self {
        let unchanged = change.unchanged(version);
        let mut index = Self {
            providers: HashMap::new(),
            always_bound: unchanged
                .bound
                .iter()
                .map(|(symbol, &line)| (symbol, line))
                .collect(),
            used: unchanged.used.iter().collect(),
            annotated: unchanged.annotated.iter().collect(),
        };
        for (id, hunk) in change.hunks.iter().enumerate() {
            let side = hunk.side(version);
            index.used.extend(&side.symbols.used);
            index.annotated.extend(&side.symbols.annotated);
            for symbol in hunk.introduced(version) {
                index.providers.entry(symbol).or_default().push(id);
            }
            for symbol in hunk.old.symbols.bound.intersection(&hunk.new.symbols.bound) {
                let line = side.line.unwrap_or_default();
                let first = index.always_bound.entry(symbol).or_insert(line);
                *first = line.min(*first);
            }
        }
        index
    }

    /// Whether this version has heard of the symbol at all.
    pub fn knows(&self, symbol: &Symbol) -> bool {
        self.used.contains(symbol)
            || self.always_bound.contains_key(symbol)
            || self.providers.contains_key(symbol)
    }
}

impl<'a> Links<'a> {
    pub fn of(change: &'a Change) -> Self {
        Self {
            change,
            old: Index::of(change, Version::Old),
            new: Index::of(change, Version::New),
        }
    }

    pub fn index(&self, version: Version) -> &Index<'a> {
        match version {
            Version::Old => &self.old,
            Version::New => &self.new,
        }
    }

    fn hunks(&self) -> impl Iterator<Item = (HunkId, &'a Hunk)> {
        self.change.hunks.iter().enumerate()
    }

    pub fn needs(&self) -> Vec<Need> {
        let mut needs = Vec::new();
        for version in Version::BOTH {
            for (user, hunk) in self.hunks() {
                let symbols = &hunk.side(version).symbols;
                let used = symbols.used.iter().map(|symbol| match symbol.owner {
                    Owner::Function(_) => (symbol, NeedKind::Local),
                    _ => (symbol, NeedKind::Shared),
                });
                let annotated = symbols
                    .annotated
                    .iter()
                    .map(|it| (it, NeedKind::Annotation));
                for (symbol, kind) in used.chain(annotated) {
                    let providers = self
                        .providers(version, symbol, hunk)
                        .iter()
                        .filter(|&&it| it != user);
                    needs.extend(providers.map(|&provider| Need {
                        version,
                        user,
                        provider,
                        kind,
                    }));
                }
            }
            needs.extend(self.needs_of_calls(version));
        }
        needs
    }

    /// The hunks without which `user` would not find the symbol.
    fn providers(&self, version: Version, symbol: &Symbol, user: &Hunk) -> &[HunkId] {
        let index = self.index(version);
        let bound_at = index.always_bound.get(symbol).copied();
        let is_there_anyway = match symbol.owner {
            Owner::Function(_) => bound_at.is_some() && bound_at < user.side(version).line,
            // A new method named `get` is not what every `x.get` means.
            Owner::AnyObject => self.index(version.other()).knows(symbol),
            _ => bound_at.is_some(),
        };
        match index.providers.get(symbol) {
            Some(providers) if !is_there_anyway => providers,
            _ => &[],
        }
    }

    /// Calls that only fit this version of a changed signature.
    fn needs_of_calls(&self, version: Version) -> Vec<Need> {
        let mut headers: HashMap<&str, Vec<_>> = HashMap::new();
        for (id, hunk) in self.hunks() {
            if let (Some(own), Some(other)) = (
                &hunk.side(version).signature,
                &hunk.side(version.other()).signature,
            ) {
                for name in &own.called_as {
                    headers.entry(name).or_default().push((id, own, other));
                }
            }
        }
        let mut needs = Vec::new();
        for (user, hunk) in self.hunks() {
            let other_calls = &hunk.side(version.other()).symbols.calls;
            for call in &hunk.side(version).symbols.calls {
                for &(provider, own, other) in
                    headers.get(call.callee.as_str()).into_iter().flatten()
                {
                    let is_affected = !other_calls.contains(call) || own.reorders(other);
                    if is_affected && own.is_needed_by(call, other) {
                        needs.push(Need {
                            version,
                            user,
                            provider,
                            kind: NeedKind::Shared,
                        });
                    }
                }
            }
        }
        needs
    }

    /// Sets of hunks that together move something: one takes it away, and another puts it back.
    pub fn moves(&self) -> Vec<Vec<HunkId>> {
        let mut moves = self.on_both_sides(|hunk, version| self.moved_bindings(hunk, version));
        moves.extend(self.on_both_sides(moved_definitions));
        moves.extend(self.moved_statements());
        moves.extend(self.moved_between_scopes());
        moves
    }

    fn moved_bindings(&self, hunk: &'a Hunk, version: Version) -> Vec<&'a Symbol> {
        let is_exact = |it: &&Symbol| {
            matches!(
                it.owner,
                Owner::Module(_) | Owner::Class(_) | Owner::Function(_)
            )
        };
        let is_only_binding = |it: &&Symbol| !self.index(version).always_bound.contains_key(it);
        hunk.introduced(version)
            .filter(is_exact)
            .filter(is_only_binding)
            .collect()
    }

    /// The same statement, gone from one place in a scope and new at another.
    fn moved_statements(&self) -> Vec<Vec<HunkId>> {
        let mut moves = Vec::new();
        // One end must be a whole hunk. Otherwise any two blocks with a `return None` would be a move.
        for whole in Version::BOTH {
            moves.extend(self.on_both_sides(|hunk, version| {
                let (side, other) = (hunk.side(version), hunk.side(version.other()));
                let statements = if version == whole {
                    &side.outermost
                } else {
                    &side.statements
                };
                let gone = statements.difference(&other.statements);
                gone.map(|&statement| (&hunk.scope.owner, statement))
                    .collect()
            }));
        }
        moves
    }

    /// A local that became a global, as when an import moves to the top of the file, or the reverse.
    fn moved_between_scopes(&self) -> Vec<Vec<HunkId>> {
        let mut moves = Vec::new();
        for global in Version::BOTH {
            moves.extend(self.on_both_sides(|hunk, version| {
                let is_in_scope = |it: &&Symbol| match it.owner {
                    Owner::Module(_) => version == global,
                    Owner::Function(_) | Owner::Class(_) => version != global,
                    _ => false,
                };
                let is_still_used = |it: &&Symbol| self.change.unchanged(version).used.contains(it);
                let moved = self.moved_bindings(hunk, version).into_iter();
                moved
                    .filter(is_in_scope)
                    .filter(is_still_used)
                    .map(|it| (hunk.file, &it.name))
                    .collect()
            }));
        }
        moves
    }

    /// For each key that is given in both versions, the hunks that give it.
    fn on_both_sides<K: Hash + Eq>(
        &self,
        keys: impl Fn(&'a Hunk, Version) -> Vec<K>,
    ) -> Vec<Vec<HunkId>> {
        let [old, mut new] = Version::BOTH.map(|version| {
            let mut hunks: HashMap<K, Vec<HunkId>> = HashMap::new();
            for (id, hunk) in self.hunks() {
                for key in keys(hunk, version) {
                    hunks.entry(key).or_default().push(id);
                }
            }
            hunks
        });
        let both = old
            .into_iter()
            .filter_map(|(key, old)| Some([old, new.remove(&key)?].concat()));
        both.collect()
    }
}

/// The definitions that may have gone to another class or file.
fn moved_definitions(hunk: &Hunk, version: Version) -> Vec<&str> {
    if hunk.role == Role::Inert || hunk.scope.is_in_function() {
        return Vec::new();
    }
    let gone = hunk
        .side(version)
        .defined
        .difference(&hunk.side(version.other()).defined);
    gone.map(|name| &**name)
        .filter(|name| !is_dunder(name))
        .collect()
}
