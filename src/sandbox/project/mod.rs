//! A confined interpreter for a project's tests, and the warden that watches over it.

pub(super) mod jail;
pub mod leftovers;
pub mod protocol;
pub mod warden;
pub(super) mod worker;
