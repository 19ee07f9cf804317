//! Finds, by experiment, a test that passes on the code and fails on a variant of it.

mod suggestion;

pub use suggestion::Suggestion;
