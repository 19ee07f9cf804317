//! Writes suggested tests as a patch for `git apply`.

use std::collections::BTreeMap;

use super::{Suggestion, project};
use crate::project::listing::Listing;
use crate::project::paths::join;
use crate::suggest::test_file::Style;

/// The files of `suggestions` are relative to `folder`. A test that several findings share is added once.
pub fn patch<'a>(
    listing: &Listing,
    folder: &str,
    suggestions: impl IntoIterator<Item = &'a Suggestion>,
) -> Vec<u8> {
    let mut by_file: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for Suggestion { code, file } in suggestions {
        let Some(file) = file else { continue };
        let tests = by_file.entry(join(folder, file)).or_default();
        if !tests.contains(&code.as_str()) {
            tests.push(code);
        }
    }
    let of_file = |(path, tests): (String, Vec<&str>)| {
        let (file, encoding) = project::read_test_file(listing, &path, Style::Pytest)?;
        let (old, new) = (encoding.encode(&file.text), file.with(&tests));
        Some(diff(&path, &old, &encoding.encode(&new)))
    };
    by_file.into_iter().filter_map(of_file).flatten().collect()
}

/// With git's own header, which makes the path relative to the top of the repository.
fn diff(path: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (before, after) = (quoted(&format!("a/{path}")), quoted(&format!("b/{path}")));
    let header = format!("diff --git {before} {after}\n--- {before}\n+++ {after}\n");
    let whole = diffy::create_patch_bytes(old, new).to_bytes();
    let hunks = whole
        .split_inclusive(|&byte| byte == b'\n')
        .skip(2)
        .flatten();
    header.bytes().chain(hunks.copied()).collect()
}

/// As git writes an unusual path.
fn quoted(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
    if path.bytes().all(is_plain) {
        return path.to_owned();
    }
    let escape = |byte: u8| match is_plain(byte) || byte == b' ' {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.bytes().map(escape).collect::<String>())
}
