//! A claims file for each identity.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::access::Identity;
use crate::claims::Store;
use crate::error::{Error, Result};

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
    pub fn new(own: Option<PathBuf>, most_mib: NonZeroU32) -> Self {
        Self { own, most_mib, open: Mutex::default() }
    }

    pub fn claims(&self, identity: &Identity, may_add: bool) -> Result<Store> {
        let own = self.own.as_ref().ok_or_else(|| Error::Refused("this server keeps no claims".into()))?;
        let path = match identity {
            Identity::Operator => own.clone(),
            Identity::Tenant(name) => own.with_added_extension("tenants").join(format!("{name}.db")),
        };
        if may_add && *identity != Identity::Operator && self.is_full(&path) {
            let limit = self.most_mib;
            return Err(Error::Refused(format!("your claims have reached this server's limit of {limit} MiB")));
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let known = open.iter().position(|(whose, _)| whose == identity).and_then(|at| open.remove(at));
        let store = known.map_or_else(|| Store::new(&path), |(_, store)| store);
        open.push_front((identity.clone(), store.clone()));
        if open.len() > MOST_OPEN {
            // Closing a file writes to it.
            let oldest = open.pop_back();
            tokio::task::spawn_blocking(|| drop(oldest));
        }
        Ok(store)
    }

    fn is_full(&self, path: &std::path::Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() >= u64::from(self.most_mib.get()) << 20)
    }
}
