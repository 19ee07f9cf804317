//! Writes suggested tests as a patch for `git apply`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Suggestion, project};
use crate::project::listing::Listing;
use crate::project::paths::join;
use crate::suggest::test_file::{Style, TestFile, imports_and_definition};

/// The files of `suggestions` are relative to `folder`. A test that several findings share is added once.
pub fn patch<'a>(
    listing: &Listing,
    folder: &str,
    suggestions: impl IntoIterator<Item = &'a Suggestion>,
) -> Vec<u8> {
    let mut by_file: BTreeMap<String, Vec<&Suggestion>> = BTreeMap::new();
    for suggestion in suggestions {
        let Some(file) = &suggestion.file else {
            continue;
        };
        let tests = by_file.entry(join(folder, file)).or_default();
        if !tests.contains(&suggestion) {
            tests.push(suggestion);
        }
    }
    let of_file = |(path, tests): (String, Vec<&Suggestion>)| {
        let (file, encoding) = project::read_test_file(listing, &path, Style::Pytest)?;
        let tests = with_shared_classes(&tests, &file);
        let new = file.with(&Vec::from_iter(tests.iter().map(String::as_str)));
        Some(diff(&path, &listing.read(&path)?, &encoding.encode(&new)))
    };
    by_file.into_iter().filter_map(of_file).flatten().collect()
}

/// The code of `tests`. A suggestion must stand alone, so each method comes in a class of its own. Here
/// those of one topic share a class.
fn with_shared_classes(tests: &[&Suggestion], file: &TestFile) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let (mut positions, mut taken) = (BTreeMap::new(), file.words.clone());
    for Suggestion { code, topic, .. } in tests {
        let (imports, definition) = imports_and_definition(code);
        let Some((base, method)) = base_and_method(definition) else {
            found.push(code.clone());
            continue;
        };
        if let Some(&at) = positions.get(&(topic, base)) {
            found[at] = format!("{imports}{}\n{method}", found[at]);
        } else {
            positions.insert((topic, base), found.len());
            let name = unused_class_name(topic, file, &taken);
            found.push(format!("{imports}class {name}({base}):\n{method}"));
            taken.insert(name);
        }
    }
    found
}

/// `None` unless `definition` is a class.
fn base_and_method(definition: &str) -> Option<(&str, &str)> {
    let (header, method) = definition.strip_prefix("class ")?.split_once("):\n")?;
    Some((header.split_once('(')?.1, method))
}

fn unused_class_name(topic: &str, file: &TestFile, taken: &BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{topic}_details_{number}"));
    let wanted = [topic.to_owned(), format!("{topic}_details")]
        .into_iter()
        .chain(numbered);
    let mut names = wanted.map(|it| file.conventions.class_name(&it));
    names.find(|it| !taken.contains(it)).unwrap_or_default()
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
