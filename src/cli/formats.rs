//! The flags that write reports, such as `--html`. Their paths are checked as they are parsed, so that a mistake costs no run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use nix::unistd::{AccessFlags, access};

use crate::common::error::{Context, Error, Result, ignore_closed_pipe};
use crate::report::source::Sources;
use crate::report::{CheckResult, View, codequality, html, junit, markdown, sarif, stryker};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
struct Flags {
    /// Also write one web page: the diff or the source, with guards and gaps marked in place
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    html: Option<PathBuf>,
    /// Also write Markdown, for a comment
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML, for a CI service's test tab
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    junit: Option<PathBuf>,
    /// Also write SARIF 2.1.0, for GitHub's code scanning
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    sarif: Option<PathBuf>,
    /// Also write a Code Quality report, for a GitLab merge request
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    codequality: Option<PathBuf>,
    /// Also write every mutant in Stryker's format, for its viewer and dashboard
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    stryker: Option<PathBuf>,
}

/// The report flags, checked so that no two name the same file. clap cannot derive that check.
pub struct Formats(Flags);

impl FromArgMatches for Formats {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let formats = Self(Flags::from_arg_matches(matches)?);
        let mut seen = HashSet::new();
        for (_, path) in formats.wanted() {
            let path = identity(path);
            let message = format!("two reports would be written to {}", path.display());
            if !seen.insert(path) {
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
            }
        }
        Ok(formats)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|formats| *self = formats)
    }
}

impl Args for Formats {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

#[derive(Clone, Copy)]
enum Format {
    Html,
    Markdown,
    Junit,
    Sarif,
    CodeQuality,
    Stryker,
}

impl Formats {
    /// Each format that was asked for, with the file to write it to.
    fn wanted(&self) -> Vec<(Format, &Path)> {
        let Flags {
            html,
            markdown,
            junit,
            sarif,
            codequality,
            stryker,
        } = &self.0;
        [
            (Format::Html, html),
            (Format::Markdown, markdown),
            (Format::Junit, junit),
            (Format::Sarif, sarif),
            (Format::CodeQuality, codequality),
            (Format::Stryker, stryker),
        ]
        .into_iter()
        .filter_map(|(format, path)| Some((format, path.as_deref()?)))
        .collect()
    }

    /// Refuses to write over one of `inputs`.
    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        let inputs: Vec<_> = inputs.iter().map(|path| identity(path)).collect();
        for (_, path) in self.wanted() {
            if inputs.contains(&identity(path)) {
                return Err(Error::Refused(format!(
                    "{} is being read. Write the report to another file",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// Writes each report that was asked for, and returns what became of each.
    pub fn write(&self, result: CheckResult, view: &View, sources: &Sources) -> Vec<Result<()>> {
        let write = |(format, path)| {
            let text = match format {
                Format::Html => html::render(result, view, sources)?,
                Format::Markdown => markdown::render(view, usize::MAX),
                Format::Junit => junit::render(result)?,
                Format::Sarif => sarif::render(view, sources),
                Format::CodeQuality => codequality::render(view, sources),
                Format::Stryker => stryker::render(result, sources)?,
            };
            save(path, &text)
        };
        self.wanted().into_iter().map(write).collect()
    }
}

/// A form of `path` in which two names for one file are equal.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize()
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.to_owned())
}

/// Checks that a report could be written to `path`, without creating it: a new file in the checkout would count as part of the change.
pub fn writable(path: PathBuf) -> Result<PathBuf, String> {
    let whole = std::path::absolute(&path).map_err(|error| error.to_string())?;
    let nearest = whole.ancestors().find(|it| it.exists()).unwrap_or(&whole);
    if whole.is_dir() || whole.as_os_str().as_encoded_bytes().ends_with(b"/") {
        Err("it is a folder. Name a file".into())
    } else if whole.is_symlink() && !whole.starts_with("/dev") && !whole.starts_with("/proc") {
        // A pull request could have put it there.
        Err("it is a link. Name the file itself".into())
    } else if nearest != whole && !nearest.is_dir() {
        Err(format!("{} is not a folder", nearest.display()))
    } else {
        access(nearest, AccessFlags::W_OK)
            .map_err(std::io::Error::from)
            .map_err(|error| format!("cannot write to {}: {error}", nearest.display()))?;
        Ok(path)
    }
}

pub fn save(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| ignore_closed_pipe(std::fs::write(path, text)))
        .or_fail(format!("cannot write {}", path.display()))
}
