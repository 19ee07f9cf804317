//! Each side must run its own code, however the project is laid out and installed.

use crate::support::project::*;
use crate::support::*;

const IN_A_PROCESS: &str = "import subprocess\ndef test_process():\n    subprocess.run(['python', '-c', 'import lib; assert lib.clamp(-5) == 0'], check=True, cwd='/')\n";

/// The package `lib`, kept at `place`, with its bug fixed and guarded.
fn package_at(place: &str) -> Project {
    let module = format!("{place}/__init__.py");
    let project = Project::new(&[
        (&module, BROKEN),
        ("pyproject.toml", "[project]\nname = 'my-lib'"),
    ]);
    project.write(&[
        (&module, FIXED),
        ("tests/test_new.py", &format!("{GUARD_TEST}{IN_A_PROCESS}")),
    ]);
    project
}

fn in_own_environment(project: &Project) -> Finished {
    project.pr(&[
        "--python",
        project.home.path().join("venv").to_str().unwrap(),
    ])
}

#[test]
fn an_editable_install_by_path() {
    let project = package_at("python/lib");
    write(
        &project.environment(),
        "lib.pth",
        project.top.join("python").to_str().unwrap(),
    );
    expect(
        &in_own_environment(&project),
        0,
        "test_negative=KILLED test_process=KILLED",
        "",
    );
}

#[test]
fn a_subprocess_that_is_given_its_own_import_path_still_runs_each_sides_code() {
    let test = "import subprocess, sys\ndef test_process():\n    \
                subprocess.run([sys.executable, '-c', 'import lib; assert lib.clamp(-5) == 0'], check=True, env={'PYTHONPATH': 'tests'})";
    let project = package_at("python/lib");
    write(
        &project.environment(),
        "lib.pth",
        project.top.join("python").to_str().unwrap(),
    );
    expect(
        &in_own_environment(project.write(&[("tests/test_new.py", test)])),
        0,
        "test_process=KILLED",
        "",
    );
}

#[test]
fn an_editable_install_whose_import_name_differs_from_its_path() {
    let project = package_at("source");
    write(
        &project.environment(),
        "__editable___my_lib_finder.py",
        format!("MAPPING = {{'lib': {:?}}}", project.top.join("source")),
    );
    expect(
        &in_own_environment(&project),
        0,
        "test_negative=KILLED test_process=KILLED",
        "",
    );
}

#[test]
fn an_installed_copy() {
    let project = package_at("python/lib");
    let packages = project.environment();
    write(&packages, "lib/__init__.py", FIXED);
    write(
        &packages,
        "my_lib-1.dist-info/RECORD",
        "lib/__init__.py,,\n",
    );
    expect(
        &in_own_environment(&project),
        0,
        "test_negative=KILLED test_process=KILLED",
        "",
    );
}

#[test]
fn an_installed_copy_that_cannot_be_set_aside_is_an_error_and_no_verdict() {
    let project = package_at("python/lib");
    write(&project.environment(), "lib/__init__.py", FIXED);
    let finished = in_own_environment(&project);
    assert_eq!(finished.code, 3);
    assert_mentions(
        finished.stderr,
        "not from the project's python/lib/__init__.py",
    );
}

#[test]
fn a_plugin_that_imports_the_project_sees_each_sides_code() {
    let project = Project::with_fix(&[]);
    let packages = project.environment();
    write(&packages, "eager.py", "import lib");
    write(
        &packages,
        "eager-1.dist-info/METADATA",
        "Name: eager\nVersion: 1",
    );
    write(
        &packages,
        "eager-1.dist-info/entry_points.txt",
        "[pytest11]\neager = eager",
    );
    expect(
        &in_own_environment(project.write(&[("tests/test_new.py", GUARD_TEST)])),
        0,
        "test_negative=KILLED",
        "",
    );
}

#[test]
fn layouts() {
    let layouts = [
        (
            "src/lib/__init__.py",
            "tests/test_new.py",
            "lib",
            "pyproject.toml",
        ),
        (
            "src/space/lib.py",
            "tests/test_new.py",
            "space.lib",
            "pyproject.toml",
        ),
        (
            "lib/core.py",
            "lib/tests/test_new.py",
            "lib.core",
            "setup.cfg",
        ),
        (
            "services/api/lib.py",
            "services/api/tests/test_new.py",
            "lib",
            "services/api/pytest.ini",
        ),
    ];
    for (code, test, module, settings) in layouts {
        let project = Project::new(&[(code, BROKEN), (settings, "")]);
        project.write(&[
            (code, FIXED),
            (
                test,
                &GUARD_TEST.replace("from lib", &format!("from {module}")),
            ),
        ]);
        expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
    }
}

#[test]
fn renamed_and_deleted_files_and_stale_bytecode() {
    let project = Project::new(&[
        ("lib/__init__.py", "from .old import clamp"),
        ("lib/old.py", BROKEN),
        (".gitignore", "__pycache__"),
    ]);
    project.git(&["mv", "lib/old.py", "lib/new.py"]);
    project.write(&[
        ("lib/__init__.py", "from .new import clamp"),
        ("lib/new.py", FIXED),
        ("tests/test_new.py", GUARD_TEST),
    ]);
    let compile = [
        "-m",
        "compileall",
        "-q",
        "--invalidation-mode",
        "unchecked-hash",
        "lib",
    ];
    assert_eq!(
        run(std::process::Command::new(python())
            .args(compile)
            .current_dir(&project.top))
        .code,
        0
    );
    expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
}

#[test]
fn ignored_files_in_a_package_are_copied_and_others_only_on_request() {
    let test = format!("{GUARD_TEST}    import app._version\n    open('local.cfg').close()\n");
    let project = Project::with_fix(&[
        ("app/__init__.py", ""),
        (".gitignore", "_version.py\nlocal.cfg"),
    ]);
    project.write(&[
        ("app/_version.py", ""),
        ("local.cfg", ""),
        ("tests/test_new.py", &test),
    ]);
    assert_mentions(project.pr(&[]).stdout, "Pass `--include local.cfg`");
    expect(
        &project.pr(&["--include", "*.cfg"]),
        0,
        "test_negative=KILLED",
        "",
    );
}

#[test]
fn a_change_that_copying_cannot_undo_is_not_called_decorative() {
    for (file, text) in [
        ("speedups.c", "int fixed;"),
        ("pyproject.toml", "[project]\ndependencies = ['newer']"),
    ] {
        let finished = Project::new(&[("lib.py", FIXED)])
            .write(&[(file, text), ("tests/test_new.py", GUARD_TEST)])
            .pr(&[]);
        expect(&finished, 3, "test_negative=REJECTED", "warning:rejected");
        assert_mentions(finished.stdout, "cannot be undone");
    }
}

#[test]
fn a_new_name_fails_only_the_tests_that_use_it() {
    let tests = "import extra.deep\nfrom lib import clamp, floor\nfrom extra import thing\n\
        def test_old_behaviour(): assert clamp(1) == 1\ndef test_new_name(): assert floor() == thing == 0\n";
    let project = Project::with_fix(&[]);
    project.write(&[
        ("lib.py", &format!("{FIXED}floor = int")),
        ("extra/__init__.py", "thing = 0"),
        ("extra/deep.py", ""),
        ("tests/test_new.py", tests),
    ]);
    // With no time for mutants, a test that only needs a new name is not judged.
    let finished = project.pr(&["--claim", "the floor is fixed", "--entity", "floor"]);
    let unjudged = "test_old_behaviour=DECORATIVE test_new_name=REJECTED";
    expect(&finished, 0, unjudged, "warning:rejected warning:unguarded");
    assert_eq!(finished.json()["memory"]["stored"], false);

    let finished = project.pr_with_mutants();
    assert_eq!(
        verdicts(&finished),
        "test_old_behaviour=DECORATIVE test_new_name=KILLED"
    );
}

#[test]
fn a_large_project_is_linked_and_copied_only_if_a_test_writes_there() {
    let names: Vec<_> = (0..3100)
        .map(|n| format!("assets/{}/{n}.txt", n % 10))
        .collect();
    let project = Project::with_fix(
        &names
            .iter()
            .map(|name| (name.as_str(), "x"))
            .collect::<Vec<_>>(),
    );
    for more in [
        "assert open('assets/1/1.txt').read() == 'x' and __import__('os').path.islink('assets')",
        "open('assets/1/1.txt', 'w').close()",
    ] {
        project.write(&[("tests/test_new.py", &format!("{GUARD_TEST}    {more}\n"))]);
        expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
    }
}
