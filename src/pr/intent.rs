//! Whether a change claims to fix anything.

use crate::common::error::Result;
use crate::shape;
use crate::vcs::base::Base;
use crate::vcs::event;
use crate::vcs::git::Repository;

/// Whether the change calls itself a refactoring: by a label, by a trailer, or in every commit's subject.
pub fn is_declared_harmless(repository: &Repository, base: &Base) -> Result<bool> {
    let event = event::from_github();
    let on_github = event["pull_request"]["labels"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|label| label["name"].as_str());
    let on_gitlab = std::env::var("CI_MERGE_REQUEST_LABELS").unwrap_or_default();
    let messages = repository.list(&[
        "log",
        "-z",
        "--no-merges",
        "--no-show-signature",
        "--format=%B",
        &format!("{}..HEAD", base.commit),
    ])?;
    let trailers = messages
        .iter()
        .flat_map(|message| message.lines().skip(1))
        .filter_map(|line| line.split_once(':'));
    let trailers = trailers
        .filter(|(key, _)| key.eq_ignore_ascii_case("claimcheck"))
        .map(|(_, value)| value);
    let is_tidying =
        |message: &String| shape::is_tidying(message.lines().next().unwrap_or_default());
    Ok(on_github
        .chain(on_gitlab.split(','))
        .chain(trailers)
        .any(|word| word.trim().eq_ignore_ascii_case("refactor"))
        || (!messages.is_empty() && messages.iter().all(is_tidying)))
}
