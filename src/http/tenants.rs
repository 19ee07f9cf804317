//! A claims file for each identity.

use std::collections::VecDeque;
use std::fs::File;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::access::Identity;
use crate::claims::Store;
use crate::common::error::{Context, Error, Result};
use crate::common::threads::off_thread;

/// Each open file takes three descriptors.
const MOST_OPEN: usize = 48;

pub struct Tenants {
    /// The operator's file, which the `claims` commands also use. None if no claims are kept.
    own: Option<PathBuf>,
    most_mib: NonZeroU32,
    /// The most recently used comes first.
    open: Mutex<VecDeque<(Identity, Store)>>,
}

impl Tenants {
    pub fn new(own: Option<PathBuf>, most_mib: NonZeroU32) -> Result<Self> {
        own.as_deref().map(check_writable).transpose()?;
        Ok(Self {
            own,
            most_mib,
            open: Mutex::default(),
        })
    }

    fn file_of(&self, identity: &Identity) -> Result<PathBuf> {
        let Some(own) = &self.own else {
            return Err(Error::Refused("this server keeps no claims".into()));
        };
        Ok(match identity {
            Identity::Operator => own.clone(),
            Identity::Tenant(name) => own
                .with_added_extension("tenants")
                .join(format!("{name}.db")),
        })
    }

    /// Refuses if a tenant's file may take no more claims. The operator's has no limit.
    pub fn check_room(&self, identity: &Identity) -> Result<()> {
        if *identity == Identity::Operator {
            return Ok(());
        }
        let size = self
            .file_of(identity)?
            .metadata()
            .map_or(0, |file| file.len());
        let limit = self.most_mib;
        if size >= u64::from(limit.get()) << 20 {
            return Err(Error::Refused(format!(
                "your claims have reached this server's limit of {limit} MiB"
            )));
        }
        Ok(())
    }

    pub fn claims(&self, identity: &Identity) -> Result<Store> {
        let path = self.file_of(identity)?;
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let known = open
            .iter()
            .position(|(whose, _)| whose == identity)
            .and_then(|at| open.remove(at));
        let store = known.map_or_else(|| Store::new(&path).for_remote_caller(), |(_, store)| store);
        open.push_front((identity.clone(), store.clone()));
        if open.len() > MOST_OPEN {
            // Closing a file writes to it, which must not hold up other callers.
            let oldest = open.pop_back();
            tokio::spawn(off_thread(|| {
                drop(oldest);
                Ok(())
            }));
        }
        Ok(store)
    }
}

/// A server that could store nothing must not pass for ready. This leaves nothing behind.
fn check_writable(file: &Path) -> Result<()> {
    let file = std::path::absolute(file).or_refuse("cannot find the claims file")?;
    let folder = file
        .ancestors()
        .skip(1)
        .find(|folder| folder.exists())
        .unwrap_or(&file);
    // Without a descriptor to spare, the folder would be blamed for the failure below.
    drop(File::open("/dev/null").or_fail("cannot open a file")?);
    let Err(cause) = tempfile::tempfile_in(folder) else {
        return Ok(());
    };
    let doing = format!("cannot keep claims in {}", folder.display());
    Err(Error::Refused(format!(
        "{doing}: {}. Name another file with --db or CLAIMS_MCP_DB, or give --no-claims",
        cause.kind()
    )))
}
