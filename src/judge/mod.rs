//! Decides what a run shows.

pub mod evidence;
pub mod verdict;
