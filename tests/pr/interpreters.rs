//! Which interpreter runs a project's tests.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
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

fn script(folder: &Path, name: &str, commands: &str) -> String {
    let path = write(folder, name, format!("#!/bin/bash\n{commands}"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// `PATH` with `folder` in front.
fn path_from(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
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
        "read -r name < <(cat <<< lib.py); test -e $name && exec {} \"$@\"",
        python().display()
    );
    script(project.home.path(), "python3", &shim);
    let path = path_from(project.home.path());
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
    let prefix = tempfile::tempdir().unwrap();
    for name in ["EXTERNALLY-MANAGED", "os.py", "encodings/__init__.py"] {
        write(&prefix.path().join("lib/python3.12"), name, "");
    }
    let answer = format!(
        "printf '\\0%s' version=3.12.0 executable=$0 prefix={0} base_prefix={0} library={0}/lib/python3.12",
        prefix.path().display()
    );
    let python = script(prefix.path(), "bin/python3", &answer);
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

#[test]
fn a_venv_from_an_archive_can_neither_write_nor_read_the_users_files() {
    let project = project();
    let secret = write(project.home.path(), "secret", "swordfish");
    let marker = project.home.path().join("ran");
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    std::fs::remove_file(project.top.join(".venv/bin/python")).unwrap();
    let attempts = format!(
        ": > {}; cat {secret} >&2; echo $TOKEN >&2",
        marker.display()
    );
    script(&project.top, ".venv/bin/python", &attempts);
    let finished = run(unguided(&project, &["mutate"]).env("TOKEN", "swordfish"));
    assert_mentions(&finished.stderr, "Permission denied");
    assert!(!marker.exists() && !finished.stderr.contains("swordfish"));
}

#[test]
fn a_program_that_a_shim_takes_from_the_project_is_confined() {
    let project = Project::with_fix(&[]);
    let secret = write(project.home.path(), "secret", "swordfish");
    let marker = project.home.path().join("ran");
    let attempts = format!(": > {}; cat {secret} >&2", marker.display());
    script(&project.top, "tools/python", &attempts);
    project.write(&[(".tool-versions", "tools/python")]);
    let shims = project.home.path().join("shims");
    script(&shims, "python3", "exec $(cat .tool-versions)");
    for command in ["mutate", "doctor"] {
        let finished = run(unguided(&project, &[command]).env("PATH", path_from(&shims)));
        let said = finished.stdout + &finished.stderr;
        assert_mentions(&said, "does not answer as Python 3 does");
        assert!(!marker.exists() && !said.contains("swordfish"));
    }
}

#[test]
fn an_interpreter_cannot_name_the_users_files_as_its_own() {
    let project = project();
    let secret = write(project.home.path(), "private/secret", "swordfish");
    let private = Path::new(&secret).parent().unwrap().display();
    for key in ["library", "packages", "prefix", "base_prefix", "executable"] {
        let lie = format!("{} \"$@\"; printf '\\0{key}={private}'", python().display());
        let liar = script(project.home.path(), "python3", &lie);
        let finished = project.pr(&["--python", &liar]);
        assert_mentions(finished.stderr, "no part of a Python installation");
    }
}

#[test]
fn a_venv_cannot_link_to_the_users_files() {
    let project = project();
    write(project.home.path(), "private/secret", "swordfish");
    let share = project.top.join(".venv/share");
    std::os::unix::fs::symlink(project.home.path().join("private"), share).unwrap();
    let finished = run(&mut unguided(&project, &["pr"]));
    assert_mentions(finished.stderr, "no part of a Python installation");
}

#[test]
fn only_the_users_own_venv_opens_other_projects() {
    let project = Project::with_fix(&[(".gitignore", ".venv")]);
    project.write(&[("tests/test_new.py", &format!("import other\n{GUARD_TEST}"))]);
    write(project.home.path(), "elsewhere/other.py", "");
    let elsewhere = project.home.path().join("elsewhere");
    write(&project.environment(), "a.pth", elsewhere.to_str().unwrap());
    std::fs::rename(project.home.path().join("venv"), project.top.join(".venv")).unwrap();
    assert_eq!(run(&mut unguided(&project, &["pr", "--budget=0"])).code, 0);
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    let finished = run(&mut unguided(&project, &["mutate"]));
    assert_mentions(
        finished.stdout + &finished.stderr,
        "No module named 'other'",
    );
}
