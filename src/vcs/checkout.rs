//! Gives a commit's files as checking it out would: after filters, and with their line ends.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use super::command::Git;
use super::git::{Blob, Repository, SUBMODULE_MODE};
use super::status::stays_inside;
use crate::common::error::{Error, Result};
use crate::common::text::brief;

const EXECUTABLE_MODE: &str = "100755";
const LINK_MODE: &str = "120000";

/// What a commit has at some path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    mode: String,
    /// The id of a blob or, for a submodule, of a commit.
    pub object: String,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }
}

pub type Entries = BTreeMap<String, Entry>;

/// One commit of a repository.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub repository: &'a Repository,
    pub commit: &'a str,
}

impl Checkout<'_> {
    /// The paths whose content or mode differs in HEAD.
    pub fn changed_paths(self) -> Result<Vec<String>> {
        self.repository.list(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
            self.commit,
            "HEAD",
        ])
    }

    /// Those of `paths` whose attributes are different today, so that the same blob may be checked
    /// out differently.
    pub fn with_other_attributes(self, paths: &[&str]) -> Result<BTreeSet<String>> {
        let then = attributes(self.git(), paths)?;
        let now = attributes(self.repository.git(), paths)?;
        let differing = then.symmetric_difference(&now);
        Ok(differing.map(|it| it.path.clone()).collect())
    }

    pub fn all_entries(self) -> Result<Entries> {
        self.list_tree(&[])
    }

    /// The entries at or beneath `paths`.
    pub fn entries(self, paths: &[&str]) -> Result<Entries> {
        let mut entries = Entries::new();
        // A command line has a limited length.
        for some in paths.chunks(500) {
            entries.extend(self.list_tree(some)?);
        }
        Ok(entries)
    }

    fn list_tree(self, paths: &[&str]) -> Result<Entries> {
        let arguments = [&["ls-tree", "-z", "-r", self.commit, "--"], paths].concat();
        let lines = self.repository.list(&arguments)?;
        Ok(lines.iter().filter_map(|line| parse_entry(line)).collect())
    }

    /// The files among `entries`. It fails rather than give one that a checkout would not.
    pub fn files(self, entries: &Entries) -> Result<BTreeMap<String, Blob>> {
        let files = entries.iter().filter(|(_, entry)| !entry.is_submodule());
        let (together, alone): (Vec<_>, Vec<_>) =
            files.partition(|(path, entry)| fits_in_a_batch(path, entry));
        self.refuse_untrusted_filters(entries)?;
        let mut contents = match self.read_batch(&together) {
            Some(contents) => contents,
            // Reading them one by one finds the file that is at fault.
            None => self.read_each(&together)?,
        };
        contents.extend(self.read_each(&alone)?);
        let blob = |((path, entry), bytes): ((&String, &Entry), Vec<u8>)| {
            let blob = Blob {
                bytes,
                is_link: entry.mode == LINK_MODE,
                is_executable: entry.mode == EXECUTABLE_MODE,
            };
            (path.clone(), blob)
        };
        let files = together.into_iter().chain(alone);
        Ok(files.zip(contents).map(blob).collect())
    }

    /// It reads `.gitattributes` from the commit. Before 2.41, git reads the working tree's.
    fn git(self) -> Git {
        self.repository.git().env("GIT_ATTR_SOURCE", self.commit)
    }

    fn refuse_untrusted_filters(self, entries: &Entries) -> Result<()> {
        let untrusted = &self.repository.untrusted_filters;
        if untrusted.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = entries.keys().map(String::as_str).collect();
        let needs_one = |it: &Attribute| it.name == "filter" && untrusted.contains(&it.value);
        match attributes(self.git(), &paths)?.into_iter().find(needs_one) {
            None => Ok(()),
            Some(Attribute { path, value, .. }) => Err(Error::Failed(format!(
                "{path} needs the git filter `{value}`, which was not run: the repository was \
                 copied or unpacked here, or one of its files defines the filter. If you trust \
                 it, define it in .git/config and run `git status` once"
            ))),
        }
    }

    /// `None` if any of the files cannot be read.
    fn read_batch(self, files: &[(&String, &Entry)]) -> Option<Vec<Vec<u8>>> {
        if files.is_empty() {
            return Some(Vec::new());
        }
        // Git reports each file's size from before the filter, so a mark must part them instead.
        let mark = format!("claimcheck-{:016x}", RandomState::new().hash_one(0));
        let line = |(path, entry): &(&String, &Entry)| format!("{} {path}\n", entry.object);
        let git = self.git().input(files.iter().map(line).collect::<String>());
        let answer = converted(git, &["cat-file", "--filters", &format!("--batch={mark}")]).ok()?;
        let contents = split_batch(&answer, &mark)?;
        (contents.len() == files.len()).then_some(contents)
    }

    fn read_each(self, files: &[(&String, &Entry)]) -> Result<Vec<Vec<u8>>> {
        let read = |(path, entry): &(&String, &Entry)| self.read(path, entry);
        files.iter().map(read).collect()
    }

    fn read(self, path: &str, entry: &Entry) -> Result<Vec<u8>> {
        let as_path = format!("--path={path}");
        let arguments = match entry.mode == LINK_MODE {
            true => &["cat-file", "blob", &entry.object][..],
            false => &["cat-file", "--filters", &as_path, &entry.object],
        };
        converted(self.git(), arguments).map_err(|cause| {
            Error::Failed(format!(
                "cannot get {path} as it is in {0}: {cause}. In a partial clone, `git diff --stat \
                 {0}` fetches it. For Git LFS, `git lfs fetch origin {0}` does",
                self.commit
            ))
        })
    }
}

/// Reads `MODE TYPE OBJECT<tab>PATH`.
fn parse_entry(line: &str) -> Option<(String, Entry)> {
    let (about, path) = line.split_once('\t')?;
    let (mode, rest) = about.split_once(' ')?;
    let entry = Entry {
        mode: mode.to_owned(),
        object: rest.split_once(' ')?.1.to_owned(),
    };
    stays_inside(path).then(|| (path.to_owned(), entry))
}

/// A batch takes a path as the rest of a line, and would convert a link as if it were a file.
fn fits_in_a_batch(path: &str, entry: &Entry) -> bool {
    entry.mode != LINK_MODE && !path.contains('\n') && path.trim() == path
}

/// When a filter that is not `required` fails, git says so but goes on with the raw blob.
fn converted(git: Git, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = git.run(arguments)?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    match complaints.lines().find(|line| line.starts_with("error: ")) {
        Some(complaint) => Err(Error::Failed(brief(complaint, 400))),
        None => Ok(output.stdout),
    }
}

/// Each file comes as the mark, a line end, the content and another line end.
fn split_batch(answer: &[u8], mark: &str) -> Option<Vec<Vec<u8>>> {
    let separator = format!("\n{mark}\n").into_bytes();
    let mut rest = answer.strip_prefix(&separator[1..])?.strip_suffix(b"\n")?;
    let mut contents = Vec::new();
    while let Some(end) = rest.windows(separator.len()).position(|it| it == separator) {
        contents.push(rest[..end].to_vec());
        rest = &rest[end + separator.len()..];
    }
    contents.push(rest.to_vec());
    Some(contents)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Attribute {
    path: String,
    name: String,
    value: String,
}

/// The attributes of `paths` that bear on how they are checked out.
fn attributes(git: Git, paths: &[&str]) -> Result<BTreeSet<Attribute>> {
    const CONVERTING: [&str; 5] = ["filter", "text", "eol", "ident", "working-tree-encoding"];
    let arguments = [&["check-attr", "-z", "--stdin"][..], &CONVERTING].concat();
    let answer = git.input(paths.join("\0")).run(&arguments)?.stdout;
    let answer = String::from_utf8_lossy(&answer);
    let fields: Vec<_> = answer.split('\0').collect();
    let attribute = |&[path, name, value]: &[&str; 3]| Attribute {
        path: path.to_owned(),
        name: name.to_owned(),
        value: value.to_owned(),
    };
    Ok(fields.as_chunks().0.iter().map(attribute).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_keeps_empty_files_and_last_line_ends() {
        let contents = split_batch(b"M\n\nM\na\n\nM\nb\n", "M").unwrap();
        assert_eq!(contents, [&b""[..], b"a\n", b"b"]);
    }
}
