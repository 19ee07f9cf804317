//! Finds the commit that a change is compared with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event;
use super::git::Repository;
use crate::common::error::{Error, Result};

const USUAL_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    pub name: String,
    /// Where the change left it.
    pub commit: String,
}

/// `asked`, else what GitHub or GitLab names, else the default branch.
pub fn find(repository: &Repository, asked: Option<&str>) -> Result<Base> {
    if repository.commit("HEAD").is_none() {
        return Err(Error::Refused(
            "the repository has no commit yet, so there is no base to compare with".into(),
        ));
    }
    let named = match asked {
        Some(name) => Some(vec![name.to_owned(), format!("origin/{name}")]),
        None => named_by_ci(),
    };
    let candidates = named
        .clone()
        .unwrap_or_else(|| default_branches(repository));
    let with_tip = |name: String| Some((repository.commit(&name)?, name));
    let problem = match (candidates.into_iter().find_map(with_tip), named) {
        (Some((tip, name)), _) => match repository.line(&["merge-base", "HEAD", &tip]) {
            Ok(commit) => return Ok(Base { name, commit }),
            Err(_) => format!("the base {name} has no history in common with HEAD"),
        },
        (None, Some(names)) => format!(
            "the base {} does not exist here. Fetch it, or name another as the base",
            names[0]
        ),
        (None, None) => "cannot tell which branch is the base. Name it with --base".into(),
    };
    if repository.is_shallow() {
        return Err(Error::Refused(
            "this is a shallow clone, which lacks the base. Run `git fetch --unshallow origin \
             '+refs/heads/*:refs/remotes/origin/*'`, or set `fetch-depth: 0` on GitHub or \
             `GIT_DEPTH: 0` on GitLab"
                .into(),
        ));
    }
    Err(Error::Refused(problem))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn remote_then_local(branch: &str) -> Vec<String> {
    vec![format!("origin/{branch}"), branch.to_owned()]
}

/// The names to try for the base that the CI service gives.
fn named_by_ci() -> Option<Vec<String>> {
    let commit = merge_queue_base()
        .or_else(|| variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"))
        .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"));
    if let Some(commit) = commit {
        return Some(vec![commit]);
    }
    let branch = variable("GITHUB_BASE_REF")
        .or_else(|| variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))
        .or_else(|| variable("CI_DEFAULT_BRANCH"))?;
    Some(remote_then_local(&branch))
}

/// In GitHub's merge queue, a change sits on top of those ahead of it, not on the target branch.
fn merge_queue_base() -> Option<String> {
    let event = event::from_github();
    Some(event["merge_group"]["base_sha"].as_str()?.to_owned())
}

fn default_branches(repository: &Repository) -> Vec<String> {
    // A shallow clone of one branch calls that branch the default.
    let is_only_branch = |name: &String| {
        repository.commit(name) == repository.commit("HEAD") && repository.is_shallow()
    };
    let of_the_remote = repository
        .line(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
        .ok()
        .filter(|name| !is_only_branch(name));
    let usual = USUAL_BRANCHES.into_iter().flat_map(remote_then_local);
    of_the_remote.into_iter().chain(usual).collect()
}
