//! Paths inside a project: relative to its top, with `/` between their parts, and empty for the top itself.

use std::fs::File;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

use crate::common::error::{Context, Result};

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folders around `path`, nearest first, without the top.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |folder| Some(parent(folder)))
        .take_while(|folder| !folder.is_empty())
}

/// `folder` itself and then each folder around it, the top included.
pub fn and_above(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| parent(folder))
    })
}

/// The last piece of the name under which a Python file is imported: `cart` for both `shop/cart.py` and
/// `shop/cart/__init__.py`.
pub fn module_name(path: &str) -> &str {
    file_name(path.trim_end_matches(".py").trim_end_matches("/__init__"))
}

pub fn join(folder: &str, name: &str) -> String {
    [folder, name].join("/").trim_matches('/').to_owned()
}

pub fn is_beneath(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

/// The rest of `path` after `folder`, if it lies inside that.
pub fn relative_to<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match folder {
        "" => Some(path),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// Whether the name of the file, or of a folder around it, starts with a dot.
pub fn is_dotted(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

/// What is directly in `folder`. A folder that cannot be read holds nothing.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Fails if any part of `path` is a link. It does not wait if the file is a pipe.
pub fn open_without_links(path: &Path, access: OFlag) -> std::io::Result<File> {
    let how = OpenHow::new()
        .flags(access | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    Ok(openat2(AT_FDCWD, path, how)?.into())
}

/// Compiles patterns that are written as in a `.gitignore` file in `folder`.
pub fn patterns<S: AsRef<str>>(
    folder: &str,
    lines: impl IntoIterator<Item = S>,
) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        builder
            .add_line(None, line.as_ref())
            .or_refuse("not a valid pattern")?;
    }
    builder.build().or_refuse("not a valid pattern")
}

/// The nearest folder with a `.git`, from `folder` up. It does not ask git.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
