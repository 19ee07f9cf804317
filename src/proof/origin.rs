//! Ties a proved claim to its project and its code, and tells when that code has changed.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use nix::fcntl::OFlag;

use crate::claims::{Identity, Provenance, Recalled, Scope};
use crate::common::digest;
use crate::common::error::{Error, Result};
use crate::pr::Checked;
use crate::project::paths::{is_beneath, open_without_links};
use crate::python::{self, source};
use crate::vcs::git::Repository;
use crate::vcs::status::stays_inside;

/// Of a larger file, only this much counts.
const MOST_BYTES: u64 = 8 << 20;

pub fn identity(repository: &Repository) -> Result<Identity> {
    let commits = repository.ask(&["rev-list", "--max-parents=0", "HEAD"])?;
    Ok(Identity {
        path: repository.top.to_string_lossy().into_owned().into(),
        first_commits: Vec::from_iter(commits.unwrap_or_default().lines().map(str::to_owned)),
    })
}

/// The origin of a claim about `entity` that `checked` proves. Its code is what the change edits or, for a
/// change of tests alone, the files that define `entity`.
pub fn of_change(Checked { found, .. }: &Checked, entity: &str) -> Result<Option<Provenance>> {
    let (listing, layout) = (&found.listing, &found.layout);
    let Some(repository) = &listing.repository else {
        return Ok(None);
    };
    let name = entity.rsplit(['.', ':']).next().unwrap_or(entity);
    let headers = [
        format!("def {name}("),
        format!("class {name}("),
        format!("class {name}:"),
    ];
    let defines_it = |path: &&String| {
        path.ends_with(".py")
            && is_beneath(path, &layout.folder)
            && layout.is_code(listing, path)
            && listing
                .read_text(path)
                .is_some_and(|text| headers.iter().any(|it| text.contains(it)))
    };
    let mut files = Vec::from_iter(&found.change.code);
    if files.is_empty() {
        files.extend(listing.files.iter().filter(defines_it));
    }
    as_it_is(repository, &layout.folder, files).map(Some)
}

/// The project in `folder` and its `files`, today.
pub fn as_it_is<'a>(
    repository: &Repository,
    folder: &str,
    files: impl IntoIterator<Item = &'a String>,
) -> Result<Provenance> {
    let digest = |file: &String| (file.clone(), digest_of(&repository.top, file));
    Ok(Provenance {
        project: identity(repository)?,
        folder: folder.to_owned(),
        commit: repository.commit("HEAD")?,
        code: files.into_iter().map(digest).collect(),
    })
}

/// A folder that is gone, or is in no repository, may still be the path that its claims show.
pub fn scope(folder: &Path) -> Result<Scope> {
    let real = folder.canonicalize();
    let repository = real.as_ref().ok().map(|it| Repository::find(it));
    match (repository.transpose()?.flatten(), real) {
        (Some(repository), Ok(real)) => Ok(Scope::Folder {
            repository: identity(&repository)?,
            folder: real
                .strip_prefix(&repository.top)
                .unwrap_or(&real)
                .to_string_lossy()
                .into_owned(),
        }),
        _ if folder.is_absolute() => Ok(Scope::Path(folder.to_owned())),
        _ => Err(Error::Refused(format!(
            "project must be a folder in a git repository, or the whole path that a claim shows, and {} is neither",
            folder.display()
        ))),
    }
}

/// Sets `code_changed` in those of `claims` that were proved in the repository around `folder`.
pub fn compare_code<'a>(claims: impl Iterator<Item = &'a mut Recalled>, folder: &Path) {
    // If git cannot be asked, the claims are still worth having.
    let Ok(Some(repository)) = Repository::find(folder) else {
        return;
    };
    // Finding the first commits reads the whole history, so it is left until a path does not settle it.
    let here = std::cell::LazyCell::new(|| identity(&repository).ok());
    let is_here = |origin: &&Provenance| {
        origin.project.path == repository.top
            || here
                .as_ref()
                .is_some_and(|here| here.matches(&origin.project))
    };
    let mut today = HashMap::new();
    for claim in claims {
        let origin = claim.origin.as_ref().filter(|it| !it.code.is_empty());
        claim.code_changed = origin.filter(is_here).map(|origin| {
            origin.code.iter().any(|(file, then)| {
                let now = today.entry(file.clone());
                now.or_insert_with(|| digest_of(&repository.top, file)) != then
            })
        });
    }
}

/// Line ends do not count, and in Python nor do comments and spacing. A claims file may have been
/// imported, so `file` is not trusted to stay inside the repository.
fn digest_of(top: &Path, file: &str) -> String {
    let mut bytes = Vec::new();
    let read = stays_inside(file).then(|| {
        let opened = open_without_links(&top.join(file), OFlag::O_RDONLY)?;
        opened.take(MOST_BYTES).read_to_end(&mut bytes)
    });
    if !matches!(read, Some(Ok(_))) {
        return "absent".into();
    }
    let as_python = || python::with_module(&source::decode(&bytes).ok()?, python::code_only).ok();
    let code = file.ends_with(".py").then(as_python).flatten();
    // Each byte becomes one character, so that no two files become one text.
    let text = code.unwrap_or_else(|| bytes.iter().copied().map(char::from).collect());
    digest::short(&[&text.replace("\r\n", "\n")])
}
