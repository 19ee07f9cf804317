//! Decides which filters git may run.
//!
//! A filter, such as that of Git LFS, is a program that converts files on their way into and out
//! of a repository. Those of the user's own repository are trusted. Those of a `.git` folder that
//! came in an archive are not, and neither is one that a file in the working tree defines.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::command::Git;
use crate::common::error::{Error, Result};

/// The names of the configured filters that must not run.
pub fn untrusted(git_dir: &Path, top: &Path) -> Result<BTreeSet<String>> {
    let definitions = definitions(git_dir, top)?;
    // Even a filter from the user's global settings reads the repository's, as Git LFS does to
    // find its extensions. So in a repository from elsewhere, none runs.
    let is_own = definitions.is_empty() || was_checked_out_here(git_dir, top)?;
    let mut names = BTreeSet::new();
    for Definition { name, file } in definitions {
        if is_own && !is_in_working_tree(&file, git_dir, top) {
            continue;
        }
        // `git -c` could not spell such a name, so the filter would stay on.
        if name.contains(['=', char::REPLACEMENT_CHARACTER]) {
            return Err(Error::Refused(format!(
                "{file} defines the filter {name:?}, which cannot be switched off. Remove it, or \
                 run claimcheck in a fresh clone"
            )));
        }
        names.insert(name);
    }
    Ok(names)
}

pub fn switch_off(git: Git, name: &str) -> Git {
    git.setting(&format!("filter.{name}.clean"), "")
        .setting(&format!("filter.{name}.smudge"), "")
        .setting(&format!("filter.{name}.process"), "")
        .setting(&format!("filter.{name}.required"), "false")
}

/// One setting of a filter.
struct Definition {
    name: String,
    /// Absolute, or relative to the top. It is empty for a setting from the environment.
    file: String,
}

fn definitions(git_dir: &Path, top: &Path) -> Result<Vec<Definition>> {
    let arguments = ["config", "--list", "--show-origin", "--name-only", "-z"];
    let answer = Git::new(git_dir, top).run(&arguments)?.stdout;
    let answer = String::from_utf8_lossy(&answer);
    let fields: Vec<_> = answer.split('\0').collect();
    let definition = |[origin, key]: &[&str; 2]| {
        let (name, _) = key.strip_prefix("filter.")?.rsplit_once('.')?;
        Some(Definition {
            name: name.to_owned(),
            file: origin.strip_prefix("file:").unwrap_or_default().to_owned(),
        })
    };
    Ok(fields.as_chunks().0.iter().filter_map(definition).collect())
}

/// Some projects have their developers run `git config include.path ../.gitconfig`.
fn is_in_working_tree(file: &str, git_dir: &Path, top: &Path) -> bool {
    let Ok(file) = top.join(file).canonicalize() else {
        return true;
    };
    file.is_file() && file.starts_with(top) && !file.starts_with(git_dir)
}

/// Whether git has been used on these very files, rather than on others that were then copied.
///
/// The index records each file's inode and the time of its last change, to the nanosecond. The
/// kernel sets both, so an archive cannot come with an index that matches.
pub fn was_checked_out_here(git_dir: &Path, top: &Path) -> Result<bool> {
    let answer = Git::new(git_dir, top).run(&["ls-files", "--debug", "-z"])?;
    let answer = String::from_utf8_lossy(&answer.stdout);
    // Each entry is a path, a NUL, and five lines about the file.
    let mut rest = &*answer;
    while let Some((path, after)) = rest.split_once('\0') {
        let lines: Vec<_> = after.splitn(6, '\n').collect();
        let [changed, _modified, place, _owner, _size, next] = lines[..] else {
            break;
        };
        if is_same_file(&top.join(path), top, changed, place) {
            return Ok(true);
        }
        rest = next;
    }
    Ok(false)
}

fn is_same_file(path: &Path, top: &Path, changed: &str, place: &str) -> bool {
    let Ok(about) = path.symlink_metadata() else {
        return false;
    };
    // The index keeps 32 bits of each number.
    changed.ends_with(&format!(" {}:{}", about.ctime() as u32, about.ctime_nsec()))
        && place.ends_with(&format!("ino: {}", about.ino() as u32))
        // A link could lead to a system file whose numbers are the same on every machine.
        && path.canonicalize().is_ok_and(|real| real.starts_with(top))
}
