//! Numbers that are equal for code that means the same.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::role::Role;
use super::statement::Clause;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Equal for bodies that mean the same.
pub fn body_fingerprint(clause: &Clause) -> u64 {
    let active = clause.body.iter().filter(|it| it.role != Role::Inert);
    hash(active.map(|it| it.fingerprint).collect::<Vec<_>>())
}
