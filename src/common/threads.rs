//! Work on other threads. If no thread can be started, that is an error and not a panic.

use super::error::{Context, Result};
use super::limits;

/// Runs `work` in the runtime's pool of threads, so that it delays no other call. Once begun, it
/// finishes even if the future is dropped.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let task = limits::catch(|| tokio::task::spawn_blocking(|| limits::catch(work)?))?;
    task.await.or_fail("the work stopped")?
}

/// Starts a thread for work that may never end, and so must not take one from the pool.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().spawn(work);
    thread.map(drop).or_fail("cannot start a thread")
}
