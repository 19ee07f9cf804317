//! Keeps every session busy, each on a thread of its own.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{Builder, scope};
use std::time::Duration;

use super::session::{Session, USUAL_SEED};
use crate::common::error::{Context, Result};
use crate::project::workspace::Workspace;

const NO_THREAD: &str = "cannot start a thread";

/// How many sessions can be busy at once. It is at least two, since a comparison has two sides.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))
}

/// Runs `work` on every one of `items` at once.
pub fn on_each<Item: Send, T: Send>(
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    scope(|scope| {
        let work = &work;
        let threads: Vec<_> = items
            .into_iter()
            .map(|item| Builder::new().spawn_scoped(scope, move || work(item)))
            .collect();
        let mut results = Vec::new();
        for thread in threads {
            let joined = thread.or_fail(NO_THREAD)?.join();
            results.push(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}

/// Runs two things at once.
pub fn both<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    scope(|scope| {
        let thread = Builder::new()
            .spawn_scoped(scope, first)
            .or_fail(NO_THREAD)?;
        let second = second();
        let first = thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((first?, second?))
    })
}

/// Hands `tasks` to `workers` as each comes free.
pub fn share_out<Worker: Send, Task>(
    workers: &mut [Worker],
    tasks: impl IntoIterator<Item = Task, IntoIter: Send>,
    work: impl Fn(&mut Worker, Task) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = Mutex::new(tasks.into_iter());
    let next_task = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain =
        |worker: &mut Worker| std::iter::from_fn(next_task).try_for_each(|task| work(worker, task));
    on_each(workers, drain).map(drop)
}

/// Whether some work was done before its budget ran out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Finished,
    OutOfTime,
}

/// Lends `work` a session for each core, and cancels them all when `budget` is spent.
/// Any that `sessions` lacks are added to it.
pub fn within_budget<'w>(
    workspace: &'w Workspace<'w>,
    sessions: &mut Vec<Session<'w>>,
    budget: Option<Duration>,
    work: impl FnOnce(&mut [Session<'w>]) -> Result<()>,
) -> Result<Completion> {
    while sessions.len() < cores() {
        sessions.push(Session::new(workspace, USUAL_SEED)?);
    }
    let cancel = workspace.cancel.child_token();
    for session in sessions.iter_mut() {
        session.cancel = cancel.clone();
    }
    let (finished, timer) = mpsc::channel::<()>();
    let cancel = &cancel;
    let keep_time = move || {
        if timer.recv_timeout(budget.unwrap_or(Duration::MAX))
            == Err(mpsc::RecvTimeoutError::Timeout)
        {
            cancel.cancel();
        }
        Ok(())
    };
    let result = both(keep_time, move || {
        let _finished = finished;
        work(sessions)
    });
    match result {
        _ if cancel.is_cancelled() && !workspace.cancel.is_cancelled() => Ok(Completion::OutOfTime),
        result => result.map(|_| Completion::Finished),
    }
}
