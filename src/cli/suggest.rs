//! `--suggest[=FILE]`.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

use super::formats::{save, writable};
use crate::common::error::Result;

#[derive(clap::Args)]
pub struct SuggestFlag {
    /// Look for a test for each survivor, as `pr` always does. With FILE, also write the tests as a patch for `git apply`
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true,
          value_parser = PathBufValueParser::new().try_map(writable))]
    #[allow(
        clippy::option_option,
        reason = "it is how clap takes an optional value"
    )]
    suggest: Option<Option<PathBuf>>,
}

impl SuggestFlag {
    pub fn is_given(&self) -> bool {
        self.suggest.is_some()
    }

    /// With no suggestion the file is empty, so that an older patch is not taken for this run's.
    pub fn write(&self, patch: impl FnOnce() -> Vec<u8>) -> Result<()> {
        match &self.suggest {
            Some(Some(path)) => save(path, patch()),
            _ => Ok(()),
        }
    }
}
