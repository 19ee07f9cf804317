//! Runs a project's tests on private copies. `pr`, `mutation` and `proof` are built on it.

pub mod provenance;
pub mod session;
pub mod transcript;
