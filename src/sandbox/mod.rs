//! Runs Python under the kernel's confinement, and returns facts. All `unsafe` code is here.

mod interpreter;
mod kernel;
pub mod observing;
mod output;
pub mod policy;
pub mod project;
pub mod results;
mod scratch;
pub mod snippet;

pub use interpreter::{Candidate, Interpreter, InterpreterChoice};
pub use kernel::confine::kernel_support;
pub use project::jail::Jail;
pub use project::warden;
pub use project::worker::{Wait, Worker};
pub use scratch::{check_room, remove as remove_tree};
pub use snippet::pool::{Pool, Warmth};
pub use snippet::template::{Flavour, Preloaded};
