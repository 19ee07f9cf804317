//! Runs a project's tests on private copies. `pr`, `mutation` and `proof` are built on it.
//!
//! A [`session`] takes single steps. On top of that, a [`batch`] runs some tests on one version of the
//! code, a [`comparison`] has the judge weigh two versions, and the [`record`] knows what each test uses.

pub mod batch;
pub mod comparison;
mod file_watch;
pub mod fingerprint;
pub mod follow;
mod host_ports;
pub mod provenance;
pub mod record;
pub mod session;
pub mod sources;
pub mod test_files;
pub mod threads;
pub mod transcript;
