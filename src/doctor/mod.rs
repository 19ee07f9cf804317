//! Checks that this machine can give a verdict, by giving some.

use serde::Serialize;

use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::guard::{Guard, Request};
use crate::judge::verdict::Verdict;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::settings::project_top;
use crate::project::workspace::{Options, Workspace};
use crate::sandbox;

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

pub async fn examine(guard: &Guard, policy_name: &str, for_projects: Options) -> Report {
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
        true => Ok("a seccomp listener lets a project's tests change modes and times in their copy".into()),
        false => Err(Error::Failed(
            "there is no seccomp listener here, so tests that use chmod or shutil.copy2 are rejected".into(),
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
    let project = Monitor::quiet()
        .run(move |_| project(&for_projects))
        .await
        .transpose();
    checks.extend(project.map(|found| Check::new("project", found, Status::Warning)));
    Report {
        ok: checks.iter().all(|check| check.status != Status::Failed),
        checks,
    }
}

/// What `pr` and `mutate` would use, if the current folder is in a project.
fn project(options: &Options) -> Result<Option<String>> {
    let here = std::env::current_dir().or_fail("cannot find the current folder")?;
    let Some(top) = project_top(&here) else {
        return Ok(None);
    };
    let (listing, folder) = Listing::around(top)?;
    let layout = Layout::read(&listing, &folder)?;
    let workspace = Workspace::new(&listing, &layout, options, &Monitor::quiet())?;
    let python = &workspace.interpreter;
    Ok(Some(format!(
        "{} at {}, with {}, for {}",
        python.version,
        python.executable.display(),
        workspace.framework.command(),
        top.display()
    )))
}

/// A real experiment, whose test also fails unless the sandbox denies what it should.
pub async fn self_test(guard: &Guard) -> Result<String> {
    let canary = tempfile::NamedTempFile::new().or_fail("cannot make a file for the self-test")?;
    let path = serde_json::json!(canary.path().to_string_lossy());
    let test = format!(
        "import _io, _socket\n\
         for attempt in (lambda: _io.FileIO({path}), lambda: _io.FileIO({path}, 'w'), _socket.socket):\n\
         \x20   try: attempt()\n\
         \x20   except PermissionError: continue\n\
         \x20   raise AssertionError('the sandbox allowed what it must deny')\n\
         assert answer == 1\n"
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
