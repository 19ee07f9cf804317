//! Finds the interpreter that runs a project's tests.

use std::path::PathBuf;

use super::listing::Listing;
use super::paths::{folders, join};
use crate::common::error::Result;
use crate::sandbox::{Candidate, Interpreter, InterpreterChoice};

pub struct Environment {
    pub interpreter: Interpreter,
    /// False for a `.venv` that may have come with the project, in an archive.
    pub is_the_users: bool,
}

impl Environment {
    /// The user's choice, else the `.venv` of the project in `folder`, else `python3`.
    pub fn find(choice: &InterpreterChoice, listing: &Listing, folder: &str) -> Result<Self> {
        let chosen = choice.by_the_user();
        if chosen.is_none()
            && let Some(environment) = &nearest_venv(listing, folder)
        {
            let repository = listing.repository.as_ref();
            return Ok(Self {
                interpreter: wait_for(Interpreter::of(Candidate::OfTheProject { environment }))?,
                is_the_users: repository.is_some_and(|it| it.was_checked_out_here()),
            });
        }
        let command = chosen.unwrap_or_else(|| "python3".into());
        let place = listing.top.join(folder);
        Ok(Self {
            interpreter: wait_for(Interpreter::probe(&command, Some(&place)))?,
            is_the_users: true,
        })
    }
}

fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

/// One that was committed is passed over. It was made for another machine, if it is real at all.
fn nearest_venv(listing: &Listing, folder: &str) -> Option<PathBuf> {
    let is_committed =
        |venv: &String| listing.files.contains(venv) || listing.beneath(venv).next().is_some();
    std::iter::once(folder)
        .chain(folders(folder))
        .chain([""])
        .map(|folder| join(folder, ".venv"))
        .filter(|venv| !is_committed(venv))
        .map(|venv| listing.top.join(venv))
        .find(|venv| venv.join("bin/python").exists())
}
