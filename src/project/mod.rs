//! What a project is: its files, its settings, its environment, and copies of it.

pub mod copy;
mod environment;
pub mod framework;
mod history;
mod installs;
pub mod layout;
pub mod listing;
pub mod origin;
pub mod paths;
mod pytest_settings;
#[cfg(test)]
pub mod sample;
pub mod settings;
pub mod workspace;
