//! `claimcheck pr`, on tiny projects.

mod base;
mod cheats;
mod django;
mod doctor;
mod evidence;
mod expectations;
mod failures;
mod frameworks;
mod history;
mod imports;
mod interpreters;
mod memory;
mod mutants;
mod pytest_settings;
mod pytest_setups;
mod rules;
mod sandbox;
mod selection;
#[path = "../support/mod.rs"]
mod support;
mod untrusted;
mod whole;
