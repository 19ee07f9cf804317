//! Tells a project's product from its documentation and tooling, going by names.

use super::Layout;
use super::boilerplate::is_boilerplate;
use crate::project::listing::Listing;
use crate::project::paths::{file_name, folders, is_beneath, join, parent};

const TOOLING_FOLDERS: [&str; 9] = [
    "doc",
    "docs",
    "example",
    "examples",
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "dist",
];
const TOOLING_FILES: [&str; 6] = [
    "setup.py",
    "noxfile.py",
    "toxfile.py",
    "tasks.py",
    "dodo.py",
    "versioneer.py",
];
/// Some projects keep their product in these, so they still count as code.
const SCRIPT_FOLDERS: [&str; 12] = [
    "script", "scripts", "tools", "ci", "devtools", "maint", "tasks", "fuzz", "fuzzer", "profiler",
    "demo", "samples",
];
const SCRIPT_FILES: [&str; 5] = [
    "hatch_build.py",
    "pdm_build.py",
    "build.py",
    "fabfile.py",
    "release.py",
];
const ASSETS: [&str; 11] = [
    ".po", ".pot", ".mo", ".css", ".scss", ".svg", ".png", ".jpg", ".gif", ".ico", ".woff2",
];
const RUNTIME_FOLDERS: [&str; 5] = ["templates", "bin", "sql", "locale", "locales"];
const PROSE: [&str; 4] = [".md", ".rst", ".pyi", "py.typed"];
const COMPILED: [&str; 11] = [
    ".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".go", ".cu",
];

impl Layout {
    /// Whether a file is part of the product, rather than its tests, documentation or tooling.
    pub fn is_code(&self, listing: &Listing, path: &str) -> bool {
        let may_be_used = match path.ends_with(".py") {
            true => !self.is_tooling_script(path),
            false => is_runtime_data(listing, path),
        };
        may_be_used
            && !self.is_test_file(path)
            && !folders(path).any(|folder| self.is_tooling_folder(listing, folder))
    }

    fn is_tooling_script(&self, path: &str) -> bool {
        parent(path) == self.folder && TOOLING_FILES.contains(&file_name(path))
    }

    /// Inside a package, a folder called `build` is just another part of it.
    fn is_tooling_folder(&self, listing: &Listing, folder: &str) -> bool {
        let name = file_name(folder);
        (name.starts_with('.') || TOOLING_FOLDERS.contains(&name))
            && self.is_inside(folder)
            && !listing.is_package(parent(folder))
    }

    /// Inside a package, a folder called `tools` is just another part of it.
    pub fn is_named_like_a_script(&self, listing: &Listing, path: &str) -> bool {
        let holds_scripts = |folder: &str| {
            SCRIPT_FOLDERS.contains(&file_name(folder))
                && parent(folder) == self.folder
                && self.is_inside(folder)
                && !listing.is_package(parent(folder))
        };
        // A project that keeps its packages in `src` ships none of the folders beside it.
        let src = join(&self.folder, "src");
        let is_beside_src = parent(path) != self.folder
            && self.is_inside(path)
            && !is_beneath(path, &src)
            && listing
                .beneath(&src)
                .any(|it| file_name(it) == "__init__.py");
        is_beside_src
            || folders(path).any(holds_scripts)
            || (parent(path) == self.folder && SCRIPT_FILES.contains(&file_name(path)))
    }

    pub fn may_mutate(&self, listing: &Listing, path: &str) -> bool {
        self.may_mutate_if_run(path)
            && self.is_code(listing, path)
            && !is_boilerplate(listing, path)
    }

    /// Whatever its name suggests, such a file is code if the tests run it.
    pub fn may_mutate_if_run(&self, path: &str) -> bool {
        path.ends_with(".py")
            && self.is_inside(path)
            && !self.is_test_file(path)
            && !self.is_named_by(&self.excluded, path)
    }

    /// Source that is built before it runs, so that copying it back undoes nothing.
    pub fn is_compiled(&self, path: &str) -> bool {
        COMPILED.iter().any(|ending| path.ends_with(ending)) && !self.is_test_file(path)
    }
}

/// A translation, a style sheet, a picture or a font.
pub fn is_asset(path: &str) -> bool {
    ASSETS.iter().any(|ending| path.ends_with(ending))
}

/// A page for people to read. Tests open one to run its examples, but nobody tests an edit to it.
pub fn is_a_document(listing: &Listing, path: &str) -> bool {
    is_prose(path) && !is_where_data_is_kept(listing, path)
}

fn is_prose(path: &str) -> bool {
    PROSE.iter().any(|ending| path.ends_with(ending))
}

fn is_runtime_data(listing: &Listing, path: &str) -> bool {
    is_where_data_is_kept(listing, path) && !is_prose(path)
}

fn is_where_data_is_kept(listing: &Listing, path: &str) -> bool {
    let is_used =
        |folder| listing.is_package(folder) || RUNTIME_FOLDERS.contains(&file_name(folder));
    folders(path).any(is_used)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    #[test]
    fn prose_is_a_document_unless_the_product_may_use_it() {
        let project = Sample::new(&[("app/__init__.py", "")]);
        let paths = ["README.md", "app/prompt.md", "templates/a.md", "rates.csv"];
        assert_eq!(
            paths.map(|path| is_a_document(&project.listing, path)),
            [true, false, false, false]
        );
    }

    #[test]
    fn the_product_is_told_from_what_surrounds_it() {
        let project = Sample::new(&[("app/__init__.py", "")]);
        let layout = Layout::read(&project.listing, "").unwrap();
        for path in [
            "a.py",
            "app/tasks.py",
            "app/build/a.py",
            "app/a.json",
            "sql/a.sql",
        ] {
            assert!(layout.is_code(&project.listing, path), "{path}");
        }
        for path in ["setup.py", "docs/conf.py", ".ci/a.py", "app/a.md", "a.json"] {
            assert!(!layout.is_code(&project.listing, path), "{path}");
        }
    }

    #[test]
    fn scripts_are_known_by_their_folder_or_by_lying_beside_src() {
        let scripts = |package| {
            let Sample { listing, .. } = &Sample::new(&[(package, "")]);
            let layout = Layout::read(listing, "").unwrap();
            ["tools/a.py", "export/a.py", "src/app/tools/a.py", "a.py"]
                .map(|path| layout.is_named_like_a_script(listing, path))
        };
        assert_eq!(scripts("app/__init__.py"), [true, false, false, false]);
        assert_eq!(scripts("src/app/__init__.py"), [true, true, false, false]);
    }

    #[test]
    fn only_the_projects_own_code_is_mutated() {
        let settings = "[tool.claimcheck]\nexclude = ['generated/']";
        let project = Sample::new(&[("api/pyproject.toml", settings)]);
        let layout = Layout::read(&project.listing, "api").unwrap();
        let paths = ["api/a.py", "api/generated/a.py", "web/a.py"];
        let may_mutate = paths.map(|path| layout.may_mutate(&project.listing, path));
        assert_eq!(may_mutate, [true, false, false]);
    }
}
