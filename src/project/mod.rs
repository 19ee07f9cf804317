//! Runs a real project's tests on private copies. `pr`, `mutation` and `recheck` are built on it.

pub mod copy;
pub mod git;
mod installs;
pub mod layout;
pub mod listing;
pub mod paths;
pub mod provenance;
pub mod session;
pub mod settings;
pub mod transcript;
pub mod workspace;
