//! A mutant in its file.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use super::accepted::{self, Sifted};
use crate::common::digest;
use crate::common::text::brief;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::project::paths::relative_to;
use crate::python::encoding::Encoding;
use crate::python::mutants::accepted::without_marks;
use crate::python::mutants::{self, Mutant};
use crate::python::{self, Problem};
use crate::sandbox::project::protocol::Swap;
use crate::suggest::Unnoticed;
use crate::vcs::git::Blob;

#[derive(Debug)]
pub struct File {
    /// From the top of the listing.
    pub path: String,
    /// The path that reports show, and that ids are made from.
    pub name: String,
    pub text: String,
    pub loops: Vec<RangeInclusive<u32>>,
    encoding: Encoding,
    line_starts: OnceLock<Vec<LineStart>>,
    is_executable: bool,
}

/// Where a line starts in a file's decoded text, and in its bytes.
#[derive(Debug, Clone, Copy, Default)]
struct LineStart {
    in_text: usize,
    in_bytes: usize,
}

impl File {
    /// Where an offset in the decoded text lies in the file's bytes.
    fn byte_offset(&self, at: usize) -> usize {
        let starts = self.line_starts.get_or_init(|| self.find_line_starts());
        let line = starts[starts.partition_point(|start| start.in_text <= at) - 1];
        line.in_bytes + self.encoding.encode(&self.text[line.in_text..at]).len()
    }

    fn find_line_starts(&self) -> Vec<LineStart> {
        let mut next = LineStart::default();
        let mut starts = vec![next];
        for line in self.text.split_inclusive(['\n', '\r']) {
            next.in_text += line.len();
            next.in_bytes += self.encoding.encode(line).len();
            starts.push(next);
        }
        starts
    }
}

#[derive(Debug, Clone)]
pub struct Site {
    /// It stays the same while the mutant's own statement and function name do.
    pub id: String,
    pub file: Arc<File>,
    pub mutant: Mutant,
}

/// A position in a list of sites.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MutantId(pub usize);

/// For `--verbose`.
impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "mutant {} ({}:{})",
            self.id, self.file.path, self.mutant.line
        )
    }
}

pub fn of_text(path: &str, text: String, is_executable: bool) -> Result<Vec<Site>, Problem> {
    of_file(File {
        path: path.to_owned(),
        name: path.to_owned(),
        text,
        loops: Vec::new(),
        encoding: Encoding::UTF_8,
        line_starts: OnceLock::new(),
        is_executable,
    })
    .map(|found| found.sites)
}

fn of_file(mut file: File) -> Result<Sifted, Problem> {
    let found = python::with_module(&file.text, mutants::of)?;
    file.loops = found.loops;
    let file = Arc::new(file);
    let site = |mutant| Site {
        id: String::new(),
        file: file.clone(),
        mutant,
    };
    let mut sites: Vec<_> = found.all.into_iter().map(site).collect();
    for (id, site) in ids(&sites, &file.name).into_iter().zip(&mut sites) {
        site.id = id;
    }
    Ok(accepted::sift(
        sites,
        &found.acceptances,
        &file.path,
        &file.name,
    ))
}

/// The ids of all the sites of one file, if it is called `name`.
pub(super) fn ids(sites: &[Site], name: &str) -> Vec<String> {
    let mut times_seen: HashMap<String, usize> = HashMap::new();
    let id_of = |site: &Site| {
        // Two equal lines in one function are told apart by their order.
        let description = site.description(name);
        let id_after = |earlier: usize| digest::short(&[&description, &earlier.to_string()]);
        let first = id_after(0);
        // The key is the digest, since a description holds a whole line, which may be long.
        let seen = times_seen.entry(first.clone()).or_default();
        *seen += 1;
        if *seen == 1 {
            first
        } else {
            id_after(*seen - 1)
        }
    };
    sites.iter().map(id_of).collect()
}

/// The mutants of `paths`, and a sentence on each file that has to be left out and each mark that accepts nothing.
pub fn read_all<'a>(
    listing: &Listing,
    paths: impl Iterator<Item = &'a String>,
) -> (Vec<Site>, Vec<String>) {
    read_all_in(listing, "", paths)
}

/// As [`read_all`], with each file named by its path from `folder`.
pub fn read_all_in<'a>(
    listing: &Listing,
    folder: &str,
    paths: impl Iterator<Item = &'a String>,
) -> (Vec<Site>, Vec<String>) {
    let (mut sites, mut notes) = (Vec::new(), Vec::new());
    for path in paths {
        let name = relative_to(path, folder).unwrap_or(path);
        match read(listing, path, name) {
            Ok(found) => {
                sites.extend(found.sites);
                notes.extend(found.idle_marks);
            }
            Err(problem) => notes.push(format!(
                "{}, so it was not mutated.",
                problem.in_source(name)
            )),
        }
    }
    (sites, notes)
}

fn read(listing: &Listing, path: &str, name: &str) -> Result<Sifted, Problem> {
    let bytes = listing.read(path).unwrap_or_default();
    let encoding = Encoding::of(&bytes)?;
    let text = encoding.decode(&bytes)?.into_owned();
    // A mutant must differ from its file in nothing but the mutation.
    if encoding.encode(&text) != bytes {
        return Err(Problem {
            line: None,
            message: "cannot be written back in its own encoding".into(),
        });
    }
    of_file(File {
        path: path.to_owned(),
        name: name.to_owned(),
        text,
        loops: Vec::new(),
        encoding,
        line_starts: OnceLock::new(),
        is_executable: listing.is_executable(path),
    })
}

impl Site {
    pub fn original(&self) -> &str {
        &self.file.text[self.mutant.range.clone()]
    }

    /// Where it lies in the bytes of its file. The mutant's own range is in the decoded text.
    pub fn byte_range(&self) -> Range<usize> {
        let Range { start, end } = self.mutant.range;
        self.file.byte_offset(start)..self.file.byte_offset(end)
    }

    /// All that says which mutant this is, apart from where its line is.
    fn description(&self, path: &str) -> String {
        let (before, after) = self.context();
        let Mutant { scope, to, .. } = &self.mutant;
        [
            path,
            scope,
            before.trim(),
            &without_marks(self.original()),
            &without_marks(to.trim()),
            &without_marks(after.trim()),
        ]
        .join("\0")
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

    /// A clause, such as "`<` becomes `<=`".
    pub fn edit_in_words(&self) -> String {
        let from = brief(self.original(), 80);
        match self.mutant.to.trim() {
            "pass" => format!("`{from}` is removed"),
            "" => format!("`{}` is left out", from.trim_matches([',', ' '])),
            to => format!("`{from}` becomes `{}`", brief(to, 80)),
        }
    }

    /// The project's files with the mutant in them.
    pub fn overlay(&self) -> Overlay {
        let text = mutants::apply(&self.file.text, &self.mutant);
        let blob = Blob {
            bytes: self.file.encoding.encode(&text).into_owned(),
            is_link: false,
            is_executable: self.file.is_executable,
        };
        Overlay::from([(self.file.path.clone(), Some(Arc::new(blob)))])
    }

    /// As the search for a missing test takes it.
    pub fn unnoticed(&self) -> Unnoticed {
        Unnoticed {
            label: self.to_string(),
            overlay: self.overlay(),
        }
    }

    /// What must change in a module that is already imported. `None` outside functions and defaults.
    pub fn swap(&self) -> Option<Swap> {
        let (file, text, mutant) = (self.file.path.clone(), &self.file.text, &self.mutant);
        if let Some(parameter) = &mutant.default_of {
            return Some(Swap::Default {
                file,
                line: *parameter.function.start(),
                parameter: parameter.name.clone(),
                value: parameter.default_with(text, mutant),
            });
        }
        let source = mutant.function.as_ref()?.with(text, mutant);
        Some(Swap::Code { file, source })
    }

    /// Python decodes a few characters of Shift JIS and its like differently, which a test could
    /// take for the mutant. In a file, the bytes stay as they were.
    pub fn has_an_exact_swap(&self) -> bool {
        self.file.encoding == Encoding::UTF_8
            || self.swap().is_none_or(|swap| match swap {
                Swap::Code { source: text, .. } | Swap::Default { value: text, .. } => {
                    text.is_ascii()
                }
            })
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
    let mut units: BTreeMap<_, Vec<T>> = BTreeMap::new();
    for item in items {
        units.entry(site(&item).unit()).or_default().push(item);
    }
    let mut units = Vec::from_iter(units.into_values());
    units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
    units
}
