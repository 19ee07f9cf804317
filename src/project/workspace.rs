//! A project made ready to run: its files, its interpreter and its sandbox.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use super::copy::Plan;
use super::environment::Environment;
use super::framework::Framework;
use super::history::History;
use super::installs::Installs;
use super::layout::Layout;
use super::listing::Listing;
use super::paths::patterns;
use crate::common::error::Result;
use crate::common::monitor::Cancel;
use crate::common::monitor::Monitor;
use crate::sandbox::policy::{Allowance, Policy};
use crate::sandbox::{Interpreter, InterpreterChoice, Jail};

/// What only the operator can choose: nothing in a repository sets these.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub python: InterpreterChoice,
    pub policy: Option<PathBuf>,
    pub allow: Vec<Allowance>,
    /// Variables to pass to the tests.
    pub variables: Vec<(String, OsString)>,
    /// Patterns of ignored files to copy as well.
    pub include: Vec<String>,
    /// For the framework that runs the tests.
    pub test_arguments: Vec<String>,
    /// The claims file, which may lie in the project.
    pub private: Option<PathBuf>,
    pub cache: CacheChoice,
}

/// Where to keep results between runs.
#[derive(Debug, Clone, Default)]
pub enum CacheChoice {
    #[default]
    Nowhere,
    /// Under `XDG_CACHE_HOME`, if that can be used.
    Usual,
    Named(PathBuf),
}

impl Options {
    /// Whether the tests get variables or files that are kept out of the repository. A suggested test would
    /// record what the code makes of them, in any encoding, and reports get published.
    pub fn may_pass_secrets(&self) -> bool {
        !self.variables.is_empty() || !self.include.is_empty()
    }

    /// Adds to `listing` the ignored files that the tests need, and takes the claims file out of it. `folder` is where
    /// the patterns to include start from, and `is_new` is as for [`Listing::add_generated`].
    pub fn adjust(
        &self,
        listing: &mut Listing,
        folder: &str,
        is_new: impl Fn(&str) -> bool,
    ) -> Result<()> {
        listing.add_generated(&patterns(folder, &self.include)?, is_new);
        self.hide_private_files(listing);
        Ok(())
    }

    /// The claims file's journals and backups have names that start with its own.
    fn hide_private_files(&self, listing: &mut Listing) {
        let path = self.private.as_ref().and_then(|it| it.canonicalize().ok());
        let Some(name) = path.and_then(|path| listing.name_of(&path)) else {
            return;
        };
        let visible = listing.files.iter().chain(listing.generated.keys());
        let private: Vec<_> = visible
            .filter(|it| it.starts_with(&name))
            .cloned()
            .collect();
        for file in private {
            listing.hide(&file);
        }
    }
}

pub struct Workspace<'a> {
    pub options: Options,
    /// No file has been copied before this.
    pub started: SystemTime,
    pub policy: Policy,
    pub listing: &'a Listing,
    pub layout: &'a Layout,
    pub interpreter: Interpreter,
    pub framework: Framework,
    pub installs: Installs,
    /// It lies in the jail's scratch folder, so it must be dropped first.
    history: Option<History>,
    pub jail: Jail,
    /// Folders of the checkout that the copies link to.
    shared: Vec<String>,
    pub cancel: Cancel,
}

impl<'a> Workspace<'a> {
    pub fn new(
        listing: &'a Listing,
        layout: &'a Layout,
        options: &Options,
        monitor: &Monitor,
    ) -> Result<Self> {
        let started = SystemTime::now();
        let policy = Policy::project(options.policy.as_deref(), &options.allow)?;
        let environment = Environment::find(&options.python, listing, &layout.folder)?;
        let framework = Framework::choose(listing, layout, &environment.interpreter)?;
        let installs = environment.installs(listing, &layout.folder);
        let interpreter = &environment.interpreter;
        let mut jail = Jail::new(&policy, interpreter, &options.variables, &listing.top)?;
        jail.also_read(installs.neighbours.iter().cloned());
        // Python finds a module by listing the folder that it is in.
        let folders = installs.neighbours.iter().filter_map(|it| it.parent());
        jail.also_list(folders.map(PathBuf::from));
        let history = match &listing.repository {
            Some(repository) => History::offer(repository, jail.new_folder()?)?,
            None => None,
        };
        jail.also_read(history.iter().flat_map(History::readable));
        let configured = match framework {
            Framework::Pytest => &layout.settings.pytest_args[..],
            _ => &[],
        };
        jail.use_framework(&framework, &[configured, &options.test_arguments].concat());
        Ok(Self {
            options: options.clone(),
            started,
            policy,
            listing,
            layout,
            interpreter: environment.interpreter,
            framework,
            installs,
            history,
            jail,
            shared: Vec::new(),
            cancel: monitor.cancel.clone(),
        })
    }

    /// Lets copies link to these folders of the checkout, which the tests can then read but not change.
    pub fn share(&mut self, folders: Vec<String>) {
        self.jail
            .also_read(folders.iter().map(|folder| self.listing.top.join(folder)));
        self.shared = folders;
    }

    pub fn is_sharing(&self) -> bool {
        !self.shared.is_empty()
    }

    pub fn plan(&self) -> Plan<'_> {
        Plan {
            listing: self.listing,
            installs: &self.installs,
            shared: &self.shared,
            history: self.history.as_ref(),
            cancel: &self.cancel,
        }
    }
}
