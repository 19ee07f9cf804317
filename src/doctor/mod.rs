//! Checks that this machine can give a verdict, by giving some, and that a project's suite works.

pub mod project;

use serde::Serialize;

use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::guard::{Guard, Request};
use crate::judge::verdict::Verdict;
use crate::sandbox;
use project::{Findings, Suite};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Only some tests need it.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub ok: bool,
    pub checks: Vec<Check>,
    /// Set if a project's suite has run to its end.
    pub suite: Option<Suite>,
}

impl Check {
    fn new(name: &'static str, result: Result<String>, otherwise: Status) -> Self {
        match result {
            Ok(detail) => Self {
                name,
                status: Status::Ok,
                detail,
            },
            Err(error) => Self {
                name,
                status: otherwise,
                detail: error.to_string(),
            },
        }
    }
}

pub async fn examine(
    guard: &Guard,
    policy_name: &str,
    request: project::Request,
    monitor: Monitor,
) -> Report {
    let policy = guard.policy();
    let kernel = sandbox::kernel_support().map(|kernel| {
        format!(
            "Landlock ABI {} (using {}) and seccomp filters",
            kernel.landlock_abi,
            kernel.abi(policy)
        )
    });
    let mut checks = vec![Check::new("kernel", kernel, Status::Failed)];
    let listener = match sandbox::warden::can_mediate() {
        true => Ok("a seccomp listener lets a project's tests run local servers, and change modes and times in their copy".into()),
        false => Err(Error::Failed(
            "there is no seccomp listener here, so tests that use sockets, chmod or shutil.copy2 are rejected".into(),
        )),
    };
    checks.push(Check::new("listener", listener, Status::Warning));
    let limits = &policy.limits;
    let summary = format!(
        "{policy_name}: {:?} of CPU, {:?} in all, {} MiB",
        limits.cpu,
        limits.wall,
        limits.memory >> 20
    );
    checks.push(Check::new("policy", Ok(summary), Status::Failed));
    if checks[0].status == Status::Ok {
        let interpreter = guard.interpreter().await;
        let found = interpreter.clone().map(|python| {
            format!(
                "{} at {}, for snippets",
                python.version,
                python.executable.display()
            )
        });
        checks.push(Check::new("python", found, Status::Failed));
        if let Ok(python) = interpreter {
            checks.push(Check::new(
                "self-test",
                self_test(guard).await,
                Status::Failed,
            ));
            checks.push(match python.provides("_pytest") {
                true => {
                    let version = python
                        .installed_version("pytest")
                        .unwrap_or_else(|| "installed".into());
                    let works = expect_kill(
                        guard,
                        "import pytest\ndef test(): assert answer == pytest.approx(1)",
                    )
                    .await;
                    Check::new("pytest", works.map(|()| version), Status::Warning)
                }
                false => {
                    let advice = format!(
                        "not installed, so snippets that need it are rejected. {}",
                        python.how_to_get_pytest()
                    );
                    Check::new("pytest", Err(Error::Failed(advice)), Status::Warning)
                }
            });
        }
    }
    let findings = monitor
        .run(move |monitor| project::examine(&request, monitor))
        .await
        .unwrap_or_else(|error| Findings {
            checks: vec![Check::new("project", Err(error), Status::Warning)],
            suite: None,
        });
    checks.extend(findings.checks);
    Report {
        ok: checks.iter().all(|check| check.status != Status::Failed),
        checks,
        suite: findings.suite,
    }
}

/// A real experiment, whose test also fails unless the sandbox denies what it should.
pub async fn self_test(guard: &Guard) -> Result<String> {
    let canary = tempfile::NamedTempFile::new().or_fail("cannot make a file for the self-test")?;
    let path = serde_json::json!(canary.path().to_string_lossy());
    // The broken side must fail before the attempts, since a failure after a denial is no evidence.
    let test = format!(
        "import _io, _socket\n\
         assert answer == 1\n\
         for attempt in (lambda: _io.FileIO({path}), lambda: _io.FileIO({path}, 'w'), _socket.socket):\n\
         \x20   try: attempt()\n\
         \x20   except PermissionError: continue\n\
         \x20   raise AssertionError('the sandbox allowed what it must deny')\n"
    );
    expect_kill(guard, &test).await?;
    Ok("a confined run gave the right verdict, and was denied an outside file and a socket".into())
}

async fn expect_kill(guard: &Guard, test: &str) -> Result<()> {
    let request = Request {
        fixed_code: "answer = 1".into(),
        broken_code: "answer = 0".into(),
        test_code: test.into(),
    };
    let report = guard.verify(&request).await?;
    match report.verdict {
        Verdict::Killed => Ok(()),
        other => Err(Error::Failed(format!(
            "a known guard got {other}: {}",
            report.reason
        ))),
    }
}
