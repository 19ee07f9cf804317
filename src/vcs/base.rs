//! Finds the commit that a change is compared with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::error::{Error, Result};
use crate::vcs::git::Repository;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    pub name: String,
    /// Where the change left it.
    pub commit: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_shallow(repository: &Repository) -> bool {
    repository
        .line(&["rev-parse", "--is-shallow-repository"])
        .is_ok_and(|answer| answer == "true")
}

/// `asked`, else what GitHub or GitLab names, else the default branch.
pub fn find(repository: &Repository, asked: Option<&str>) -> Result<Base> {
    if repository.commit("HEAD").is_none() {
        return Err(Error::Refused(
            "the repository has no commit yet, so there is no base to compare with".into(),
        ));
    }
    let branch = |name: String| vec![format!("origin/{name}"), name];
    let by_ci = || {
        let exact = variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
            .or(variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"));
        let named = [
            "GITHUB_BASE_REF",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
            "CI_DEFAULT_BRANCH",
        ]
        .into_iter()
        .find_map(variable);
        exact.map(|commit| vec![commit]).or(named.map(branch))
    };
    let named = asked
        .map(|name| branch(name.into()).into_iter().rev().collect())
        .or_else(by_ci);
    let usual = || {
        let remote = repository
            .line(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
            .ok();
        // A shallow clone of one branch calls that branch the default.
        let remote = remote.filter(|name| {
            repository.commit(name) != repository.commit("HEAD") || !is_shallow(repository)
        });
        remote
            .into_iter()
            .chain(
                ["main", "master", "trunk", "develop"]
                    .into_iter()
                    .flat_map(|name| branch(name.into())),
            )
            .collect()
    };
    let candidates: Vec<String> = named.clone().unwrap_or_else(usual);
    let found = candidates
        .iter()
        .find_map(|name| Some((name, repository.commit(name)?)));
    if let Some((name, tip)) = &found
        && let Ok(commit) = repository.line(&["merge-base", "HEAD", tip])
    {
        return Ok(Base {
            name: (*name).clone(),
            commit,
        });
    }
    let name = found
        .as_ref()
        .map(|(name, _)| *name)
        .or(named.as_ref().and_then(|names| names.first()));
    Err(Error::Refused(match (name, found.is_some()) {
        _ if is_shallow(repository) => "this is a shallow clone, which lacks the base. Run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, \
                            or set `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab".into(),
        (Some(name), true) => format!("the base {name} has no history in common with HEAD"),
        (Some(name), false) => format!("the base {name} does not exist here. Fetch it, or name another as the base"),
        (None, _) => "cannot tell which branch is the base. Name it with --base".into(),
    }))
}
