//! The kernel's means of confinement: Landlock, seccomp, limits, and reading what a process uses.

pub mod confine;
pub mod files;
pub mod mark;
pub mod syscalls;
pub mod usage;
