//! Projects that are one part of a larger checkout.

use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::SIGTERM;
use serde_json::Value;

use crate::support::project::*;
use crate::support::*;

fn mutate_in(project: &Project, folder: &str) -> Value {
    let mut mutate = project.command(&["mutate", "--json"]);
    let finished = project.check(mutate.current_dir(project.top.join(folder)));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    finished.json()
}

fn with_many_files(folder: &str, count: usize, more: &[(&str, &str)]) -> Project {
    let names: Vec<_> = (0..count)
        .map(|n| format!("{folder}/{}/{n}.txt", n % 10))
        .collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "x")).collect();
    Project::new(&[&files, more].concat())
}

#[test]
fn a_member_of_a_workspace_gets_its_environment_and_the_other_members() {
    let project = Project::new(&[
        (".gitignore", ".venv"),
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['*']"),
        ("rates/src/rates/__init__.py", "FACTOR = 2"),
        ("till/pyproject.toml", ""),
        (
            "till/till.py",
            "from rates import FACTOR\ndef double(n):\n    return n * FACTOR\n",
        ),
        (
            "till/test_till.py",
            "from till import double\ndef test():\n    assert double(3) == 6\n",
        ),
    ]);
    let rates = project.top.join("rates/src");
    write(&project.environment(), "rates.pth", rates.to_str().unwrap());
    std::fs::rename(project.home.path().join("venv"), project.top.join(".venv")).unwrap();
    let check = || {
        let mut mutate = project.command(&["mutate", "--json"]);
        mutate
            .env_remove("CLAIMCHECK_PYTHON")
            .env_remove("VIRTUAL_ENV");
        let report = project
            .check(mutate.current_dir(project.top.join("till")))
            .json();
        assert_eq!(report["score"], 100.0);
        assert!(
            report["mutants"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["file"] == "till.py")
        );
    };
    check();
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    check();
}

#[test]
fn settings_and_fixtures_in_a_parent_folder_apply() {
    let check = "from lib import one\ndef test(wanted):\n    assert one() == wanted\n";
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\npython_files: check_*.py"),
        (
            "conftest.py",
            "import pytest\n@pytest.fixture\ndef wanted():\n    return 1\n",
        ),
        ("api/pyproject.toml", ""),
        ("api/lib.py", "def one():\n    return 1\n"),
        ("api/check_lib.py", check),
    ]);
    assert_eq!(mutate_in(&project, "api")["score"], 100.0);
}

#[test]
fn a_project_that_its_repository_ignores_still_keeps_its_secrets() {
    let test = format!("{GUARD_TEST}    assert not __import__('os').path.exists('keys.txt')\n");
    let project = Project::new(&[(".gitignore", "scratch/\nkeys.txt")]);
    project.write(&[
        ("scratch/pytest.ini", ""),
        ("scratch/lib.py", FIXED),
        ("scratch/test_lib.py", &test),
        ("scratch/keys.txt", "swordfish"),
    ]);
    assert_ne!(mutate_in(&project, "scratch")["summary"]["killed"], 0);
}

#[test]
fn a_large_project_is_linked_and_copied_only_if_a_test_writes_there() {
    let project = with_many_files("assets", 3100, &[("lib.py", FIXED)]);
    for more in [
        "assert __import__('os').path.islink('assets')",
        "open('assets/1/1.txt', 'w').close()",
    ] {
        project.write(&[("tests/test_lib.py", &format!("{GUARD_TEST}    {more}\n"))]);
        assert_ne!(mutate_in(&project, "")["summary"]["killed"], 0);
    }
}

/// What `mutate` is doing with some very large files when it is stopped.
enum Work {
    Copying,
    Reading,
}

fn sigterm_ends_it_promptly(arguments: &[&str], work: Work) {
    let code = [("lib.py", FIXED), ("tests/test_lib.py", GUARD_TEST)];
    let project = with_many_files("Assets", 1000, &code);
    // They are full of holes, and so cost nothing until they are read.
    for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        let file = std::fs::File::create(project.top.join(name)).unwrap();
        file.set_len(1 << 30).unwrap();
    }
    let mut mutate = project.command(arguments);
    let mut process = mutate
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let scratch = project.home.path().join("tmp");
    eventually("it has begun", || {
        let mut find = std::process::Command::new("find");
        match work {
            Work::Copying => find.arg(&scratch).args(["-path", "*/project/a"]),
            Work::Reading => {
                find.args([&format!("/proc/{}/fd", process.id()), "-lname", "*/[a-h]"])
            }
        };
        !run(&mut find).stdout.is_empty()
    });
    let started = Instant::now();
    signal(process.id() as i32, SIGTERM);
    process.wait().unwrap();
    assert!(started.elapsed() < Duration::from_secs(3));
    eventually("the copies are gone", || {
        scratch.read_dir().unwrap().count() == 0
    });
}

#[test]
fn sigterm_stops_the_copying() {
    sigterm_ends_it_promptly(&["mutate", "--no-cache"], Work::Copying);
}

#[test]
fn sigterm_stops_the_caches_reading() {
    sigterm_ends_it_promptly(&["mutate"], Work::Reading);
}
