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
    if repository.commit("HEAD")?.is_none() {
        return Err(Error::Refused(
            "the repository has no commit yet, so there is no base to compare with".into(),
        ));
    }
    let named = match asked {
        Some(name) => Some(vec![name.to_owned(), format!("origin/{name}")]),
        None => named_by_ci(),
    };
    let candidates = match &named {
        Some(names) => names.clone(),
        None => default_branches(repository)?,
    };
    let problem = match (first_that_exists(repository, candidates)?, named) {
        (Some(Base { name, commit: tip }), _) => {
            match repository.ask(&["merge-base", "HEAD", &tip])? {
                Some(commit) => return Ok(Base { name, commit }),
                None => format!("the base {name} has no history in common with HEAD"),
            }
        }
        (None, Some(names)) => format!(
            "the base {} does not exist here. Fetch it, or name another as the base",
            names[0]
        ),
        (None, None) => "cannot tell which branch is the base. Name it with --base".into(),
    };
    if repository.is_shallow()? {
        return Err(Error::Refused(
            "this is a shallow clone, which lacks the base. Run `git fetch --unshallow origin \
             '+refs/heads/*:refs/remotes/origin/*'`, or set `fetch-depth: 0` on GitHub or \
             `GIT_DEPTH: 0` on GitLab"
                .into(),
        ));
    }
    Err(Error::Refused(problem))
}

/// With the commit at its tip.
fn first_that_exists(repository: &Repository, names: Vec<String>) -> Result<Option<Base>> {
    for name in names {
        if let Some(commit) = repository.commit(&name)? {
            return Ok(Some(Base { name, commit }));
        }
    }
    Ok(None)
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

fn default_branches(repository: &Repository) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if let Some(name) = repository.ask(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])? {
        // A shallow clone of one branch calls that branch the default.
        let is_only_branch =
            repository.is_shallow()? && repository.commit(&name)? == repository.commit("HEAD")?;
        if !is_only_branch {
            names.push(name);
        }
    }
    names.extend(USUAL_BRANCHES.into_iter().flat_map(remote_then_local));
    Ok(names)
}
