//! Answers the judge's questions about a project's files.

use std::collections::BTreeSet;

use super::host_ports;
use super::test_files::TestFiles;
use crate::judge::facts::Link;
use crate::judge::{Sources, Withheld};
use crate::project::paths::{entries, file_name, join};
use crate::project::workspace::Workspace;
use crate::sandbox::policy::Allowance;

/// Variables that describe the user's terminal, machine or CI job. Code asks for them all the time, and
/// does not fail for lack of them. One that ends in `_` stands for all that start so.
const AMBIENT_VARIABLES: [&str; 26] = [
    "CI",
    "CI_",
    "GITHUB_",
    "GITLAB_",
    "RUNNER_",
    "TERM",
    "TERM_",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "FORCE_COLOR",
    "SHELL",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "DISPLAY",
    "PWD",
    "LANGUAGE",
    "LC_",
    "XDG_",
    "VIRTUAL_ENV",
    "CONDA_",
    "PYTEST_",
    "SSL_CERT_",
    "HOSTNAME",
];
/// Tools keep their own files in these. They are no input to a test.
const LITTER: [&str; 6] = [
    ".git",
    ".venv",
    "__pycache__",
    ".pytest_cache",
    ".hypothesis",
    ".coverage",
];

static NO_NAMES: BTreeSet<String> = BTreeSet::new();

#[derive(Clone, Copy)]
pub struct ProjectSources<'a> {
    workspace: &'a Workspace<'a>,
    /// Without them, a failure is described without its statement.
    test_files: Option<&'a TestFiles>,
    new_names: &'a BTreeSet<String>,
    /// A module that is not installed is taken for the code's own failure.
    blames_code_for_imports: bool,
}

impl<'a> ProjectSources<'a> {
    pub fn new(
        workspace: &'a Workspace<'a>,
        test_files: &'a TestFiles,
        new_names: &'a BTreeSet<String>,
    ) -> Self {
        Self {
            test_files: Some(test_files),
            new_names,
            ..Self::unchanged(workspace)
        }
    }

    pub fn unchanged(workspace: &'a Workspace<'a>) -> Self {
        Self {
            workspace,
            test_files: None,
            new_names: &NO_NAMES,
            blames_code_for_imports: false,
        }
    }

    /// For mutants, which may misspell a module's name, and for the record, where a test that needs a
    /// missing library fails just as it does outside the sandbox.
    pub fn as_installed(workspace: &'a Workspace<'a>) -> Self {
        Self {
            blames_code_for_imports: true,
            ..Self::unchanged(workspace)
        }
    }
}

impl Sources for ProjectSources<'_> {
    fn label(&self, file: &str) -> String {
        file.to_owned()
    }

    fn is_test(&self, file: &str) -> bool {
        self.workspace.layout.is_test_file(file)
    }

    fn statement(&self, file: &str, line: u32) -> Option<String> {
        self.test_files?.statement(file, line)
    }

    fn new_names(&self) -> &BTreeSet<String> {
        self.new_names
    }

    fn advice_on_missing_module(&self) -> Option<&'static str> {
        (!self.blames_code_for_imports).then_some("Install it in the project's environment.")
    }

    fn advice_on_denial(&self, denial: &Link) -> String {
        advice_on_denial(denial).into()
    }

    fn is_withheld(&self, thing: Withheld<'_>) -> bool {
        let is_set = |name: &str| {
            !name.contains(['=', '\0']) && std::env::var_os(name).is_some_and(|it| !it.is_empty())
        };
        match thing {
            Withheld::File(path) => {
                let listing = self.workspace.listing;
                let is_litter = path
                    .split('/')
                    .any(|part| LITTER.contains(&part) || part == "..");
                let is_copied =
                    listing.files.contains(path) || listing.generated.contains_key(path);
                !is_litter
                    && !is_copied
                    && !path.starts_with('/')
                    && listing.top.join(path).is_file()
            }
            Withheld::RequiredVariable(name) => is_set(name),
            Withheld::OptionalVariable(name) => is_set(name) && !is_ambient(name),
            Withheld::Port(port) => {
                let allowed = &self.workspace.policy.allowed;
                !allowed.contains(&Allowance::Network) && host_ports::is_served(port)
            }
        }
    }

    fn withheld_module(&self, module: &str) -> Option<String> {
        let listing = self.workspace.listing;
        let name = module.rsplit('.').next()?;
        let file = format!("{name}.py");
        let is_left_out = |path: &str| self.is_withheld(Withheld::File(path));
        let is_a_package = |folder: &str| {
            let mut paths =
                entries(&listing.top.join(folder)).filter_map(|it| listing.name_of(&it));
            paths.any(|path| path.ends_with(".py") && is_left_out(&path))
        };
        let holds_it = |hidden: &&String| {
            (file_name(hidden) == file && is_left_out(hidden))
                || (file_name(hidden) == name && is_a_package(hidden))
                || is_left_out(&join(hidden, &file))
        };
        listing.hidden.iter().find(holds_it).cloned()
    }
}

fn is_ambient(name: &str) -> bool {
    let matches =
        |ambient: &&str| name == *ambient || (ambient.ends_with('_') && name.starts_with(ambient));
    AMBIENT_VARIABLES.iter().any(matches)
        || name.starts_with("PYTHON")
        || name.to_ascii_uppercase().ends_with("_PROXY")
}

/// The narrowest option that would let a test do what the sandbox denied it.
fn advice_on_denial(denial: &Link) -> &'static str {
    let origin = denial.origin.as_str();
    let is_ipc = origin.contains("AF_UNIX")
        || origin == "socket 1"
        || origin.starts_with("multiprocessing")
        || denial.message.contains("/dev/shm")
        || denial.message.contains("server on socket");
    if is_ipc {
        "Pass `--allow ipc` if it should be able to use this machine's Unix sockets and shared memory."
    } else if origin.starts_with("socket")
        || denial.is("gaierror")
        || denial.message.contains("connection to server")
    {
        "Pass `--allow network` if it should be able to reach more than the servers that the tests start."
    } else {
        "Tests can use only their copy of the project and temporary folders. `--include` adds ignored files to the copy."
    }
}
