//! What a step reported, and what to tell the user when the sandbox got in its way.

use std::time::Duration;

use crate::common::error::Error;
use crate::common::text::clip;
use crate::sandbox::project::protocol::{Collection, Summary};
use crate::sandbox::snippet::protocol::{Ending, Exception, Link, TestResult};

/// Which flag would let a test do what the sandbox denied it.
pub fn advice_on_denial(denial: &Link) -> &'static str {
    let origin = denial.origin.as_str();
    if origin.contains("AF_UNIX")
        || origin == "socket 1"
        || origin.starts_with("multiprocessing")
        || denial.message.contains("/dev/shm")
    {
        "Pass `--allow ipc` if it should be able to use Unix sockets and shared memory."
    } else if origin.starts_with("socket") || denial.is("gaierror") {
        "Pass `--allow network` if it should be able to reach the network."
    } else {
        "Tests can use only their copy of the project and temporary folders. `--include` adds ignored files to the copy."
    }
}

/// What one step reported.
#[derive(Debug, Default)]
pub struct Transcript {
    pub uncollectable: Vec<(String, Exception)>,
    /// Set if the step now holds the collected tests.
    pub collection: Option<Collection>,
    pub results: Vec<TestResult>,
    pub summary: Option<Summary>,
    /// The step was cut short, during this test or else while loading.
    pub cut: Option<(Option<String>, Ending)>,
    /// pytest gave up before any test, and said this.
    pub refusal: Option<String>,
    pub elapsed: Duration,
}

impl Transcript {
    /// For a step that should have collected or run the tests, and did not.
    pub fn why_not_collected(&self) -> Error {
        let why = match (&self.refusal, &self.cut) {
            (Some(refusal), _) if refusal.contains("PermissionError") => {
                format!(
                    "{}\nThe sandbox denied something. `--allow` and `--include` open it further.",
                    clip(refusal, 2_000)
                )
            }
            (Some(refusal), _) => clip(refusal, 2_000).into_owned(),
            (None, Some((_, Ending::Crashed(how)))) => how.clone(),
            (None, Some((_, Ending::Over(total)))) => {
                format!("it passed the sandbox's limit on {total}")
            }
            _ => "it did not finish in time".into(),
        };
        Error::Failed(format!("pytest cannot collect the project's tests: {why}"))
    }
}
