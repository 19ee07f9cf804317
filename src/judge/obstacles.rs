//! Finds what, other than the code, may have made a test fail: a denial, a limit of ours, a signal
//! from outside, or something that the sandbox has withheld.

use super::evidence::{Sources, Unknown, place_of};
use super::facts::{Exception, Hindrances, Link, Observation, Outcome, Stop, signal_name};
use super::failure::is_new;
use super::services;
use crate::common::text::brief;

/// The errors that confinement causes. `EXDEV` is how Landlock refuses a link or a move.
const DENIALS: [i32; 5] = [
    libc::EACCES,
    libc::EPERM,
    libc::ENOSYS,
    libc::EFBIG,
    libc::EXDEV,
];
/// The errors of a machine that has run out of something.
const SHORTAGES: [i32; 5] = [
    libc::ENOSPC,
    libc::EDQUOT,
    libc::EMFILE,
    libc::ENFILE,
    libc::ENOMEM,
];
/// An error in another process reaches the test only as text.
const DENIALS_IN_WORDS: [&str; 7] = [
    "Operation not permitted",
    "Permission denied",
    "Function not implemented",
    "No space left on device",
    "Too many open files",
    "Cannot fork",
    "fork: retry",
];
/// The signals that people, supervisors and the kernel's out-of-memory killer send. A fault in the
/// code gives others, such as SIGSEGV.
const OUTSIDE_SIGNALS: [i32; 5] = [
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGKILL,
];
/// A limit that the variant hits is evidence only if the control used less than this share of it.
const WIDE_MARGIN: f64 = 0.1;

/// Something that the sandbox keeps from tests unless the user lets it in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Withheld<'a> {
    File(&'a str),
    /// The test has failed for lack of it.
    RequiredVariable(&'a str),
    /// The code asked for it, and went on without it.
    OptionalVariable(&'a str),
    /// A service that listens there on the machine's loopback.
    Port(u16),
}

/// `passing` is the same test on the other version, if it has passed there.
pub fn find(
    seen: &Observation,
    passing: Option<&Observation>,
    sources: &dyn Sources,
) -> Option<Unknown> {
    if !seen.is_fault() {
        return None;
    }
    if let Some(what) = disturbance(seen) {
        let reason = format!("The run was disturbed from outside: {what}. Try again.");
        return Some(Unknown {
            reason,
            is_passing: true,
        });
    }
    limit(seen, passing)
        .or_else(|| raised_denial(seen, sources))
        .or_else(|| missing_library(seen, sources))
        .or_else(|| services::denied_to_a_driver(seen, sources))
        .or_else(|| services::unreached(seen, passing, sources))
        .or_else(|| withheld(seen, passing, sources))
        .or_else(|| caught_denial(seen, passing, sources))
        .or_else(|| denial_in_words(seen, sources))
        .map(Unknown::lasting)
}

pub fn disturbance(seen: &Observation) -> Option<String> {
    // Python itself repeats a call that a signal interrupts, so this one was being made by the warden.
    let interrupted_call =
        links(seen).find(|link| link.errno == Some(libc::EINTR) && !link.by_raise);
    match interrupted_call {
        Some(link) => Some(link.summary()),
        None if seen.hindrances.has_sent_a_signal => None,
        None => signal_from_outside(seen),
    }
}

/// The exception that the test failed with, and those that led to it.
fn links(seen: &Observation) -> impl Iterator<Item = &Link> {
    seen.exception().into_iter().flat_map(|error| &error.chain)
}

fn signal_from_outside(seen: &Observation) -> Option<String> {
    if let Outcome::Stopped(stop @ Stop::Signal(signal)) = seen.outcome {
        return OUTSIDE_SIGNALS.contains(&signal).then(|| stop.to_string());
    }
    if let Some(link) = links(seen).find(|link| link.is("KeyboardInterrupt") && !link.by_raise) {
        return Some(link.summary());
    }
    let signals = &seen.hindrances.subprocess_signals;
    let signal = signals.iter().find(|it| OUTSIDE_SIGNALS.contains(it))?;
    Some(format!(
        "a process that the test started was ended by {}",
        signal_name(*signal)
    ))
}

fn limit(seen: &Observation, passing: Option<&Observation>) -> Option<String> {
    let (resource, share) = match (&seen.outcome, passing.map(|it| it.usage)) {
        (Outcome::Stopped(stop @ Stop::Over(_)), _) => {
            return Some(format!(
                "The run was stopped because {stop}. Make the test smaller, or raise that limit with `--policy`."
            ));
        }
        (Outcome::Stopped(Stop::OutOfCpu(limit)), Some(used)) => {
            ("time", used.cpu.div_duration_f64(*limit))
        }
        (Outcome::Stopped(Stop::OutOfTime(limit)), Some(used)) => {
            ("time", used.wall.div_duration_f64(*limit))
        }
        (Outcome::Raised(error) | Outcome::NotCollected(error), Some(used))
            if error.is_out_of_memory() =>
        {
            ("memory", used.share_of_memory_limit)
        }
        _ => return None,
    };
    (share >= WIDE_MARGIN).then(|| {
        format!(
            "The test hits the {resource} limit on one version of the code, but uses {:.0}% of it on the other too, \
             which is too close to count. Make the run that passes, imports included, need under 10%.",
            share * 100.0
        )
    })
}

fn is_shortage(link: &Link) -> bool {
    link.errno.is_some_and(|number| SHORTAGES.contains(&number))
        || (link.errno == Some(libc::EAGAIN) && link.while_forking)
        || (link.is("OperationalError") && link.message.contains("disk is full"))
}

fn is_denial(link: &Link) -> bool {
    // Looking up a host, starting a thread, and SQLite do not pass on the system's error number.
    link.errno.is_some_and(|number| DENIALS.contains(&number))
        || link.is("gaierror")
        || (link.is("OperationalError") && link.message.contains("unable to open database file"))
        || (link.is("RuntimeError") && link.message.contains("start new thread"))
}

/// An error that the code raises by hand, or that a mock does, is the code's own behaviour.
fn denial_in(error: &Exception) -> Option<&Link> {
    error
        .chain
        .iter()
        .find(|link| !link.by_raise && (is_denial(link) || is_shortage(link)))
}

fn explain_denial(error: &Exception, denial: &Link, sources: &dyn Sources) -> String {
    let (what, place) = (brief(&denial.summary(), 200), place_of(error, sources));
    if is_shortage(denial) {
        format!(
            "The run was short of something that the test needs{place}: {what}. Free some, or raise the limit."
        )
    } else {
        let advice = sources.advice_on_denial(denial);
        format!("The sandbox denied something that the test needs{place}: {what}. {advice}")
    }
}

fn raised_denial(seen: &Observation, sources: &dyn Sources) -> Option<String> {
    let error = seen.exception()?;
    Some(explain_denial(error, denial_in(error)?, sources))
}

/// Libraries probe the system all the time, and manage without what they are denied. So a denial is
/// harmless if the passing run met it too, unless the project's own code handled it during the test:
/// then the two versions may differ only in how they handle it.
fn caught_denial(
    seen: &Observation,
    passing: Option<&Observation>,
    sources: &dyn Sources,
) -> Option<String> {
    let is_excused = |error| passing.is_some_and(|it| has_met_the_like(&it.hindrances, error));
    let reached_project = |error: &Exception| !error.places.is_empty();
    let Hindrances {
        denials,
        denials_in_set_up,
        ..
    } = &seen.hindrances;
    let in_test = denials
        .iter()
        .filter(|error| reached_project(error) || !is_excused(error));
    let in_set_up = denials_in_set_up
        .iter()
        .filter(|error| reached_project(error) && !is_excused(error));
    let error = in_test
        .chain(in_set_up)
        .find(|error| denial_in(error).is_some())?;
    Some(explain_denial(error, denial_in(error)?, sources))
}

/// Messages are not compared, because one may name a temporary file, which differs from run to run.
fn has_met_the_like(hindrances: &Hindrances, error: &Exception) -> bool {
    let kind = |error| denial_in(error).map(|denial| (denial.errno, &denial.origin));
    let mut all = hindrances
        .denials
        .iter()
        .chain(&hindrances.denials_in_set_up);
    all.any(|other| kind(other) == kind(error))
}

/// The texts in which another process, or the test framework, may have told of a denial.
fn complaints(seen: &Observation) -> Vec<&str> {
    let mut texts = vec![seen.hindrances.captured_errors.as_str()];
    if let Outcome::FrameworkFailed(words) = &seen.outcome {
        texts.push(words);
    }
    if let Some(printed) = &seen.subprocess_errors {
        texts.push(printed);
        texts.extend(links(seen).take(1).map(|head| head.message.as_str()));
    }
    texts
}

fn denial_in_words(seen: &Observation, sources: &dyn Sources) -> Option<String> {
    let tells_of_a_denial = |line: &&str| DENIALS_IN_WORDS.iter().any(|words| line.contains(words));
    let line = complaints(seen)
        .into_iter()
        .flat_map(str::lines)
        .find(tells_of_a_denial)?;
    let advice = sources.advice_on_denial(&Link {
        message: line.to_owned(),
        ..Link::default()
    });
    Some(format!(
        "The sandbox denied something to a process that the test started: {}. {advice}",
        brief(line, 200)
    ))
}

fn missing_library(seen: &Observation, sources: &dyn Sources) -> Option<String> {
    let error = seen.exception()?;
    let module = error
        .missing_module()
        .filter(|module| !is_new(module, sources))?;
    let place = place_of(error, sources);
    if let Some(path) = sources.withheld_module(module) {
        return Some(format!(
            "The module `{}` is missing{place}, because the sandbox leaves out what git does not track. \
             Pass `--include {path}` to let it in.",
            brief(module, 100)
        ));
    }
    let advice = sources.advice_on_missing_module()?;
    Some(format!(
        "The module `{}` is not installed{place}. {advice}",
        brief(module, 100)
    ))
}

/// If the other version passes without something, only an error that names it shows that it is needed.
fn withheld(
    seen: &Observation,
    passing: Option<&Observation>,
    sources: &dyn Sources,
) -> Option<String> {
    let is_named = |name: &str| links(seen).any(|link| link.message.contains(&format!("{name}'")));
    let files = seen
        .hindrances
        .missed_files
        .iter()
        .map(|path| (path, Withheld::File(path)));
    let variables = seen.hindrances.missed_variables.iter().map(|name| {
        let kind = if is_named(name) {
            Withheld::RequiredVariable
        } else {
            Withheld::OptionalVariable
        };
        (name, kind(name))
    });
    let (name, thing) = files.chain(variables).find(|(name, thing)| {
        (passing.is_none() || is_named(name)) && sources.is_withheld(*thing)
    })?;
    let name = brief(name, 200);
    Some(match thing {
        Withheld::File(_) => format!(
            "The test fails after looking for {name}, which the sandbox leaves out because git does not track it. \
             Pass `--include {name}` to let it in."
        ),
        _ => format!(
            "The test fails after looking for the variable {name}, which the sandbox hides. \
             Pass `--env {name}` to let it in."
        ),
    })
}
