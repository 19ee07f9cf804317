//! What the supervisor and the warden say to each other: one line of JSON for each message.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::judge::facts::Total;
use crate::sandbox::kernel::confine::Confinement;
use crate::sandbox::kernel::mark::Mark;
use crate::sandbox::kernel::syscalls::Filter;
use crate::sandbox::kernel::usage::Totals;
use crate::sandbox::policy::Allowance;

/// The supervisor's first message: what to start, and how to confine it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Charge {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub environment: BTreeMap<String, OsString>,
    pub working_folder: PathBuf,
    /// Everything that the session owns is beneath it.
    pub folder: PathBuf,
    pub read: Vec<PathBuf>,
    pub list: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub abi: u8,
    pub allowed: Vec<Allowance>,
    /// The filter that hands calls to the warden, and the confinement that relies on it.
    pub mediated: Filter,
    pub with_listener: Confinement,
    /// For where the kernel gives no listener.
    pub without_listener: Confinement,
    pub totals: Totals,
    pub mark: Mark,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Kill every process but the first interpreter and these, and stop those.
    Freeze {
        spare: Vec<i32>,
    },
    Thaw,
}

#[derive(Serialize, Deserialize)]
pub enum Notice {
    Frozen,
    /// The session has passed a limit, and every process has been killed.
    Over(Total),
    Failed(String),
}
