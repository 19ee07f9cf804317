//! How the project is installed in its environment, so that imports can be sent to the copy instead.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::listing::Listing;
use super::paths::{entries, file_name, join};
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
        let project = project_name(listing, folder);
        let installed: BTreeSet<_> = interpreter
            .packages
            .iter()
            .flat_map(|it| entries(it))
            .collect();
        for entry in &installed {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".pth") {
                installs.add_path_file(listing, entry);
            } else if name.ends_with(".py") && name.contains("editable") {
                installs.add_import_hook(listing, entry);
            } else if name.ends_with(".dist-info") && is_copy_of(listing, project.as_deref(), entry)
            {
                installs.add_copy(listing, entry);
            }
        }
        // Most projects with a `src` folder cannot be tested until they are installed, but there is
        // no need to insist.
        let source = join(folder, "src");
        let holds_python = listing.beneath(&source).any(|file| file.ends_with(".py"));
        if holds_python && !listing.is_package(&source) {
            installs.roots.push(source);
        }
        installs.roots.push(folder.to_owned());
        let mut seen = BTreeSet::new();
        installs.roots.retain(|root| seen.insert(root.clone()));
        installs
    }

    /// A `.pth` file names a folder on each line that is not code.
    fn add_path_file(&mut self, listing: &Listing, file: &Path) {
        for line in read(file).lines().filter(|it| it.starts_with(['/', '.'])) {
            if let Ok(folder) = file.with_file_name(line.trim_end()).canonicalize() {
                self.add_root(listing, &folder);
            }
        }
    }

    fn add_root(&mut self, listing: &Listing, folder: &Path) {
        match listing.name_of(folder) {
            Some(root) if listing.beneath(&root).next().is_some() => self.roots.push(root),
            _ if listing.top.starts_with(folder) => {}
            _ => self.neighbours.extend(importable_in(folder)),
        }
    }

    /// An import hook holds pairs of a name and a path, whichever tool wrote it.
    fn add_import_hook(&mut self, listing: &Listing, file: &Path) {
        let pair = Regex::new(r#"['"]([\w.]+)['"]\s*[:,]\s*['"](/[^'"]+)['"]"#)
            .expect("the pattern is valid");
        for found in pair.captures_iter(&read(file)) {
            self.add_name(listing, &found[1], Path::new(&found[2]));
        }
    }

    fn add_name(&mut self, listing: &Listing, name: &str, path: &Path) {
        let path = match path.parent() {
            Some(package) if path.ends_with("__init__.py") => package,
            _ => path,
        };
        let as_module = |_| path.with_extension("py").canonicalize();
        let Ok(path) = path.canonicalize().or_else(as_module) else {
            return;
        };
        match listing.name_of(&path) {
            Some(place) => self.place(&name.replace('.', "/"), place),
            None if listing.top.starts_with(&path) => {}
            None if is_importable(&path) => self.neighbours.push(path),
            // A namespace package.
            None => self.neighbours.extend(importable_in(&path)),
        }
    }

    /// Makes `place` importable as `name`, a path without `.py`.
    fn place(&mut self, name: &str, place: String) {
        let name = if place.ends_with(".py") {
            format!("{name}.py")
        } else {
            name.to_owned()
        };
        match place.strip_suffix(&name) {
            Some(root) if root.is_empty() || root.ends_with('/') => {
                self.roots.push(root.trim_end_matches('/').to_owned());
            }
            _ => {
                self.names.insert(name, place);
            }
        }
    }

    /// Sends the imports of an installed copy, which `metadata` describes, to the checkout.
    fn add_copy(&mut self, listing: &Listing, metadata: &Path) {
        let record = read(&metadata.join("RECORD"));
        for (package, files) in top_level_packages(&record) {
            let Some(place) = place_in_checkout(listing, package, &files) else {
                continue;
            };
            self.place(package.trim_end_matches(".py"), place.to_owned());
            for file in files.into_iter().filter(|file| is_built(file)) {
                let path = join(place, file);
                if !listing.files.contains(&path) {
                    let installed = metadata.with_file_name(package).join(file);
                    // A copy is never made through a link.
                    self.built
                        .insert(path, installed.canonicalize().unwrap_or(installed));
                }
            }
        }
    }
}

/// A file that cannot be read, or is a pipe, counts as empty.
fn read(path: &Path) -> String {
    let text = path.is_file().then(|| std::fs::read_to_string(path).ok());
    text.flatten().unwrap_or_default()
}

fn is_importable(path: &Path) -> bool {
    path.join("__init__.py").exists() || path.extension().is_some_and(|it| it == "py" || it == "so")
}

/// The packages and modules in `folder`. A link counts for what it leads to.
fn importable_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    entries(folder)
        .flat_map(|entry| entry.canonicalize())
        .filter(|real| is_importable(real))
}

/// Whether the distribution has the project's name, or was installed from its checkout.
fn is_copy_of(listing: &Listing, project: Option<&str>, metadata: &Path) -> bool {
    let folder = metadata.file_name().unwrap_or_default().to_string_lossy();
    let name = folder.split_once('-').map(|(name, _)| normalise(name));
    let checkout = format!("file://{}", listing.top.display());
    (name.is_some() && name.as_deref() == project)
        || read(&metadata.join("direct_url.json")).contains(&checkout)
}

/// Each package or module that a `RECORD` file lists, with the files inside it.
fn top_level_packages(record: &str) -> BTreeMap<&str, Vec<&str>> {
    let is_bookkeeping = |file: &str| {
        file.contains("-info/")
            || file.contains("editable")
            || file.ends_with(".pyc")
            || file.ends_with(".pth")
    };
    let is_outside = |file: &str| file.split('/').any(|part| part.is_empty() || part == "..");
    let mut packages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in record.lines().filter_map(|line| line.split(',').next()) {
        if !is_bookkeeping(file) && !is_outside(file) {
            let (package, inside) = file.split_once('/').unwrap_or((file, ""));
            packages.entry(package).or_default().push(inside);
        }
    }
    packages
}

/// The folder that shares most of an installed package's `files`, or the file of a lone module.
/// One of the same name wins, and after that the shortest path.
fn place_in_checkout<'a>(listing: &'a Listing, package: &str, files: &[&str]) -> Option<&'a str> {
    let mut shared: BTreeMap<&str, usize> = BTreeMap::new();
    for listed in listing.files.iter().filter(|it| it.ends_with(".py")) {
        if file_name(listed) == package {
            shared.insert(listed, 1);
        }
        for file in files.iter().filter(|file| file.ends_with(".py")) {
            if let Some(folder) = listed
                .strip_suffix(file)
                .and_then(|it| it.strip_suffix('/'))
            {
                *shared.entry(folder).or_default() += 1;
            }
        }
    }
    let rank = |&(place, count): &(&str, usize)| {
        (file_name(place) == package, count, Reverse(place.len()))
    };
    shared.into_iter().max_by_key(rank).map(|(place, _)| place)
}

/// Any other installed file that the checkout lacks is one that a change has removed.
fn is_built(file: &str) -> bool {
    file.ends_with(".so") || file.ends_with(".mo") || file_name(file).contains("version")
}

fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '.'], "_")
}

fn project_name(listing: &Listing, folder: &str) -> Option<String> {
    const SECTIONS: [&str; 4] = ["[project]", "[tool.poetry]", "[metadata]", "setup("];
    let declared =
        Regex::new(r#"(?m)(?:^\s*|\()name\s*=\s*['"]?([\w.-]+)"#).expect("the pattern is valid");
    let name_in = |file| {
        let text = listing.read_text(&join(folder, file))?;
        let start = SECTIONS.iter().find_map(|section| text.find(section))?;
        Some(normalise(&declared.captures(&text[start..])?[1]))
    };
    ["pyproject.toml", "setup.cfg", "setup.py"]
        .into_iter()
        .find_map(name_in)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    /// What is found when `site` holds these files, in which `$TOP` is the project's top.
    fn installs(project: &Sample, site: &[(&str, &str)]) -> Installs {
        let top = project.listing.top.to_str().unwrap();
        let texts: Vec<_> = site.iter().map(|(_, it)| it.replace("$TOP", top)).collect();
        let files: Vec<_> = site
            .iter()
            .zip(&texts)
            .map(|((name, _), text)| (*name, &**text))
            .collect();
        let site = Sample::new(&files);
        let interpreter = Interpreter {
            packages: vec![site.listing.top.clone()],
            ..Interpreter::default()
        };
        Installs::find(&project.listing, "", &interpreter)
    }

    #[test]
    fn src_is_a_root_unless_it_is_a_package() {
        let plain = Sample::new(&[("src/app/__init__.py", "")]);
        assert_eq!(installs(&plain, &[]).roots, ["src", ""]);
        let package = Sample::new(&[("src/__init__.py", "")]);
        assert_eq!(installs(&package, &[]).roots, [""]);
    }

    #[test]
    fn an_import_hook_gives_a_root_or_a_name() {
        let project = Sample::new(&[("py/app/__init__.py", ""), ("source/__init__.py", "")]);
        let hook = "MAPPING = {'app': '$TOP/py/app', 'lib': '$TOP/source'}";
        let found = installs(&project, &[("__editable___finder.py", hook)]);
        assert_eq!(found.roots, ["py", ""]);
        assert_eq!(found.names, [("lib".into(), "source".into())].into());
    }

    #[test]
    fn only_python_is_a_neighbour() {
        let other = Sample::new(&[("app/__init__.py", ""), ("keys/id_rsa", "")]);
        let top = &other.listing.top;
        let hook = format!("{{'keys': '{}/keys'}}", top.display());
        let site = [("a.pth", top.to_str().unwrap()), ("editable.py", &hook)];
        assert_eq!(
            installs(&Sample::new(&[]), &site).neighbours,
            [top.join("app")]
        );
    }

    #[test]
    fn an_installed_copy_lends_what_was_built_and_nothing_outside_it() {
        let project = Sample::new(&[
            ("pyproject.toml", "[project]\nname = 'My.App'"),
            ("python/app/core.py", ""),
        ]);
        let record = "app/core.py,,\napp/fast.so,,\napp/removed.py,,\napp/../../version,,\n";
        let found = installs(&project, &[("my_app-1.dist-info/RECORD", record)]);
        assert_eq!(found.roots, ["python", ""]);
        assert_eq!(Vec::from_iter(found.built.keys()), ["python/app/fast.so"]);
    }
}
