//! Where to look for programs.

use std::ffi::OsString;

/// `PATH` without its relative entries, such as `.` or an empty one. In a project's folder, those
/// would find the project's own files.
pub fn search_path() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let absolute = std::env::split_paths(&path).filter(|entry| entry.is_absolute());
    match std::env::join_paths(absolute) {
        Ok(path) if !path.is_empty() => path,
        // An empty `PATH` means the working folder too.
        _ => "/bin:/usr/bin".into(),
    }
}
