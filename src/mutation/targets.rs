//! Which files to mutate, and which of their mutants to try.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::report::Shard;
use super::site::{self, Site};
use crate::common::digest;
use crate::common::error::{Context, Error, Result};
use crate::common::text::{count, list};
use crate::project::layout::Layout;
use crate::project::layout::boilerplate::is_boilerplate;
use crate::project::listing::Listing;
use crate::project::paths::{file_name, is_beneath, relative_to};

/// The files to mutate.
#[derive(Debug, Default)]
pub struct Targets<'a> {
    pub code: BTreeSet<&'a String>,
    /// Those that are named like tooling or examples, as `tasks.py` is. They count only if the tests run them.
    pub if_run: BTreeSet<&'a String>,
    /// Those that a tool wrote, and that no path names. They are left out.
    boilerplate: BTreeSet<&'a String>,
}

impl<'a> Targets<'a> {
    /// The Python files beneath `paths`, which are relative to `start`. With no paths, all of the project's.
    pub fn find(
        listing: &'a Listing,
        layout: &Layout,
        start: &Path,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let mut targets = Self::default();
        if paths.is_empty() {
            let files = listing
                .files
                .iter()
                .filter(|file| layout.may_mutate_if_run(file));
            let (boilerplate, own): (BTreeSet<_>, _) =
                files.partition(|file| is_boilerplate(listing, file));
            targets.boilerplate = boilerplate;
            (targets.code, targets.if_run) = own
                .into_iter()
                .partition(|file| layout.is_code(listing, file));
        }
        for path in paths {
            targets.add_named(listing, named_by(listing, layout, start, path)?);
        }
        targets.boilerplate = &targets.boilerplate - &targets.code;
        if targets.code.is_empty() && targets.if_run.is_empty() {
            return Err(no_code(listing, layout));
        }
        Ok(targets)
    }

    /// A path asks for boilerplate only if it holds nothing else, as `app/migrations` does and `app` does not.
    fn add_named(&mut self, listing: &Listing, files: Vec<&'a String>) {
        let (boilerplate, own): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| is_boilerplate(listing, file));
        if own.iter().all(|file| file_name(file) == "__init__.py") {
            self.code.extend(boilerplate);
        } else {
            self.boilerplate.extend(boilerplate);
        }
        self.code.extend(own);
    }

    /// Says what was left out, with paths from `folder`.
    pub fn note(&self, folder: &str) -> Option<String> {
        let names = self
            .boilerplate
            .iter()
            .map(|path| relative_to(path, folder).unwrap_or(path));
        (!self.boilerplate.is_empty()).then(|| {
            format!(
                "Left out {} of migrations, generated code or scaffolding: {}. To mutate one, give its path.",
                count(self.boilerplate.len(), "file"),
                list(names)
            )
        })
    }
}

pub fn no_code(listing: &Listing, layout: &Layout) -> Error {
    let project = project(listing, layout);
    Error::Refused(format!(
        "{} holds no Python code besides tests",
        project.display()
    ))
}

fn project(listing: &Listing, layout: &Layout) -> PathBuf {
    // An empty folder would leave a slash at the end.
    listing.top.join(&layout.folder).components().collect()
}

/// What is named outright is mutated, even among examples or the tests' helpers.
fn named_by<'a>(
    listing: &'a Listing,
    layout: &Layout,
    start: &Path,
    path: &Path,
) -> Result<Vec<&'a String>> {
    let whole = start
        .join(path)
        .canonicalize()
        .or_refuse(format!("cannot read {}", path.display()))?;
    let name = listing
        .name_of(&whole)
        .filter(|name| is_beneath(name, &layout.folder));
    let name = name.ok_or_else(|| {
        Error::Refused(format!(
            "{} is outside the project in {}",
            path.display(),
            project(listing, layout).display()
        ))
    })?;
    let is_tooling_folder = !layout.is_code(listing, &format!("{name}/x.py"));
    let is_wanted = |file: &String| {
        (*file == name && !layout.is_test_module(file))
            || (layout.may_mutate_if_run(file) && layout.is_code(listing, file))
            || (is_tooling_folder && !layout.is_test_file(file))
    };
    let found: Vec<_> = listing
        .files
        .iter()
        .filter(|file| file.ends_with(".py") && is_beneath(file, &name) && is_wanted(file))
        .collect();
    if found.is_empty() {
        return Err(Error::Refused(format!(
            "{} holds no Python code to mutate",
            path.display()
        )));
    }
    Ok(found)
}

/// The mutants whose ids start with one of `ids`, or all of them if there are no ids.
pub fn with_ids<'a>(all: &'a [Site], ids: &[String]) -> Result<Vec<&'a Site>> {
    if let Some(unknown) = ids
        .iter()
        .find(|id| all.iter().all(|site| !site.id.starts_with(*id)))
    {
        return Err(Error::Refused(format!(
            "no mutant has the id {unknown}. Its line may have changed since that run"
        )));
    }
    Ok(all
        .iter()
        .filter(|site| ids.is_empty() || ids.iter().any(|id| site.id.starts_with(id)))
        .collect())
}

/// Part `index` of `count`, from 1. Whole functions are dealt out, the largest first, each to the shard that has least.
pub fn shard(sites: Vec<&Site>, index: usize, count: usize) -> (Vec<&Site>, Shard) {
    let places: Vec<_> = sites
        .iter()
        .map(|site| format!("{}@{}", site.id, site.mutant.range.start))
        .collect();
    let digest = digest::of_parts(&places.iter().map(String::as_str).collect::<Vec<_>>());
    let units = site::by_unit(sites, |site| site);
    let mut shards = vec![Vec::new(); count.min(units.len())];
    for unit in units {
        let smallest = shards.iter_mut().min_by_key(|shard| shard.len());
        smallest
            .expect("there is a shard for each unit")
            .extend(unit);
    }
    (
        shards.into_iter().nth(index - 1).unwrap_or_default(),
        Shard {
            index,
            count,
            digest,
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    /// The files that are code, and those that are code if they run.
    fn targets(paths: &[&str]) -> Result<[String; 2]> {
        let files = [
            "app/a.py",
            "app/a.txt",
            "app/api/__init__.py",
            "app/api/a_pb2.py",
            "examples/b.py",
            "tasks.py",
            "tests/test_a.py",
        ];
        let Sample { listing, .. } = &Sample::new(&files.map(|file| (file, "")));
        let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
        let found = Targets::find(listing, &Layout::read(listing, "")?, &listing.top, &paths)?;
        Ok([found.code, found.if_run]
            .map(|files| Vec::from_iter(files.into_iter().cloned()).join(" ")))
    }

    fn sites() -> Vec<Site> {
        let code = "def large(n):\n    return n + 1 + 2\ndef small():\n    return 1\ndef tiny():\n    return 2\n";
        site::of_text("lib.py", code.into(), false).unwrap()
    }

    #[test]
    fn tooling_is_mutated_if_it_is_named_or_run_and_tests_never_are() {
        assert_eq!(
            targets(&[]).unwrap(),
            ["app/a.py app/api/__init__.py", "examples/b.py tasks.py"]
        );
        assert_eq!(
            targets(&["examples", "tasks.py"]).unwrap(),
            ["examples/b.py tasks.py", ""]
        );
        for path in ["tests/test_a.py", "app/a.txt", "absent.py", ".."] {
            assert!(matches!(targets(&[path]), Err(Error::Refused(_))), "{path}");
        }
    }

    #[test]
    fn boilerplate_is_mutated_only_if_a_path_names_it() {
        let is_mutated = |path| targets(&[path]).unwrap()[0].contains("a_pb2.py");
        assert_eq!(
            ["app", "app/api", "app/api/a_pb2.py"].map(is_mutated),
            [false, true, true]
        );
    }

    #[test]
    fn the_start_of_an_id_is_enough() {
        let all = sites();
        let chosen = with_ids(&all, &[all[1].id[..6].into()]).unwrap();
        assert_eq!(
            Vec::from_iter(chosen.iter().map(|site| &site.id)),
            [&all[1].id]
        );
        assert!(with_ids(&all, &["xyz".into()]).is_err());
    }

    #[test]
    fn shards_get_whole_functions_and_about_as_many_mutants() {
        let all = sites();
        let functions = |index, count| {
            let (sites, _) = shard(all.iter().collect(), index, count);
            Vec::from_iter(BTreeSet::from_iter(sites.iter().map(|site| site.unit().1))).join(" ")
        };
        assert_eq!(
            [functions(1, 2), functions(2, 2), functions(4, 4)],
            ["large", "small tiny", ""]
        );
    }
}
