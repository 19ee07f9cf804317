//! What happens when the system refuses claimcheck a thread, a process or a file descriptor.
//!
//! That is never the fault of the input, so it must end in [`Error::Failed`], with the limit to
//! raise. Some libraries, tokio among them, report it only by a panic, which is turned into that
//! error here.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};

use futures_util::FutureExt;

use super::error::{Error, Result};

/// Each error number that means a limit was reached, with what to do about it.
const ADVICE: [(i32, &str); 3] = [
    (
        libc::EAGAIN,
        "The limit on processes and threads may be too low: raise `ulimit -u`",
    ),
    (
        libc::EMFILE,
        "The limit on open files is too low: raise `ulimit -n`",
    ),
    (
        libc::ENFILE,
        "The whole system is out of open files: close some programs",
    ),
];

/// What to do, if the error message `cause` ends in a refusal by the system.
pub(super) fn advice(cause: &str) -> Option<&'static str> {
    let (_, advice) = ADVICE
        .iter()
        .find(|(number, _)| cause.ends_with(&format!("(os error {number})")))?;
    Some(advice)
}

/// Runs `work`. A panic over a limit becomes an error, and any other panic goes on.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(error_or_resume)
}

/// [`catch`], for a future.
pub async fn catch_async<T>(work: impl Future<Output = T>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .map_err(error_or_resume)
}

/// Keeps a panic over a limit from being printed, since [`catch`] reports it as an error.
pub fn silence_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if as_error(panic.payload()).is_none() {
            print(panic);
        }
    }));
}

fn error_or_resume(payload: Box<dyn Any + Send>) -> Error {
    as_error(&*payload).unwrap_or_else(|| panic::resume_unwind(payload))
}

/// A panic carries only text. It quotes the system's error in either its plain or its debug form.
fn as_error(payload: &(dyn Any + Send)) -> Option<Error> {
    let message = payload.downcast_ref::<String>()?;
    ADVICE.iter().find_map(|&(number, advice)| {
        let cause = io::Error::from_raw_os_error(number);
        let is_quoted =
            message.ends_with(&cause.to_string()) || message.ends_with(&format!("{cause:?}"));
        is_quoted
            .then(|| Error::Failed(format!("the system refused a resource: {cause}. {advice}")))
    })
}
