//! Runs Python under the kernel's confinement, and returns facts. All `unsafe` code is here.

mod child;
mod confine;
mod files;
mod interpreter;
mod pool;
pub mod protocol;
mod scratch;
mod syscalls;
mod template;
mod usage;

pub use confine::kernel_support;
pub use interpreter::{Interpreter, InterpreterChoice};
pub use pool::{Pool, Warmth};
pub use template::{Flavour, Preloaded};
