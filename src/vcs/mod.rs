//! Every call of git.
//!
//! A repository is not trusted, and git runs outside the sandbox. So `command` is the only place
//! that starts git, and `filters` decides which of the configured programs it may run.

pub mod base;
pub mod checkout;
mod command;
pub mod event;
pub mod export;
mod filters;
pub mod git;
pub mod status;
