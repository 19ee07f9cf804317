//! Reads what a change did to its test files.

mod assertions;
mod defined;
mod definitions;
mod marks;

pub use assertions::loss;
pub use defined::{DefinedTest, Obstacle, defined_tests};

#[cfg(test)]
mod tests;
