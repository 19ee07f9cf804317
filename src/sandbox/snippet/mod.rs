//! The warm pool that runs snippets, each in a forked child that is used once.

pub(super) mod child;
pub(super) mod pool;
pub mod protocol;
pub(super) mod template;
