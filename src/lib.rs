//! claimcheck runs a Python test with and without a fix, in a kernel sandbox, and gives a verdict.
//!
//! The modules are listed by layer, and none calls a layer above its own.

#[cfg(not(target_os = "linux"))]
compile_error!("claimcheck's sandbox needs Linux. On other systems, use its container image.");

// Front ends: they convert arguments and present results.
pub mod cli;
mod http;
mod mcp;
mod report;

// Features.
mod claims;
mod digest;
mod doctor;
mod evidence;
mod guard;
mod mutation;
mod pr;
mod project;
mod recheck;
mod shape;

// Execution.
mod sandbox;

// Rules and data.
mod error;
mod lines;
mod policy;
mod python;
mod text;
mod verdict;
