//! What keeps a failure from counting.

use std::time::Duration;

use super::*;
use crate::judge::facts::{Stop, Total, Usage};

/// The reason why the failure shows nothing, or `None` if it counts.
fn obstacle(seen: &Observation, other: Option<&Observation>) -> Option<String> {
    match weigh(seen, other) {
        Evidence::Unknown(unknown) => Some(unknown.reason),
        _ => None,
    }
}

#[track_caller]
fn assert_obstacle(seen: &Observation, other: Option<&Observation>, words: &str) {
    let reason = obstacle(seen, other).expect("the failure must not count");
    assert!(reason.contains(words), "{reason}");
}

fn stopped(stop: Stop) -> Observation {
    Observation::of(Outcome::Stopped(stop))
}

fn after_a_subprocess_got(signal: i32) -> Observation {
    let mut seen = failed();
    seen.hindrances.subprocess_signals = vec![signal];
    seen
}

#[test]
fn a_denial_or_a_shortage_is_no_failure_unless_it_was_raised_by_hand() {
    let while_forking = |errno| Link {
        while_forking: true,
        ..system_error(errno)
    };
    for (error, words) in [
        (
            system_error(libc::EACCES),
            "denied something that the test needs (test.py line 1): OSError: it. Allow it.",
        ),
        (link("gaierror", ""), "denied"),
        (
            link("OperationalError", "unable to open database file"),
            "denied",
        ),
        (link("RuntimeError", "can't start new thread"), "denied"),
        (system_error(libc::ENOSPC), "short of"),
        (while_forking(libc::EAGAIN), "short of"),
        (
            link("OperationalError", "database or disk is full"),
            "short of",
        ),
    ] {
        assert_obstacle(&raised(error.clone()), None, words);
        assert!(!weigh(&raised(error.clone()), None).is_disturbed());
        assert_eq!(
            obstacle(
                &raised(Link {
                    by_raise: true,
                    ..error
                }),
                None
            ),
            None
        );
    }
    for error in [
        system_error(libc::ENOENT),
        system_error(libc::EAGAIN),
        while_forking(libc::ENOENT),
        link("OperationalError", "no such table"),
        link("RuntimeError", "wrong"),
        link(
            "ValueError",
            "start new thread; unable to open database file; disk is full",
        ),
    ] {
        assert_eq!(obstacle(&raised(error), None), None);
    }
}

#[test]
fn a_signal_from_outside_is_worth_another_run_and_the_tests_own_is_a_failure() {
    for mut seen in [
        stopped(Stop::Signal(libc::SIGTERM)),
        stopped(Stop::Signal(libc::SIGKILL)),
        raised(link("KeyboardInterrupt", "")),
        after_a_subprocess_got(libc::SIGHUP),
    ] {
        assert!(weigh(&seen, None).is_disturbed(), "{seen:?}");
        assert!(crate::judge::is_disturbed(&seen));
        seen.hindrances.has_sent_a_signal = true;
        assert!(!crate::judge::is_disturbed(&seen));
        assert_eq!(obstacle(&seen, None), None);
    }
    assert_obstacle(
        &after_a_subprocess_got(libc::SIGHUP),
        None,
        "started was ended by SIGHUP",
    );
    assert!(weigh(&raised(system_error(libc::EINTR)), None).is_disturbed());
    for seen in [
        stopped(Stop::Signal(libc::SIGABRT)),
        raised(Link {
            by_raise: true,
            ..link("KeyboardInterrupt", "")
        }),
        raised(Link {
            by_raise: true,
            ..system_error(libc::EINTR)
        }),
        after_a_subprocess_got(libc::SIGSEGV),
    ] {
        assert_eq!(obstacle(&seen, None), None, "{seen:?}");
    }
}

#[test]
fn a_limit_counts_only_if_the_passing_run_used_under_a_tenth_of_it() {
    let limit = Duration::from_secs(10);
    let using = |share: f64| {
        let time = limit.mul_f64(share);
        Observation {
            usage: Usage {
                cpu: time,
                wall: time,
                share_of_memory_limit: share,
            },
            ..passed()
        }
    };
    for seen in [
        stopped(Stop::OutOfCpu(limit)),
        stopped(Stop::OutOfTime(limit)),
        raised(link("MemoryError", "")),
    ] {
        assert_eq!(obstacle(&seen, Some(&using(0.09))), None);
        assert_obstacle(&seen, Some(&using(0.1)), "uses 10% of it");
    }
    assert_eq!(obstacle(&failed(), Some(&using(0.9))), None);
    assert_obstacle(
        &stopped(Stop::Over(Total::Processes)),
        Some(&using(0.0)),
        "limit on processes",
    );
}

#[test]
fn a_caught_denial_counts_unless_it_is_a_librarys_and_the_passing_run_met_it_too() {
    let denial = |errno, places: &[_]| vec![exception(system_error(errno), places)];
    let during = |mut seen: Observation, errno, places| {
        seen.hindrances.denials = denial(errno, places);
        seen
    };
    let before = |mut seen: Observation, places| {
        seen.hindrances.denials_in_set_up = denial(libc::EACCES, places);
        seen
    };
    let (in_project, in_library) = (&[("code.py", 3)][..], &[][..]);
    let met_it_too = during(passed(), libc::EACCES, in_library);

    assert_obstacle(
        &during(failed(), libc::EACCES, in_project),
        Some(&met_it_too),
        "(code.py line 3)",
    );
    assert_obstacle(
        &during(failed(), libc::EACCES, in_library),
        Some(&passed()),
        "denied",
    );
    assert_obstacle(
        &during(failed(), libc::EPERM, in_library),
        Some(&met_it_too),
        "denied",
    );
    assert_obstacle(
        &during(failed(), libc::EACCES, in_library),
        Some(&during(failed(), libc::EACCES, in_library)),
        "denied",
    );
    assert_eq!(
        obstacle(
            &during(failed(), libc::EACCES, in_library),
            Some(&met_it_too)
        ),
        None
    );
    assert_eq!(
        obstacle(&during(passed(), libc::EACCES, in_project), None),
        None
    );

    assert_obstacle(&before(failed(), in_project), Some(&passed()), "denied");
    assert_eq!(
        obstacle(
            &before(failed(), in_project),
            Some(&before(passed(), in_project))
        ),
        None
    );
    assert_eq!(obstacle(&before(failed(), in_library), None), None);

    // An everyday error that the project has caught must not hide a denial after it.
    let mut both = during(failed(), libc::EPIPE, in_project);
    assert_eq!(obstacle(&both, None), None);
    both.hindrances
        .denials
        .extend(denial(libc::EACCES, in_library));
    assert_obstacle(&both, None, "denied");
}

#[test]
fn a_subprocess_tells_of_a_denial_in_words() {
    let printing = |seen, text: &str| Observation {
        subprocess_errors: Some(text.into()),
        ..seen
    };
    assert_obstacle(
        &printing(failed(), "ok\nls: Permission denied"),
        None,
        "Allow ls: Permission denied.",
    );
    let quoting = raised(link("AssertionError", "Permission denied"));
    assert_obstacle(
        &printing(quoting.clone(), ""),
        None,
        "a process that the test started",
    );
    assert_eq!(obstacle(&quoting, None), None);
    let mut capturing = failed();
    capturing.hindrances.captured_errors = "sh: Cannot fork".into();
    assert_obstacle(&capturing, None, "sh: Cannot fork");
    let of_framework = Outcome::FrameworkFailed("OSError: Too many open files".into());
    assert_obstacle(&Observation::of(of_framework), None, "open files");
    assert_eq!(obstacle(&printing(failed(), "wrong"), None), None);
}

#[test]
fn a_library_that_is_not_installed_is_no_failure() {
    let seen = raised(link("ModuleNotFoundError", "No module named 'numpy'"));
    assert_obstacle(
        &seen,
        None,
        "`numpy` is not installed (test.py line 1). Install it.",
    );
    assert_obstacle(
        &Observation::of(Outcome::NotRun("No room.".into())),
        None,
        "No room.",
    );
}

#[test]
fn what_the_sandbox_withholds_is_named_with_its_option() {
    let missing = |mut seen: Observation, file: &str, variable: &str| {
        seen.hindrances.missed_files = vec![file.into()];
        seen.hindrances.missed_variables = vec![variable.into()];
        seen
    };
    assert_obstacle(
        &missing(failed(), ".env", "OTHER"),
        None,
        "`--include .env`",
    );
    assert_obstacle(&missing(failed(), "other", "KEY"), None, "`--env KEY`");
    assert_eq!(obstacle(&missing(failed(), "other", "TERM"), None), None);
    assert_eq!(
        obstacle(&missing(failed(), ".env", "KEY"), Some(&passed())),
        None
    );
    let requiring = raised(link("KeyError", "'TERM'"));
    assert_obstacle(
        &missing(requiring, "other", "TERM"),
        Some(&passed()),
        "`--env TERM`",
    );
}
