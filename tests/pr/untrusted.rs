//! A repository cannot make git run a program, and its ignored files stay out of the sandbox.

use std::path::PathBuf;
use std::process::Command;

use crate::support::project::*;
use crate::support::*;

fn marker(project: &Project) -> PathBuf {
    project.home.path().join("ran")
}

/// A shell command that leaves the marker, and otherwise acts as a filter that changes nothing.
fn trap(project: &Project) -> String {
    format!("touch {}; cat", marker(project).display())
}

fn guarded() -> Project {
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", GUARD_TEST)]);
    project
}

/// Replaces the checkout with a copy of itself, as unpacking an archive would make.
fn repack(project: &Project) {
    let script = "cp -a repository copy && rm -r repository && mv copy repository";
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(project.home.path());
    assert_eq!(run(&mut shell).code, 0);
}

#[test]
fn a_committed_folder_is_never_taken_for_a_repository() {
    let project = Project::new(&[("api/lib.py", BROKEN), ("api/pytest.ini", "")]);
    let config = format!(
        "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = \"{}\"",
        trap(&project)
    );
    project.write(&[
        ("api/lib.py", FIXED),
        ("api/test_new.py", GUARD_TEST),
        ("api/HEAD", "ref: refs/heads/main"),
        ("api/objects/keep", ""),
        ("api/refs/keep", ""),
        ("api/config", &config),
    ]);
    let mut pr = project.command(&["pr", "--json", "--budget=0"]);
    let finished = run(pr.current_dir(project.top.join("api")));
    assert!(!marker(&project).exists());
    expect(&finished, 0, "test_negative=KILLED", "");
}

#[test]
fn a_git_folder_from_an_archive_runs_nothing() {
    for key in ["core.fsmonitor", "filter.x.clean", "filter.x.process"] {
        let project = Project::with_fix(&[(".gitattributes", "test_old.py filter=x")]);
        project.write(&[("tests/test_new.py", GUARD_TEST)]);
        let trap = trap(&project).replace("cat", "false");
        project.git(&["config", key, &trap]);
        repack(&project);
        let finished = project.pr(&[]);
        run(&mut project.command(&["mutate"]));
        assert!(!marker(&project).exists(), "{key}");
        expect(&finished, 0, "test_negative=KILLED", "");
    }
}

#[test]
fn a_submodule_from_an_archive_runs_nothing() {
    let project = guarded();
    project.write(&[("sub/.gitattributes", "* filter=x"), ("sub/data", "")]);
    project.git(&["-C", "sub", "init"]);
    project.git(&["-C", "sub", "add", "."]);
    project.git(&["-C", "sub", "commit", "-m", "Start"]);
    project.commit("Fix it");
    project.git(&["-C", "sub", "config", "filter.x.clean", &trap(&project)]);
    repack(&project);
    let finished = project.pr(&[]);
    assert!(!marker(&project).exists());
    expect(&finished, 0, "test_negative=KILLED", "");
}

#[test]
fn a_filter_that_a_committed_file_defines_does_not_run() {
    let project = Project::with_fix(&[(".gitattributes", "test_old.py filter=x")]);
    let config = format!("[filter \"x\"]\nclean = \"{}\"", trap(&project));
    project.git(&["config", "include.path", "../shared.cfg"]);
    project.write(&[("shared.cfg", &config), ("tests/test_old.py", OLD_TEST)]);
    project.pr(&[]);
    assert!(!marker(&project).exists());
}

#[test]
fn a_missing_object_is_not_fetched() {
    let project = guarded();
    let object = project.git(&["rev-parse", "main:lib.py"]);
    let (folder, file) = object.trim().split_at(2);
    project.commit("Fix it");
    std::fs::remove_file(project.top.join(".git/objects").join(folder).join(file)).unwrap();
    let remote = format!("ext::touch {}", marker(&project).display());
    project.git(&["config", "remote.origin.url", &remote]);
    project.git(&["config", "remote.origin.promisor", "true"]);
    project.git(&["config", "protocol.ext.allow", "always"]);
    let finished = project.pr(&[]);
    assert!(!marker(&project).exists());
    assert_eq!(finished.code, 3);
}

#[test]
fn mutate_in_a_subfolder_hides_what_the_repository_ignores() {
    let test = format!("{GUARD_TEST}    assert not __import__('os').path.exists('keys.txt')\n");
    let project = Project::new(&[
        (".gitignore", "keys.txt"),
        ("api/pytest.ini", ""),
        ("api/lib.py", FIXED),
        ("api/test_lib.py", &test),
    ]);
    project.write(&[("api/keys.txt", "swordfish")]);
    let mut mutate = project.command(&["mutate", "--json"]);
    let finished = run(mutate.current_dir(project.top.join("api")));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    assert!(!finished.stdout.contains("keys.txt"));
    assert_eq!(finished.json()["mutants"][0]["file"], "lib.py");
}

#[test]
fn a_package_keeps_the_ignored_files_that_python_does_not_load() {
    let check = "    import app.built, os\n    assert not os.path.exists('app/credentials.json')\n";
    let project = Project::with_fix(&[("app/__init__.py", ""), (".gitignore", "built.py\n*.json")]);
    project.write(&[
        ("app/built.py", ""),
        ("app/credentials.json", "{}"),
        ("tests/test_new.py", &format!("{GUARD_TEST}{check}")),
    ]);
    expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
}
