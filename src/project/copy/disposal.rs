//! Gets rid of a large copy without making a cancelled check wait.
//!
//! Removing tens of thousands of files can take half a minute on a slow disk.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common::programs;

/// Moves `copy` out of the scratch folder that holds it, and leaves `rm` to remove it. No process
/// of the tests may be running.
pub fn remove_in_the_background(copy: &Path) -> io::Result<()> {
    let (scratch, name) = copy
        .parent()
        .zip(copy.file_name())
        .ok_or(io::ErrorKind::InvalidInput)?;
    // It is named like a scratch folder, so a later run clears up whatever `rm` does not.
    let aside = scratch.with_extension(name);
    std::fs::rename(copy, &aside)?;
    let mut rm = Command::new("rm")
        .args(["-rf", "--"])
        .arg(aside)
        .env("PATH", programs::search_path())
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // A server lives on, and must not collect zombies.
    std::thread::Builder::new().spawn(move || rm.wait())?;
    Ok(())
}
