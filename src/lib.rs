//! claimcheck runs a Python test with and without a fix, in a kernel sandbox, and gives a verdict.
//!
//! The modules are listed by layer, and none calls one that is listed in an earlier group. `python` only
//! reads its lists of names from the sandbox's policy.

#[cfg(not(target_os = "linux"))]
compile_error!("claimcheck's sandbox needs Linux. On other systems, use its container image.");

// Front ends: they convert arguments and present results.
pub mod cli;
mod hook;
mod http;
mod mcp;
mod report;

// Features that join others.
mod doctor;
mod proof;

// The checks, and the memory.
mod claims;
mod guard;
mod pr;

// What the checks on projects are built on.
mod mutation;

// Finds the test that a finding lacks.
mod suggest;

// Keeps the record of the suite, and results, between runs.
mod cache;

// Runs a project's tests.
mod suite;

// What a project is.
mod project;

// Other programs: Python in the sandbox, and git.
mod sandbox;
mod vcs;

// Pure rules.
mod digest;
mod judge;
mod python;
mod shape;

mod common;
