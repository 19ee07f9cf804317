//! Small helpers that every layer may use. They know nothing of claimcheck's features.

pub mod digest;
pub mod error;
pub mod input;
pub mod limits;
pub mod lines;
pub mod monitor;
pub mod programs;
pub mod text;
pub mod threads;
