//! Finds what, other than the code, may have made a test fail: a denial, a limit of ours, a signal
//! from outside, or something that the sandbox has withheld.

use super::evidence::{Sources, Unknown, place_of};
use super::facts::{Exception, Link, Observation, Outcome, Stop};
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

fn disturbance(seen: &Observation) -> Option<String> {
    let links = seen.exception().into_iter().flat_map(|error| &error.chain);
    // Python itself repeats a call that a signal interrupts, so this one was being made by the warden.
    let is_interrupted_call = |link: &&Link| link.errno == Some(libc::EINTR) && !link.by_raise;
    if let Some(link) = links.clone().find(is_interrupted_call) {
        return Some(link.summary());
    }
    match seen.outcome {
        _ if seen.hindrances.has_sent_a_signal => None,
        Outcome::Stopped(stop @ Stop::Signal(signal)) => {
            OUTSIDE_SIGNALS.contains(&signal).then(|| stop.to_string())
        }
        _ => links
            .filter(|link| tells_of_a_signal(link))
            .map(Link::summary)
            .next(),
    }
}

fn tells_of_a_signal(link: &Link) -> bool {
    let ended_a_subprocess = |signal: &i32| link.message.contains(&format!(": {signal}>"));
    (link.is("KeyboardInterrupt") && !link.by_raise)
        // As in "Command 'tool' died with <Signals.SIGTERM: 15>."
        || (link.is("CalledProcessError") && OUTSIDE_SIGNALS.iter().any(ended_a_subprocess))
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
    let of_passing = passing.into_iter().map(|it| &it.hindrances);
    let survived: Vec<_> = of_passing
        .flat_map(|it| it.denials.iter().chain(&it.denials_in_set_up))
        .filter_map(denial_in)
        .collect();
    let is_unexcused = |error: &&Exception| {
        // Its message may name a temporary file, which differs from run to run.
        let is_alike = |denial: &Link, other: &Link| {
            (denial.errno, &denial.origin) == (other.errno, &other.origin)
        };
        denial_in(error).is_some_and(|denial| !survived.iter().any(|other| is_alike(denial, other)))
    };
    let reached_project =
        |error: &&Exception| !error.places.is_empty() && denial_in(error).is_some();
    let in_test = seen
        .hindrances
        .denials
        .iter()
        .filter(|it| reached_project(it) || is_unexcused(it));
    let in_set_up = seen
        .hindrances
        .denials_in_set_up
        .iter()
        .filter(|it| reached_project(it) && is_unexcused(it));
    let error = in_test.chain(in_set_up).next()?;
    Some(explain_denial(error, denial_in(error)?, sources))
}

fn denial_in_words(seen: &Observation, sources: &dyn Sources) -> Option<String> {
    let printed = seen.subprocess_errors.as_deref()?;
    let raised = seen
        .exception()
        .map(|error| error.head().message)
        .unwrap_or_default();
    let tells_of_a_denial = |line: &&str| DENIALS_IN_WORDS.iter().any(|words| line.contains(words));
    let line = printed
        .lines()
        .chain(raised.lines())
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
    let (place, advice) = (
        place_of(error, sources),
        sources.advice_on_missing_module()?,
    );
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
    let is_named = |name: &str| {
        let mut links = seen.exception().into_iter().flat_map(|error| &error.chain);
        links.any(|link| link.message.contains(&format!("{name}'")))
    };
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
