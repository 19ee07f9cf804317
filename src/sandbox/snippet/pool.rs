//! Keeps templates warm and children forked ahead of demand.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use crate::common::error::{Context, Error, Result};
use crate::sandbox::Interpreter;
use crate::sandbox::policy::{Limits, Policy};
use crate::sandbox::snippet::child::Child;
use crate::sandbox::snippet::protocol::{Job, Run};
use crate::sandbox::snippet::template::{Flavour, Preloaded, Setup, Template};

/// How long a template for another hash seed is kept after its last use.
const SEEDED_LIFETIME: Duration = Duration::from_secs(5);
/// A call that comes sooner than this after the last is part of a stream, where throughput matters more than latency.
const QUIET: Duration = Duration::from_millis(4);
const ATTEMPTS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Warmth {
    /// For one call: children are forked when they are needed.
    OnDemand,
    /// For many calls: spare children wait for the next.
    Ahead,
}

/// Dropping the pool and its runtime ends every process and removes every folder.
pub struct Pool {
    policy: Arc<Policy>,
    python: PathBuf,
    warmth: Warmth,
    setup: OnceCell<Arc<Setup>>,
    shelves: Arc<Shelves>,
}

#[derive(Default)]
struct Shelves(Mutex<HashMap<Flavour, Shelf>>);

struct Shelf {
    template: Arc<Template>,
    spares: VecDeque<Child>,
    last_used: Instant,
}

impl Flavour {
    pub const USUAL_SEED: u32 = 1;

    fn spares(self, warmth: Warmth) -> usize {
        match (warmth, self.hash_seed) {
            (Warmth::Ahead, Self::USUAL_SEED) => 4,
            _ => 0,
        }
    }
}

impl Pool {
    /// Starts nothing, so it succeeds even where Python is missing.
    pub fn new(policy: Arc<Policy>, python: PathBuf, warmth: Warmth) -> Self {
        Self {
            policy,
            python,
            warmth,
            setup: OnceCell::new(),
            shelves: Arc::default(),
        }
    }

    async fn setup(&self) -> Result<&Arc<Setup>> {
        let start = async || {
            let setup = Setup::new(self.policy.clone(), &self.python).await?;
            tokio::spawn(expire_seeded(Arc::downgrade(&self.shelves)));
            Ok(Arc::new(setup))
        };
        self.setup.get_or_try_init(start).await
    }

    pub async fn interpreter(&self) -> Result<&Interpreter> {
        Ok(&self.setup().await?.interpreter)
    }

    /// Starts the template and its spare children before the first call needs them.
    pub async fn warm(&self, flavour: Flavour) -> Result<()> {
        drop(self.shelves.stocked(self.setup().await?, flavour)?);
        self.shelves
            .restock(flavour, flavour.spares(self.warmth), true);
        Ok(())
    }

    /// Runs each job in its own child, all at once. Dropping the future kills them.
    pub async fn run<const N: usize>(
        &self,
        flavour: Flavour,
        jobs: [Job<'_>; N],
    ) -> Result<[Run; N]> {
        let setup = self.setup().await?;
        let is_busy = self
            .shelves
            .lock()
            .get(&flavour)
            .is_some_and(|shelf| shelf.last_used.elapsed() < QUIET);
        // The children are cleared away together, so that one's teardown does not slow the other's run.
        let results = futures_util::future::try_join_all(
            jobs.map(|job| self.run_one(setup, flavour, job, is_busy)),
        )
        .await;
        // A pytest template is too large to keep one for every seed.
        if flavour.preloaded == Preloaded::Pytest && flavour.hash_seed != Flavour::USUAL_SEED {
            self.shelves.lock().remove(&flavour);
        }
        let results = results?;
        let is_short_of_memory = results.iter().any(|(run, _)| run.ran_out_of_memory());
        let mut runs = results.into_iter().map(|(run, lease)| {
            let measured = lease
                .child
                .as_ref()
                .filter(|_| is_short_of_memory)
                .map_or(0, Child::address_space);
            Run {
                address_space: measured,
                ..run
            }
        });
        Ok(std::array::from_fn(|_| {
            runs.next().expect("there is a run for each job")
        }))
    }

    async fn run_one(
        &self,
        setup: &Arc<Setup>,
        flavour: Flavour,
        job: Job<'_>,
        is_busy: bool,
    ) -> Result<(Run, Lease)> {
        let mut line = serde_json::to_vec(&job).or_fail("cannot encode a job")?;
        line.push(b'\n');
        let limits = Limits {
            cpu: job.cpu.unwrap_or(Duration::MAX).min(self.policy.limits.cpu),
            ..self.policy.limits
        };
        let mut last_words = String::new();
        for _ in 0..ATTEMPTS {
            let child = Some(self.shelves.take(setup, flavour)?);
            let shelves = Arc::downgrade(&self.shelves);
            let mut lease = Lease {
                child,
                shelves,
                flavour,
                spares: flavour.spares(self.warmth),
                is_busy,
            };
            let child = lease.child.as_mut().expect("the lease is new");
            match child.run(&line, &limits).await? {
                Some(run) => return Ok((run, lease)),
                None => {
                    // Its siblings may be dead too, so the next attempt starts afresh.
                    self.shelves.lock().retain(|_, shelf| {
                        let is_suspect = Arc::ptr_eq(&shelf.template, &child.template);
                        shelf
                            .spares
                            .drain(..if is_suspect { shelf.spares.len() } else { 0 })
                            .for_each(retire);
                        !is_suspect
                    });
                    last_words = child.template.last_words();
                }
            }
        }
        let python = setup.interpreter.executable.display();
        Err(Error::Failed(format!(
            "{python} keeps stopping in the sandbox: {last_words}. Run `claimcheck doctor`"
        )))
    }
}

fn retire(child: Child) {
    tokio::spawn(child.retire());
}

impl Shelves {
    fn lock(&self) -> MutexGuard<'_, HashMap<Flavour, Shelf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The shelves, with a live template for `flavour` among them.
    fn stocked(
        &self,
        setup: &Arc<Setup>,
        flavour: Flavour,
    ) -> Result<MutexGuard<'_, HashMap<Flavour, Shelf>>> {
        let mut shelves = self.lock();
        if !shelves
            .get(&flavour)
            .is_some_and(|shelf| shelf.template.is_alive())
        {
            let template = Arc::new(Template::spawn(setup.clone(), flavour)?);
            let dead = shelves.insert(
                flavour,
                Shelf {
                    template,
                    spares: VecDeque::new(),
                    last_used: Instant::now(),
                },
            );
            dead.into_iter()
                .flat_map(|shelf| shelf.spares)
                .for_each(retire);
        }
        Ok(shelves)
    }

    fn take(&self, setup: &Arc<Setup>, flavour: Flavour) -> Result<Child> {
        let mut shelves = self.stocked(setup, flavour)?;
        let shelf = shelves.get_mut(&flavour).expect("it was just stocked");
        shelf.last_used = Instant::now();
        shelf
            .spares
            .pop_front()
            .map_or_else(|| Child::fork(shelf.template.clone(), false), Ok)
    }

    /// A fork that fails here fails again when a call needs the child, and is reported then.
    fn restock(&self, flavour: Flavour, spares: usize, rehearse: bool) {
        if let Some(shelf) = self.lock().get_mut(&flavour) {
            let forks = (shelf.spares.len()..spares)
                .map_while(|_| Child::fork(shelf.template.clone(), rehearse).ok());
            let forks: Vec<_> = forks.collect();
            shelf.spares.extend(forks);
        }
    }
}

async fn expire_seeded(shelves: Weak<Shelves>) {
    loop {
        tokio::time::sleep(SEEDED_LIFETIME).await;
        let Some(shelves) = shelves.upgrade() else {
            return;
        };
        let is_wanted = |flavour: &Flavour, shelf: &mut Shelf| {
            flavour.hash_seed == Flavour::USUAL_SEED || shelf.last_used.elapsed() < SEEDED_LIFETIME
        };
        shelves.lock().retain(is_wanted);
    }
}

/// A child in use. However the call ends, the child is then retired and a spare forked in its place.
struct Lease {
    child: Option<Child>,
    shelves: Weak<Shelves>,
    flavour: Flavour,
    spares: usize,
    is_busy: bool,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (Some(child), Ok(runtime)) = (self.child.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (shelves, flavour, spares, is_busy) = (
            self.shelves.clone(),
            self.flavour,
            self.spares,
            self.is_busy,
        );
        runtime.spawn(async move {
            // The reply goes first and, if there is time, so does the client's reading of it.
            tokio::task::yield_now().await;
            if !is_busy && spares > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            if let Some(shelves) = shelves.upgrade() {
                shelves.restock(flavour, spares, !is_busy);
            }
            child.retire().await;
        });
    }
}
