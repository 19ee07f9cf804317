//! Which interpreter runs a project's tests.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::project::*;
use crate::support::*;

/// A change with a guard, in a project whose `.venv` has no pytest.
fn project() -> Project {
    let project = Project::with_fix(&[(".gitignore", ".venv")]);
    project.write(&[("tests/test_new.py", GUARD_TEST)]);
    assert_eq!(
        run(Command::new(python())
            .args(["-m", "venv", "--without-pip", ".venv"])
            .current_dir(&project.top))
        .code,
        0
    );
    project
}

fn unguided(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    command
        .env_remove("CLAIMCHECK_PYTHON")
        .env_remove("VIRTUAL_ENV")
        .env_remove("CONDA_PREFIX");
    command
}

#[test]
fn doctor_shows_what_the_project_would_get() {
    let report = run(&mut unguided(&project(), &["doctor", "--json"])).json();
    let check = report["checks"].as_array().unwrap().last().unwrap();
    assert_eq!([&check["name"], &check["status"]], ["project", "warning"]);
    assert_mentions(&check["detail"], "repository/.venv/bin/python");
}

#[test]
fn an_active_conda_environment_counts_unless_it_is_base() {
    let project = project();
    let code = |name| {
        let mut pr = unguided(&project, &["pr", "--budget=0"]);
        run(pr
            .env("CONDA_PREFIX", in_checkout("target/venv"))
            .env("CONDA_DEFAULT_ENV", name))
        .code
    };
    assert_eq!([code("work"), code("base")], [0, 3]);
}

#[test]
fn a_shim_is_asked_in_the_projects_folder() {
    let project = project();
    std::fs::remove_dir_all(project.top.join(".venv")).unwrap();
    let shim = format!(
        "#!/bin/sh\ntest -e lib.py && exec {} \"$@\"",
        python().display()
    );
    std::fs::set_permissions(
        write(project.home.path(), "python3", shim),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        project.home.path().display(),
        std::env::var("PATH").unwrap()
    );
    let mut client = Client::of(
        unguided(&project, &["stdio"])
            .current_dir(project.home.path())
            .env("PATH", path),
    );
    assert_eq!(
        client
            .call("verify_changes", json!({"path": project.top}))
            .unwrap()["verdict"],
        "KILLED"
    );
}

#[test]
fn a_managed_interpreter_is_not_sent_to_pip() {
    let library = tempfile::tempdir().unwrap();
    write(library.path(), "EXTERNALLY-MANAGED", "");
    let answer = format!(
        "#!/bin/sh\nprintf '\\0%s' version=3.12.0 executable=python3 library={}",
        library.path().display()
    );
    let python = write(library.path(), "python3", answer);
    std::fs::set_permissions(&python, PermissionsExt::from_mode(0o755)).unwrap();
    let finished = run(project()
        .command(&["pr", "--python", &python])
        .env("GITHUB_ACTIONS", "true"));
    assert_mentions(&finished.stderr, "python3-pytest");
    assert_mentions(
        &finished.stderr,
        "\n::error title=claimcheck::pytest is not installed",
    );
}

#[test]
fn a_relative_entry_in_path_never_finds_the_projects_own_program() {
    let project = Project::with_fix(&[]);
    for name in ["python3", "git"] {
        let program = write(&project.top, name, "#!/bin/sh\n: > ran");
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    project.write(&[("tests/test_new.py", GUARD_TEST)]);
    let usual = format!(
        "{}:{}",
        in_checkout("target/venv/bin").display(),
        std::env::var("PATH").unwrap()
    );
    for entry in [".", ""] {
        let finished =
            run(unguided(&project, &["pr", "--budget=0"]).env("PATH", format!("{entry}:{usual}")));
        assert_eq!(
            (finished.code, project.top.join("ran").exists()),
            (0, false),
            "{entry:?}"
        );
    }
    run(unguided(&project, &["doctor"]).env("PATH", "."));
    assert!(!project.top.join("ran").exists());
}
