//! How the project is installed in its environment, so that imports can be sent to the copy instead.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::listing::Listing;
use super::paths::{file_name, join};
use crate::sandbox::Interpreter;

#[derive(Debug, Clone, Default)]
pub struct Installs {
    /// The copy's folders to put first on the import path.
    pub roots: Vec<String>,
    /// Import names that differ from their path, with that path.
    pub names: BTreeMap<String, String>,
    /// Files that a build added to an installed copy, with where they are.
    pub built: BTreeMap<String, PathBuf>,
    /// The packages and modules of other editable installs, which the tests may need to read.
    pub neighbours: Vec<PathBuf>,
}

impl Installs {
    pub fn find(listing: &Listing, folder: &str, interpreter: &Interpreter) -> Self {
        let mut installs = Self::default();
        let name = project_name(listing, folder);
        let mut entries: Vec<_> = interpreter
            .packages
            .iter()
            .flat_map(|it| it.read_dir())
            .flatten()
            .flatten()
            .map(|it| it.path())
            .collect();
        entries.sort();
        for entry in entries {
            let file = entry.file_name().unwrap_or_default().to_string_lossy();
            let text = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
            if file.ends_with(".pth") {
                let paths = text(&entry)
                    .lines()
                    .filter(|line| line.starts_with(['/', '.']))
                    .map(|line| entry.with_file_name(line.trim_end()))
                    .collect::<Vec<_>>();
                paths
                    .iter()
                    .for_each(|path| installs.add_root(listing, path));
            } else if file.ends_with(".py") && file.contains("editable") {
                // Import hooks hold pairs of a name and a path, whichever tool wrote them.
                let pair = Regex::new(r#"['"]([\w.]+)['"]\s*[:,]\s*['"](/[^'"]+)['"]"#)
                    .expect("the pattern is valid");
                pair.captures_iter(&text(&entry))
                    .for_each(|found| installs.add_name(listing, &found[1], Path::new(&found[2])));
            } else if let Some((distribution, _)) = file
                .strip_suffix(".dist-info")
                .and_then(|it| it.split_once('-'))
                && (Some(normalise(distribution)) == name
                    || text(&entry.join("direct_url.json"))
                        .contains(&format!("file://{}", listing.top.display())))
            {
                installs.add_copy(listing, &entry, &text(&entry.join("RECORD")));
            }
        }
        // Most projects with a `src` folder cannot be tested until they are installed, but there is no need to insist.
        let source = join(folder, "src");
        if !listing.is_package(&source)
            && listing.beneath(&source).any(|file| file.ends_with(".py"))
        {
            installs.roots.push(source);
        }
        installs.roots.push(folder.to_owned());
        let mut seen = BTreeSet::new();
        installs.roots.retain(|root| seen.insert(root.clone()));
        installs
    }

    fn add_root(&mut self, listing: &Listing, path: &Path) {
        let Ok(path) = path.canonicalize() else {
            return;
        };
        match listing.name_of(&path) {
            Some(root) if listing.beneath(&root).next().is_some() => self.roots.push(root),
            _ if listing.top.starts_with(&path) => {}
            _ => {
                let is_importable = |it: &PathBuf| {
                    it.join("__init__.py").exists()
                        || it.extension().is_some_and(|it| it == "py" || it == "so")
                };
                self.neighbours.extend(
                    path.read_dir()
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|it| it.path())
                        .filter(is_importable),
                );
            }
        }
    }

    fn add_name(&mut self, listing: &Listing, name: &str, path: &Path) {
        let path = if path.ends_with("__init__.py") {
            path.parent().unwrap_or(path)
        } else {
            path
        };
        let Ok(path) = path
            .canonicalize()
            .or_else(|_| path.with_extension("py").canonicalize())
        else {
            return;
        };
        match listing.name_of(&path) {
            Some(place) => self.place(&name.replace('.', "/"), place),
            None if listing.top.starts_with(&path) => {}
            None => self.neighbours.push(path),
        }
    }

    /// Makes `place` importable as `name`, a path without `.py`.
    fn place(&mut self, name: &str, place: String) {
        let name = if place.ends_with(".py") {
            format!("{name}.py")
        } else {
            name.to_owned()
        };
        match place
            .strip_suffix(&name)
            .filter(|root| root.is_empty() || root.ends_with('/'))
        {
            Some(root) => self.roots.push(root.trim_end_matches('/').to_owned()),
            None => drop(self.names.insert(name, place)),
        }
    }

    /// Finds each top-level package of an installed copy in the checkout, as the folder that shares most of its files.
    fn add_copy(&mut self, listing: &Listing, metadata: &Path, record: &str) {
        let installed = record.lines().filter_map(|line| line.split(',').next());
        let installed = installed.filter(|file| {
            !file.starts_with("..")
                && !file.contains("-info/")
                && !file.contains("editable")
                && !file.ends_with(".pyc")
                && !file.ends_with(".pth")
        });
        let mut packages: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for file in installed {
            let (top, rest) = file.split_once('/').unwrap_or((file, ""));
            packages.entry(top).or_default().push(rest);
        }
        for (top, files) in packages {
            let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
            for rest in files.iter().filter(|rest| rest.ends_with(".py")) {
                let places = listing
                    .files
                    .iter()
                    .filter_map(|file| file.strip_suffix(rest)?.strip_suffix('/'));
                places.for_each(|place| *votes.entry(place).or_default() += 1);
            }
            votes.extend(
                listing
                    .files
                    .iter()
                    .filter(|file| top.ends_with(".py") && file_name(file) == top)
                    .map(|file| (file.as_str(), 1)),
            );
            let best = votes.into_iter().max_by_key(|&(place, votes)| {
                (
                    file_name(place) == top,
                    votes,
                    std::cmp::Reverse(place.len()),
                )
            });
            let Some((place, _)) = best else { continue };
            self.place(top.trim_end_matches(".py"), place.to_owned());
            // Other modules that the checkout lacks are ones that a change has removed.
            let is_built = |rest: &&&str| {
                rest.ends_with(".so")
                    || rest.ends_with(".mo")
                    || file_name(rest).contains("version")
            };
            let built = files
                .iter()
                .filter(is_built)
                .map(|rest| (join(place, rest), metadata.with_file_name(top).join(rest)));
            self.built
                .extend(built.filter(|(path, _)| !listing.files.contains(path)));
        }
    }
}

fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '.'], "_")
}

fn project_name(listing: &Listing, folder: &str) -> Option<String> {
    let declared =
        Regex::new(r#"(?m)(?:^\s*|\()name\s*=\s*['"]?([\w.-]+)"#).expect("the pattern is valid");
    ["pyproject.toml", "setup.cfg", "setup.py"]
        .into_iter()
        .find_map(|file| {
            let text = listing.read_text(&join(folder, file))?;
            let start = ["[project]", "[tool.poetry]", "[metadata]", "setup("]
                .iter()
                .find_map(|section| text.find(section))?;
            Some(normalise(&declared.captures(&text[start..])?[1]))
        })
}
