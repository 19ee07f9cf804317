//! Runs Python under the kernel's confinement, and returns facts. All `unsafe` code is here.

mod child;
mod confine;
mod files;
mod interpreter;
mod jail;
mod output;
mod pool;
pub mod project_protocol;
pub mod protocol;
mod scratch;
mod syscalls;
mod template;
mod usage;
pub mod warden;
mod worker;

pub use child::crash;
pub use confine::kernel_support;
pub use interpreter::{Interpreter, InterpreterChoice};
pub use jail::Jail;
pub use pool::{Pool, Warmth};
pub use scratch::remove as remove_tree;
pub use template::{Flavour, Preloaded};
pub use worker::{Cancel, Wait, Worker};
