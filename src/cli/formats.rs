//! `--html`, `--markdown` and `--junit`. Their paths are checked as they are parsed, so that a mistake costs no run.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use rustix::fs::{Access, access};

use crate::common::error::{Context, Error, Result, ignore_closed_pipe};
use crate::report::source::Sources;
use crate::report::{CheckResult, View, html, junit, markdown};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
struct Flags {
    /// Also write one web page: the source, with guards and gaps marked in place
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    html: Option<PathBuf>,
    /// Also write Markdown, for a comment
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML, for a CI service's test tab
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    junit: Option<PathBuf>,
}

/// Flags whose paths differ.
pub struct Formats(Flags);

impl FromArgMatches for Formats {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let formats = Self(Flags::from_arg_matches(matches)?);
        let paths: Vec<_> = formats
            .paths()
            .into_iter()
            .flatten()
            .map(identity)
            .collect();
        let Some(at) = (0..paths.len()).find(|&at| paths[..at].contains(&paths[at])) else {
            return Ok(formats);
        };
        let message = format!("two reports would be written to {}", paths[at].display());
        Err(clap::Error::raw(
            clap::error::ErrorKind::ArgumentConflict,
            message,
        ))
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

impl Formats {
    fn paths(&self) -> [Option<&Path>; 3] {
        [&self.0.html, &self.0.markdown, &self.0.junit].map(Option::as_deref)
    }

    /// Refuses to write over one of `inputs`.
    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        let inputs: Vec<_> = inputs.iter().map(|path| identity(path)).collect();
        self.paths()
            .into_iter()
            .flatten()
            .find(|path| inputs.contains(&identity(path)))
            .map_or(Ok(()), |path| {
                Err(Error::Refused(format!(
                    "{} is being read. Write the report to another file",
                    path.display()
                )))
            })
    }

    /// What became of each report that was asked for.
    pub fn write(&self, result: CheckResult, view: &View, sources: &Sources) -> Vec<Result<()>> {
        let renderers: [&dyn Fn() -> Result<String>; _] = [
            &|| html::render(result, view, sources),
            &|| Ok(markdown::render(view, usize::MAX)),
            &|| junit::render(result),
        ];
        let wanted = self
            .paths()
            .into_iter()
            .zip(renderers)
            .filter_map(|(path, render)| Some((path?, render)));
        wanted
            .map(|(path, render)| save(path, &render()?))
            .collect()
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize()
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.to_owned())
}

/// Touches nothing: a new file in the checkout would count as part of the change.
fn writable(path: PathBuf) -> Result<PathBuf, String> {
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
        access(nearest, Access::WRITE_OK)
            .map_err(|error| format!("cannot write to {}: {error}", nearest.display()))?;
        Ok(path)
    }
}

fn save(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| ignore_closed_pipe(std::fs::write(path, text)))
        .or_fail(format!("cannot write {}", path.display()))
}
