//! `verify_guard`: the two-run experiment on a snippet.

mod batch;
mod experiment;
mod gaps;
mod mutant_experiment;
mod pairing;
mod prepare;
mod reasons;
mod report;
mod runs;
mod suggesting;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;

pub use report::Report;

use crate::common::error::Result;
use crate::python::chance::Chance;
use crate::sandbox::policy::Policy;
use crate::sandbox::{Flavour, Interpreter, Pool, Preloaded, Warmth};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Request {
    /// Python source with the fix.
    pub fixed_code: String,
    /// The same source without the fix.
    pub broken_code: String,
    /// The test: plain asserts, test functions, unittest or pytest. It sees the code's names, and may also import them.
    pub test_code: String,
}

pub struct Guard {
    policy: Arc<Policy>,
    pool: Pool,
    slots: Semaphore,
    suggests: bool,
}

impl Guard {
    pub fn new(policy: Policy, python: PathBuf, warmth: Warmth) -> Self {
        let policy = Arc::new(policy);
        Self {
            pool: Pool::new(policy.clone(), python, warmth),
            policy,
            slots: Semaphore::new(Self::concurrency()),
            suggests: true,
        }
    }

    /// For many verdicts at once: the search for a test costs a hundred times what a verdict does.
    pub fn without_suggestions(self) -> Self {
        Self {
            suggests: false,
            ..self
        }
    }

    /// How many experiments run at once. With more, endless loops would starve each other of CPU.
    pub fn concurrency() -> usize {
        2 * std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub async fn interpreter(&self) -> Result<&Interpreter> {
        self.pool.interpreter().await
    }

    /// Starts the interpreter ahead of the first call, which reports any failure to do so.
    pub async fn warm(&self) {
        let _ = self
            .pool
            .warm(Flavour {
                preloaded: Preloaded::Nothing,
                hash_seed: Flavour::USUAL_SEED,
            })
            .await;
    }

    /// Takes each source with its argument's name. The inner error is the reason for `REJECTED`.
    async fn prepare(
        &self,
        sources: [(&'static str, &String); 3],
    ) -> Result<Result<(prepare::Snippet, Chance), String>> {
        let snippet = match prepare::Snippet::new(sources, &self.policy) {
            Ok(snippet) => snippet,
            Err(reason) => return Ok(Err(reason)),
        };
        let interpreter = self.interpreter().await?;
        if snippet.preloaded == Preloaded::Pytest && !interpreter.provides("_pytest") {
            let advice = interpreter.how_to_get_pytest();
            return Ok(Err(format!(
                "test_code needs pytest, which is not installed. {advice}."
            )));
        }
        let chance = snippet.chance(&self.policy.luck, interpreter);
        Ok(Ok((snippet, chance)))
    }
}
