//! Tells the files of a Python installation from the user's other files.
//!
//! The sandbox may read whatever an interpreter names as its own. A project can supply that
//! interpreter, and it could name `~/.ssh`, or a link that leads there. So each path is resolved,
//! and must then look like the part of an installation that it is said to be.

use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Interpreter, is_environment};

/// The parts of a prefix that a sandbox may be given.
const PARTS: [&str; 8] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "share/zoneinfo",
    "pyvenv.cfg",
];

/// Package managers keep software here, and link to it from their environments.
const PUBLIC: [&str; 4] = ["/usr", "/nix/store", "/gnu/store", "/etc/zoneinfo"];

/// A real interpreter names about five. A list of any length could spell out a secret.
const MOST_FOLDERS: usize = 12;

/// `claimed` with its links resolved, or `None` if it names anything but an installation.
pub fn verify(claimed: &Interpreter) -> Option<Interpreter> {
    // A virtual environment's interpreter is itself a link, and must be started by that name.
    let programs = claimed.executable.parent()?.canonicalize().ok()?;
    let resolved = Interpreter {
        executable: programs.join(claimed.executable.file_name()?),
        version: claimed.version.clone(),
        prefix: claimed.prefix.canonicalize().ok()?,
        base_prefix: claimed.base_prefix.canonicalize().ok()?,
        library: resolve_all(&claimed.library),
        packages: resolve_all(&claimed.packages),
    };
    is_installation(&resolved).then_some(resolved)
}

fn resolve_all(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().flat_map(|path| path.canonicalize()).collect()
}

fn is_installation(it: &Interpreter) -> bool {
    let is_library = |path: &PathBuf| is_standard_library(path) || path.ends_with("lib-dynload");
    let holds_packages =
        |path: &PathBuf| path.ends_with("site-packages") || path.ends_with("dist-packages");
    is_python(&it.executable)
        && is_base_prefix(&it.base_prefix)
        && (it.prefix == it.base_prefix || is_environment(&it.prefix))
        && keeps_to_itself(&it.prefix)
        && keeps_to_itself(&it.base_prefix)
        && it.library.len() + it.packages.len() <= MOST_FOLDERS
        && it.library.iter().all(is_library)
        && it.packages.iter().all(holds_packages)
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn is_named_for_python(path: &Path) -> bool {
    ["python", "pypy", "graalpy"]
        .iter()
        .any(|word| name(path).contains(word))
}

fn is_python(executable: &Path) -> bool {
    let Ok(real) = executable.canonicalize() else {
        return false;
    };
    let is_program = |about: Metadata| about.is_file() && about.permissions().mode() & 0o111 != 0;
    is_named_for_python(&real) && real.metadata().is_ok_and(is_program)
}

fn is_standard_library(folder: &Path) -> bool {
    folder.join("encodings").is_dir()
        && (folder.join("os.py").is_file() || folder.join("os.pyc").is_file())
}

/// What lies in the `lib` and `lib64` folders of `prefix`.
fn library_entries(prefix: &Path) -> impl Iterator<Item = DirEntry> {
    ["lib", "lib64"]
        .map(|folder| prefix.join(folder).read_dir())
        .into_iter()
        .flatten()
        .flatten()
        .flatten()
}

fn is_base_prefix(prefix: &Path) -> bool {
    library_entries(prefix)
        .map(|entry| entry.path())
        .any(|path| is_named_for_python(&path) && is_standard_library(&path))
}

fn is_public(path: &Path) -> bool {
    PUBLIC.iter().any(|folder| path.starts_with(folder))
}

/// Whether no link leads from a readable part of `prefix` to the user's other files.
fn keeps_to_itself(prefix: &Path) -> bool {
    if is_public(prefix) {
        return true;
    }
    let stays = |real: &Path| real.starts_with(prefix) || is_public(real);
    // Only an environment's parts are readable whole. Of any other prefix, which may be a home
    // folder, only these are.
    let parts = match is_environment(prefix) {
        true => &PARTS[..],
        false => &["share/zoneinfo", "pyvenv.cfg"],
    };
    let mut parts = parts.iter().flat_map(|it| prefix.join(it).canonicalize());
    let mut linked_libraries = library_entries(prefix)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
        .filter(|link| name(link).contains(".so"))
        .flat_map(|link| link.canonicalize());
    parts.all(|real| stays(&real))
        && linked_libraries.all(|real| stays(&real) || name(&real).contains(".so"))
}

/// What the interpreter of `environment` must read in order to start: the environment, and the
/// installation that it was made from.
pub fn needed_to_start(environment: &Path) -> Vec<PathBuf> {
    let python = environment.join("bin/python");
    let settings = Some(environment.join("pyvenv.cfg"))
        .filter(|file| file.is_file())
        .and_then(|file| std::fs::read_to_string(file).ok())
        .unwrap_or_default();
    let home = settings.lines().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "home").then(|| Path::new(value.trim()).join("python"))
    });
    let mut needed: Vec<_> = [python.canonicalize().ok(), home]
        .iter()
        .filter_map(|python| python.as_ref()?.parent()?.parent()?.canonicalize().ok())
        .filter(|prefix| is_base_prefix(prefix))
        .flat_map(|prefix| own_parts(&prefix, &["lib", "lib64"]))
        .collect();
    needed.extend(python.canonicalize().ok().filter(|real| is_python(real)));
    if let Some(environment) = environment
        .canonicalize()
        .ok()
        .filter(|it| is_environment(it))
    {
        needed.extend(own_parts(&environment, &PARTS));
    }
    needed
}

/// Those of `parts` that do not lead out of `prefix`.
fn own_parts(prefix: &Path, parts: &[&str]) -> Vec<PathBuf> {
    parts
        .iter()
        .flat_map(|part| prefix.join(part).canonicalize())
        .filter(|real| real.starts_with(prefix))
        .collect()
}
