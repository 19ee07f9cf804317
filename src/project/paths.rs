//! Paths inside a project: relative to its top, with `/` between their parts, and empty for the top itself.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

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

pub fn join(folder: &str, name: &str) -> String {
    [folder, name].join("/").trim_matches('/').to_owned()
}

pub fn is_beneath(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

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
