//! Every call of git.

pub mod base;
pub mod git;
pub mod program;
