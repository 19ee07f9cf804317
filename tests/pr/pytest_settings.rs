//! claimcheck must take for tests the files that pytest does, wherever its settings are.

use std::process::Command;

use crate::support::project::*;
use crate::support::*;

#[test]
fn the_tests_are_those_that_pytest_collects() {
    let other = "[pytest]\npython_files = other_*.py";
    let setups: [&[(&str, &str)]; 4] = [
        &[("api/setup.cfg", "[tool:pytest]\npython_files: check_*.py")],
        &[(
            "pytest.ini",
            "[pytest]\npython_files =\n  # ours\n  'check_*.py'",
        )],
        &[(
            "pyproject.toml",
            "[tool.pytest.ini_options]\npython_files = ['check_*.py']",
        )],
        &[
            ("pytest.ini", other),
            ("api/tox.ini", &other.replace("pytest", "flake8")),
            ("api/setup.cfg", "[tool:pytest]\npython_files = check_*.py"),
        ],
    ];
    for setup in setups {
        let code = [("api/lib.py", BROKEN), ("api/pyproject.toml", "")];
        let project = Project::new(&[setup, &code].concat());
        project.write(&[("api/lib.py", FIXED), ("api/check_new.py", GUARD_TEST)]);
        let api = project.top.join("api");
        let finished = run(project
            .command(&["pr", "--json", "--budget=0"])
            .current_dir(&api));
        expect(&finished, 0, "test_negative=KILLED", "");
        let collected = run(Command::new(python())
            .args(["-m", "pytest", "--co", "-q"])
            .current_dir(&api));
        assert_eq!(
            finished.json()["tests"][0]["id"],
            collected.stdout.lines().next().unwrap()
        );
    }
}
