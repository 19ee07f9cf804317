//! What a project is: its files, its settings, its environment, and copies of it.

pub mod copy;
mod environment;
mod installs;
pub mod layout;
pub mod listing;
pub mod paths;
#[cfg(test)]
pub mod sample;
pub mod settings;
pub mod workspace;
