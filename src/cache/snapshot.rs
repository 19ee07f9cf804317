//! Digests of all that a project's tests can see.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::contents::{Reader, digest_of, digest_of_content};
use crate::project::paths::entries;
use crate::project::workspace::Workspace;
use crate::sandbox::policy::Policy;
use crate::vcs::git::Blob;

/// Compiled sources differ from one installation to the next, and do what their sources do.
const BYTECODE: &str = "__pycache__";
const SECONDS_IN_A_DAY: u64 = 24 * 60 * 60;
/// These lie in the standard library's folder, and are no part of it.
const NOT_OF_THE_LIBRARY: [&str; 3] = ["site-packages", "dist-packages", "test"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// What every result depends on, each under the name that `--verbose` gives it.
    pub surroundings: BTreeMap<String, String>,
    /// HEAD and the tags.
    pub history: String,
    /// The date, counted in days. The tests' time zone is UTC.
    pub day: u64,
    pub files: BTreeMap<String, FileState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FileState {
    Plain(String),
    Executable(String),
    /// Its target as it is written, and the place in the project that this leads to.
    Link(String, Option<String>),
    Missing,
}

impl Snapshot {
    /// `built_in` is the policy without the operator's overrides.
    pub fn take(workspace: &Workspace<'_>, built_in: &Policy, reader: &mut Reader<'_>) -> Self {
        let Workspace {
            listing, installs, ..
        } = workspace;
        let listed = listing.files.iter().map(|it| (it, listing.top.join(it)));
        let others = installs.built.iter().chain(&listing.generated);
        let others = others.map(|(name, source)| (name, source.clone()));
        let files = others
            .chain(listed)
            .map(|(name, path)| (name.clone(), FileState::of(&path, workspace, reader)))
            .collect();
        let since_epoch = workspace.started.duration_since(UNIX_EPOCH);
        Self {
            files,
            history: history(workspace),
            day: since_epoch.unwrap_or_default().as_secs() / SECONDS_IN_A_DAY,
            surroundings: surroundings(workspace, built_in, reader),
        }
    }

    pub fn digest(&self) -> String {
        digest_of([serde_json::to_vec(self).unwrap_or_default()])
    }

    /// The files and folders that can be reached under a second name.
    pub fn link_targets(&self) -> impl Iterator<Item = &String> {
        self.files.values().filter_map(|state| match state {
            FileState::Link(_, place) => place.as_ref(),
            _ => None,
        })
    }
}

impl FileState {
    pub fn of_blob(blob: &Blob) -> Self {
        if blob.is_link {
            Self::Link(String::from_utf8_lossy(&blob.bytes).into_owned(), None)
        } else if blob.is_executable {
            Self::Executable(digest_of_content(&blob.bytes))
        } else {
            Self::Plain(digest_of_content(&blob.bytes))
        }
    }

    fn of(path: &Path, workspace: &Workspace<'_>, reader: &mut Reader<'_>) -> Self {
        let Ok(about) = path.symlink_metadata() else {
            return Self::Missing;
        };
        let digest = reader.digest(path, &about);
        if about.is_symlink() {
            let target = path.read_link().unwrap_or_default();
            let real = path.canonicalize().ok();
            let place = real.and_then(|real| workspace.listing.name_of(&real));
            Self::Link(target.to_string_lossy().into_owned(), place)
        } else if about.permissions().mode() & 0o100 != 0 {
            Self::Executable(digest)
        } else {
            Self::Plain(digest)
        }
    }
}

fn history(workspace: &Workspace<'_>) -> String {
    let arguments = [
        "rev-parse",
        "HEAD",
        "--tags",
        "--symbolic-full-name",
        "HEAD",
        "--tags",
        "--",
    ];
    let repository = workspace.listing.repository.as_ref();
    digest_of(repository.and_then(|it| it.line(&arguments).ok()))
}

fn surroundings(
    workspace: &Workspace<'_>,
    built_in: &Policy,
    reader: &mut Reader<'_>,
) -> BTreeMap<String, String> {
    let Workspace {
        interpreter,
        installs,
        policy,
        layout,
        framework,
        ..
    } = workspace;
    let own_binary = Path::new("/proc/self/exe");
    let about_it = own_binary.metadata().ok();
    let claimcheck = about_it.map(|about| reader.digest(own_binary, &about));

    let mut contents = |roots: &[&[PathBuf]], skipped| {
        let mut walk = Walk {
            workspace,
            reader: &mut *reader,
            skipped,
            followed: HashSet::new(),
            parts: Vec::new(),
        };
        for root in BTreeSet::from_iter(roots.concat()) {
            walk.add(&root);
        }
        digest_of(walk.parts)
    };
    let python = [
        interpreter.executable.clone(),
        interpreter.prefix.join("pyvenv.cfg"),
    ];
    let python = contents(&[&python, &interpreter.library], &NOT_OF_THE_LIBRARY[..]);
    let packages = contents(&[&interpreter.packages, &installs.neighbours], &[]);
    let readable = |it: &Policy| [&it.paths.read[..], &it.paths.read_also].concat();
    let (mut opened, usual) = (readable(policy), readable(built_in));
    opened.retain(|path| !usual.contains(path));
    let opened = contents(&[&opened], &[]);

    let settings = format!(
        "{framework:?} {:?} {:?} {:?}",
        layout.settings.pytest_args, installs.roots, installs.names
    );
    let named = [
        ("claimcheck", claimcheck.unwrap_or_default()),
        (
            "the interpreter",
            digest_of([&interpreter.version, &python]),
        ),
        ("an installed package", packages),
        ("a file that the policy lets in", opened),
        ("a program or library of the system", system(workspace)),
        ("the way that the tests are run", digest_of([settings])),
    ];
    named.map(|(name, it)| (name.to_owned(), it)).into()
}

/// The names and sizes of the programs and shared libraries. They are too many to read.
fn system(
    Workspace {
        interpreter,
        policy,
        ..
    }: &Workspace<'_>,
) -> String {
    let search_path = policy.environment.get("PATH").cloned().unwrap_or_default();
    let folders = std::env::split_paths(&search_path)
        .chain(interpreter.executable.parent().map(PathBuf::from))
        .chain([interpreter.base_prefix.join("lib")])
        .chain(policy.paths.libraries.iter().cloned());
    let folders: BTreeSet<_> = folders.flat_map(|it| it.canonicalize()).collect();
    let mut files = Vec::new();
    for entry in folders
        .iter()
        .flat_map(|it| it.read_dir())
        .flatten()
        .flatten()
    {
        if let Some(about) = entry.metadata().ok().filter(|it| !it.is_dir()) {
            let name = entry.file_name().into_vec();
            files.push([&name[..], &about.len().to_le_bytes()].concat());
        }
    }
    files.sort_unstable();
    digest_of(files)
}

/// Gathers the name and digest of each file beneath some folders.
struct Walk<'a, 'r> {
    workspace: &'a Workspace<'a>,
    reader: &'a mut Reader<'r>,
    /// The names of folders to pass over.
    skipped: &'a [&'a str],
    followed: HashSet<PathBuf>,
    parts: Vec<Vec<u8>>,
}

impl Walk<'_, '_> {
    fn add(&mut self, path: &Path) {
        let Ok(about) = path.symlink_metadata() else {
            return;
        };
        self.parts.push(path.as_os_str().as_bytes().to_vec());
        if about.is_symlink() {
            // What the tests cannot read does not matter, and might be the whole disk.
            let real = path.canonicalize().unwrap_or_default();
            self.parts.push(real.as_os_str().as_bytes().to_vec());
            if self.workspace.jail.lets_in(&real) && self.followed.insert(real.clone()) {
                self.add(&real);
            }
        } else if about.is_dir() {
            let mut inside: Vec<_> = entries(path).collect();
            inside.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
            for path in inside {
                let name = path.file_name().unwrap_or_default();
                if name != BYTECODE && !self.skipped.iter().any(|it| name == *it) {
                    self.add(&path);
                }
            }
        } else {
            self.parts.push(self.reader.digest(path, &about).into());
        }
    }
}
