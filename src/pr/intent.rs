//! What a change says that it is for, which decides whether some findings are errors or warnings.

mod subject;

use std::fmt;

use self::subject::Subject;
use crate::common::error::Result;
use crate::vcs::base::Base;
use crate::vcs::event;
use crate::vcs::git::Repository;

/// Whose change it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Author {
    /// Somebody who may declare an intent, which a reviewer then sees.
    #[default]
    Person,
    /// An assistant whose work a hook checks. Its commit messages, ignore marks and edits to the settings
    /// excuse nothing.
    Assistant,
}

/// All that a change says about itself.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub author: Author,
    /// Of the pull request.
    pub labels: Vec<String>,
    /// Of each commit since the base.
    pub messages: Vec<String>,
    pub has_uncommitted_work: bool,
    pub has_claim: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Fix,
    Harmless,
    Unstated,
}

/// How an author declared `refactor` or `intended`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Declaration {
    Label,
    /// A line such as `Claimcheck: refactor` in a commit's message.
    Trailer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Intent {
    pub author: Author,
    pub purpose: Purpose,
    /// The change is declared to keep behaviour as it was.
    pub refactor: Option<Declaration>,
    /// The change is declared to weaken tests on purpose.
    pub intended: Option<Declaration>,
    /// A subject says that it removes, deprecates or reverts something.
    pub retires_something: bool,
}

impl Intent {
    pub fn of(description: &Description) -> Self {
        let subjects: Vec<_> = description
            .messages
            .iter()
            .map(|it| Subject::of(it))
            .collect();
        let refactor = description.declaration("refactor");
        let says_it_fixes = subjects
            .iter()
            .any(|it| it.says_it_fixes() && !it.is_harmless());
        let purpose = if refactor.is_some() {
            Purpose::Harmless
        } else if description.author == Author::Assistant
            || description.has_uncommitted_work
            || description.has_claim
            || says_it_fixes
        {
            Purpose::Fix
        } else if !subjects.is_empty() && subjects.iter().all(Subject::is_harmless) {
            Purpose::Harmless
        } else {
            Purpose::Unstated
        };
        Self {
            author: description.author,
            purpose,
            refactor,
            intended: description.declaration("intended"),
            // Like a trailer, a subject cannot speak for work that was done after it.
            retires_something: !description.has_uncommitted_work
                && subjects.iter().any(Subject::says_it_retires),
        }
    }
}

impl Description {
    /// Reads the labels from GitHub's or GitLab's variables, and the messages from git.
    /// The other fields are left false, for the caller to set.
    pub fn read(repository: &Repository, base: &Base) -> Result<Self> {
        let on_gitlab = std::env::var("CI_MERGE_REQUEST_LABELS").unwrap_or_default();
        let commits = format!("{}..HEAD", base.commit);
        let log = [
            "log",
            "-z",
            "--no-merges",
            "--no-show-signature",
            "--format=%B",
            &commits,
        ];
        Ok(Self {
            labels: labels(&event::from_github(), &on_gitlab),
            messages: repository.list(&log)?,
            ..Self::default()
        })
    }

    fn declaration(&self, word: &str) -> Option<Declaration> {
        let is_word = |text: &str| text.trim().eq_ignore_ascii_case(word);
        let mut trailers = self.messages.iter().flat_map(|it| trailer_values(it));
        if self.labels.iter().any(|it| is_word(it)) {
            Some(Declaration::Label)
        } else if !self.has_uncommitted_work && trailers.any(is_word) {
            Some(Declaration::Trailer)
        } else {
            None
        }
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Label => "label",
            Self::Trailer => "trailer",
        })
    }
}

fn labels(github_event: &serde_json::Value, gitlab_labels: &str) -> Vec<String> {
    let on_github = github_event["pull_request"]["labels"]
        .as_array()
        .into_iter()
        .flatten();
    let names = on_github.filter_map(|label| label["name"].as_str());
    names
        .chain(gitlab_labels.split_terminator(','))
        .map(str::to_owned)
        .collect()
}

/// The words after each `Claimcheck:` below the subject.
fn trailer_values(message: &str) -> impl Iterator<Item = &str> {
    let fields = message
        .lines()
        .skip(1)
        .filter_map(|line| line.split_once(':'));
    let ours = fields.filter(|(key, _)| key.eq_ignore_ascii_case("claimcheck"));
    ours.flat_map(|(_, value)| value.split(','))
}

#[cfg(test)]
mod tests;
