//! Finds the programs that run outside the sandbox.

use std::ffi::OsStr;
use std::process::Command;

/// Leaves out the relative entries of `PATH`, such as `.` or an empty one: in a project's folder, they would find the
/// project's own files.
pub fn unconfined(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let (absolute, relative): (Vec<_>, Vec<_>) =
        std::env::split_paths(&path).partition(|entry| entry.is_absolute());
    // Setting it needlessly would cost a fork in place of a spawn.
    if !relative.is_empty() {
        // An empty `PATH` means the working folder too.
        match std::env::join_paths(absolute)
            .ok()
            .filter(|path| !path.is_empty())
        {
            Some(path) => command.env("PATH", path),
            None => command.env_remove("PATH"),
        };
    }
    command
}
