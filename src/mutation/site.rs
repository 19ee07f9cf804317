//! A mutant in its file.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::common::digest;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::python::mutants::{self, Mutant};
use crate::python::{self, Problem};
use crate::sandbox::project::protocol::Swap;
use crate::vcs::git::Blob;

#[derive(Debug)]
pub struct File {
    pub path: String,
    pub text: String,
    pub loops: Vec<RangeInclusive<u32>>,
    is_executable: bool,
}

#[derive(Debug, Clone)]
pub struct Site {
    /// It stays the same while the mutant's own statement and function name do.
    pub id: String,
    pub file: Arc<File>,
    pub mutant: Mutant,
}

pub fn of_text(path: &str, text: String, is_executable: bool) -> Result<Vec<Site>, Problem> {
    let found = python::with_module(&text, mutants::of)?;
    let file = Arc::new(File {
        path: path.to_owned(),
        text,
        loops: found.loops,
        is_executable,
    });
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let site = |mutant: Mutant| {
        let mut site = Site {
            id: String::new(),
            file: file.clone(),
            mutant,
        };
        let (before, after) = site.context();
        let key = [
            path,
            &site.mutant.scope,
            before.trim(),
            site.original(),
            site.mutant.to.trim(),
            after.trim(),
        ]
        .join("\0");
        let repeat = repeats
            .entry(key.clone())
            .and_modify(|seen| *seen += 1)
            .or_default();
        site.id = digest::short(&[&key, &repeat.to_string()]);
        site
    };
    Ok(found.all.into_iter().map(site).collect())
}

/// The mutants of `paths`, and a sentence on each file that has to be left out.
pub fn read_all<'a>(
    listing: &Listing,
    paths: impl Iterator<Item = &'a String>,
) -> (Vec<Site>, Vec<String>) {
    let (mut sites, mut left_out) = (Vec::new(), Vec::new());
    for path in paths {
        let Some(bytes) = listing.read(path) else {
            continue;
        };
        let is_executable = listing.is_executable(path);
        let not_utf8 = |_| Problem {
            line: None,
            message: "is not UTF-8".into(),
        };
        match String::from_utf8(bytes)
            .map_err(not_utf8)
            .and_then(|text| of_text(path, text, is_executable))
        {
            Ok(found) => sites.extend(found),
            Err(problem) => left_out.push(format!(
                "{}, so it was not mutated.",
                problem.in_source(path)
            )),
        }
    }
    (sites, left_out)
}

impl Site {
    pub fn original(&self) -> &str {
        &self.file.text[self.mutant.range.clone()]
    }

    /// The rest of its first line and of its last.
    pub fn context(&self) -> (&str, &str) {
        let (before, after) = (
            &self.file.text[..self.mutant.range.start],
            &self.file.text[self.mutant.range.end..],
        );
        (
            python::last_line(before),
            after.split(['\n', '\r']).next().unwrap_or(after),
        )
    }

    /// Whether a `while` loop around `line` may never end with this mutant. If the mutant is beside the loop in
    /// one function, or is a constant or a default, it is as likely to have opened a slow path.
    pub fn may_make_endless(&self, line: u32) -> bool {
        let is_beside = |lines: &RangeInclusive<u32>| {
            !lines.contains(&self.mutant.line)
                && self
                    .mutant
                    .function
                    .as_ref()
                    .is_none_or(|it| it.lines.contains(lines.start()))
        };
        self.file
            .loops
            .iter()
            .any(|lines| lines.contains(&line) && !is_beside(lines))
    }

    /// Its function, or whatever else its scope is.
    pub fn unit(&self) -> (&str, &str) {
        (&self.file.path, &self.mutant.scope)
    }
}

/// `items` by the unit of their sites, the largest unit first.
pub fn by_unit<'a, T>(
    items: impl IntoIterator<Item = T>,
    site: impl Fn(&T) -> &'a Site,
) -> Vec<Vec<T>> {
    let mut units = grouped(items, |item| site(item).unit());
    units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
    units
}

/// The project's files with all of `sites` in them.
pub fn overlay(sites: &[&Site]) -> Overlay {
    let edited = |sites: Vec<&&Site>| {
        let File {
            path,
            text,
            is_executable,
            ..
        } = &*sites[0].file;
        let bytes = mutants::apply(text, sites.iter().map(|site| &site.mutant)).into_bytes();
        (
            path.clone(),
            Some(Arc::new(Blob {
                bytes,
                is_link: false,
                is_executable: *is_executable,
            })),
        )
    };
    grouped(sites, |site| &site.file.path)
        .into_iter()
        .map(edited)
        .collect()
}

/// The functions that `sites` are in, with all of them in place. `None` if one is in no function.
pub fn swaps(sites: &[&Site]) -> Option<Vec<Swap>> {
    let swap = |sites: Vec<&&Site>| {
        let (file, function) = (&sites[0].file, sites[0].mutant.function.as_ref()?);
        Some(Swap {
            file: file.path.clone(),
            source: function.with(&file.text, sites.iter().map(|site| &site.mutant)),
        })
    };
    let functions = grouped(sites, |site| {
        (
            &site.file.path,
            site.mutant.function.as_ref().map(|it| *it.lines.start()),
        )
    });
    functions.into_iter().map(swap).collect()
}

fn grouped<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    items
        .into_iter()
        .for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}
