//! Finds the interpreter that runs a project's tests.

use std::path::PathBuf;

use super::installs::Installs;
use super::listing::Listing;
use super::paths::{and_above, join};
use crate::common::error::Result;
use crate::sandbox::{Candidate, Interpreter, InterpreterChoice};

pub struct Environment {
    pub interpreter: Interpreter,
    /// False for a `.venv` that may have come with the project, in an archive.
    is_the_users: bool,
}

impl Environment {
    /// The user's choice, else the `.venv` of the project in `folder`, else `python3`.
    pub fn find(choice: &InterpreterChoice, listing: &Listing, folder: &str) -> Result<Self> {
        let chosen = choice.by_the_user();
        if chosen.is_none()
            && let Some(environment) = &nearest_venv(listing, folder)
        {
            let is_the_users = match &listing.repository {
                Some(repository) => repository.was_checked_out_here()?,
                None => false,
            };
            return Ok(Self {
                interpreter: wait_for(Interpreter::of(Candidate::OfTheProject { environment }))?,
                is_the_users,
            });
        }
        let command = chosen.unwrap_or_else(|| "python3".into());
        let place = listing.top.join(folder);
        Ok(Self {
            interpreter: wait_for(Interpreter::probe(&command, Some(&place)))?,
            is_the_users: true,
        })
    }

    /// How the project in `folder` is installed here.
    pub fn installs(&self, listing: &Listing, folder: &str) -> Installs {
        let mut installs = Installs::find(listing, folder, &self.interpreter);
        // Anybody else's environment could name the user's other files as its own installs.
        if !self.is_the_users {
            installs.neighbours.clear();
            installs.built.clear();
        }
        installs
    }
}

fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

/// One that was committed is passed over. It was made for another machine, if it is real at all.
fn nearest_venv(listing: &Listing, folder: &str) -> Option<PathBuf> {
    let is_committed =
        |venv: &String| listing.files.contains(venv) || listing.beneath(venv).next().is_some();
    and_above(folder)
        .map(|folder| join(folder, ".venv"))
        .filter(|venv| !is_committed(venv))
        .map(|venv| listing.top.join(venv))
        .find(|venv| venv.join("bin/python").exists())
}
