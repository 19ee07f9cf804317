//! The confinement of one project's tests: what they can read, and their environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::common::error::{Error, Result};
use crate::sandbox::Interpreter;
use crate::sandbox::Worker;
use crate::sandbox::interpreter::is_environment;
use crate::sandbox::kernel::confine::Confinement;
use crate::sandbox::kernel::files;
use crate::sandbox::kernel::mark::Mark;
use crate::sandbox::kernel::syscalls;
use crate::sandbox::kernel::usage::Totals;
use crate::sandbox::kernel_support;
use crate::sandbox::policy::Policy;
use crate::sandbox::project::warden::messages::Charge;
use crate::sandbox::scratch::{Purpose, Root};

/// What all the workers of one project have in common.
pub struct Jail {
    root: Root,
    charge: Charge,
    settings: serde_json::Value,
    output_characters: usize,
}

impl Jail {
    /// `passed` are the variables that the user lets through. Nothing in `private` becomes readable.
    pub fn new(
        policy: &Policy,
        interpreter: &Interpreter,
        passed: &[(String, OsString)],
        private: &Path,
    ) -> Result<Self> {
        const START: &str = "import sys; sys.path.insert(0, sys.argv[1]); from _claimcheck.project.main import main; main()";
        let abi = kernel_support()?.abi(policy);
        let root = Root::create(Purpose::Projects)?;
        let mut read = files::readable(interpreter, &policy.paths);
        let programs = interpreter
            .executable
            .parent()
            .unwrap_or(&interpreter.prefix);
        let installed =
            ["bin", "lib", "libexec", "include", "share"].map(|name| interpreter.prefix.join(name));
        read.extend(
            installed
                .iter()
                .filter(|_| {
                    is_environment(&interpreter.prefix) && !private.starts_with(&interpreter.prefix)
                })
                .flat_map(|it| it.canonicalize()),
        );
        // Beside a link in `~/bin` are the user's own scripts.
        let is_personal = std::env::home_dir()
            .is_some_and(|home| [home.join(".local"), home].contains(&interpreter.prefix));
        read.extend(
            programs
                .canonicalize()
                .ok()
                .filter(|_| programs.starts_with(&interpreter.prefix) && !is_personal),
        );
        for hidden in [private, root.path()] {
            if let Some(open) = read.iter().find(|open| hidden.starts_with(open)) {
                let (hidden, open) = (hidden.display(), open.display());
                return Err(Error::Failed(format!(
                    "{hidden} is inside {open}, which every run can read. Move it elsewhere"
                )));
            }
        }
        read.insert(root.runner());

        let mut environment: BTreeMap<_, OsString> = policy
            .environment
            .iter()
            .map(|(name, value)| (name.clone(), value.into()))
            .collect();
        let mut path = programs.as_os_str().to_owned();
        path.push(":");
        path.push(environment.get("PATH").cloned().unwrap_or_default());
        environment.insert("PATH".into(), path);
        let user_base = interpreter
            .packages
            .iter()
            .find_map(|folder| folder.ancestors().find(|it| it.ends_with(".local")));
        environment.extend(user_base.map(|base| ("PYTHONUSERBASE".into(), base.into())));
        environment.extend(passed.iter().cloned());
        let charge = Charge {
            program: interpreter.executable.clone(),
            arguments: vec!["-c".into(), START.into(), root.runner().into()],
            environment,
            working_folder: PathBuf::new(),
            folder: PathBuf::new(),
            read: read.into_iter().collect(),
            list: policy.paths.list.clone(),
            write: policy.paths.write.clone(),
            abi,
            allowed: policy.allowed.clone(),
            mediated: syscalls::for_listener(policy, abi)?,
            with_listener: Confinement::with_listener(policy, abi)?,
            without_listener: Confinement::new(policy, abi)?,
            totals: Totals::of(&policy.limits),
            mark: Mark::random(),
        };
        let settings = serde_json::json!({"options": policy.pytest_options, "unloaded": policy.pytest_unloaded, "bystanders": policy.pytest_bystanders, "arguments": []});
        Ok(Self {
            root,
            charge,
            settings,
            output_characters: policy.limits.output_characters,
        })
    }

    pub fn also_read(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.charge.read.extend(paths);
    }

    /// The names in these folders become visible, but not what the files hold.
    pub fn also_list(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.charge.list.extend(folders);
    }

    /// Whether the tests can read or write `path`, which must have no link in it.
    pub fn lets_in(&self, path: &Path) -> bool {
        let mut open = self.charge.read.iter().chain(&self.charge.write);
        open.any(|folder| path.starts_with(folder))
    }

    pub fn use_framework(&mut self, framework: &impl serde::Serialize, arguments: &[String]) {
        self.settings["framework"] = serde_json::json!(framework);
        self.settings["arguments"] = arguments.into();
    }

    /// A folder for one worker to own.
    pub fn new_folder(&self) -> Result<PathBuf> {
        self.root.new_folder()
    }

    /// Starts an interpreter that owns `folder`, in which `copy` is the project and `working_folder` is where its tests run.
    pub fn start(
        &self,
        folder: &Path,
        copy: &Path,
        working_folder: &Path,
        variables: Vec<(&str, OsString)>,
    ) -> Result<Worker> {
        let mut charge = Charge {
            folder: folder.into(),
            working_folder: working_folder.into(),
            mark: Mark::random(),
            ..self.charge.clone()
        };
        charge.environment.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value)),
        );
        let mut worker = Worker::start(&charge, copy, self.output_characters)?;
        let mut settings = self.settings.clone();
        settings["copy"] = copy.to_string_lossy().into();
        settings["cache"] = folder.join("cache").to_string_lossy().into();
        worker.send(&settings);
        Ok(worker)
    }
}
