//! The one place that decides what a run shows. It is pure: it starts nothing and reads no file.
//!
//! Every check asks the same question: *does this test notice this variant of the code?* The variant
//! is the broken snippet, the base of a pull request, a mutant, or a project with a fix undone. The
//! code as it stands is the *control*.
//!
//! ```text
//! Experiment --run--> Observation --weigh--> Evidence --tally--> Conclusion --> Verdict
//!  (rounds)            (facts)              (evidence)            (tally)       (verdict)
//! ```
//!
//! [`compare`] is the whole path, with the control and the repeats inside it.

pub mod evidence;
mod explanation;
pub mod facts;
mod failure;
mod obstacles;
mod rounds;
pub mod rows;
mod services;
mod tally;
pub mod verdict;

pub use evidence::{Evidence, Sources, is_disturbed};
pub use failure::{Failure, Raised};
pub use obstacles::Withheld;
pub use rounds::{
    Comparison, Experiment, MOST_DISTURBANCES, Pair, Repeats, Request, Round, Side, compare,
};
pub use tally::{Conclusion, Tally};

#[cfg(test)]
mod tests;
