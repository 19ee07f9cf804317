//! Presents the results of `pr` and `mutate`. A result becomes one [`View`], which each format lays out.

mod alerts;
pub mod codequality;
mod edit;
mod escape;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
mod of_mutation;
mod of_pr;
mod rule;
pub mod sarif;
pub mod saved;
pub mod source;
mod spans;
pub mod stryker;
pub mod terminal;
mod view;

pub use escape::{inert, one_line, write_inert_json};
pub use of_pr::{name as test_name, title};
use source::Sources;
pub use view::View;

use crate::mutation;
use crate::pr;
use crate::project::settings::FailOn;

/// A result, and the line at which it fails.
#[derive(Clone, Copy)]
pub enum CheckResult<'a> {
    /// `memory` says what became of the claim.
    Pr {
        report: &'a pr::Report,
        memory: Option<&'a str>,
        fail_on: FailOn,
    },
    Mutation {
        report: &'a mutation::Report,
        min_score: Option<f64>,
    },
}

impl<'a> CheckResult<'a> {
    pub fn view(self, sources: &Sources) -> View<'a> {
        match self {
            Self::Pr { report, memory, .. } => of_pr::view(report, memory, sources),
            Self::Mutation { report, min_score } => of_mutation::view(report, min_score),
        }
    }
}
