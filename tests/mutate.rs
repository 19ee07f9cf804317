//! `claimcheck mutate` and `find_gaps`.

mod support;

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::project::*;
use support::*;

fn mutate(project: &Project, more: &[&str]) -> Finished {
    project.check(project.command(&["mutate", "--json"]).args(more))
}

fn mutants(report: &Value) -> &Vec<Value> {
    report["mutants"].as_array().unwrap()
}

/// Checks each status against plain pytest, with the edit on disk.
fn assert_agrees_with_pytest(project: &Project) -> Value {
    let report = mutate(project, &[]).json();
    for mutant in mutants(&report) {
        let path = project.top.join(mutant["file"].as_str().unwrap());
        let (source, [start, end]) =
            (std::fs::read(&path).unwrap(), ["start", "end"].map(|key| mutant[key].as_u64().unwrap() as usize));
        std::fs::write(&path, [&source[..start], mutant["to"].as_str().unwrap().as_bytes(), &source[end..]].concat())
            .unwrap();
        let mut pytest = Command::new(python());
        pytest.args(["-B", "-m", "pytest", "-x", "-p", "no:cacheprovider"]).env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
        let passes = run(pytest.env("PYTHONDONTWRITEBYTECODE", "1").current_dir(&project.top)).code == 0;
        std::fs::write(&path, source).unwrap();
        assert_eq!(passes, mutant["status"] == "survived" || mutant["status"] == "uncovered", "{mutant}");
    }
    report
}

#[test]
fn killers_behind_caches_fixtures_imports_and_processes_are_found() {
    let project = Project::new(&[
        ("hazards.py", include_str!("cases/hazards/hazards.py")),
        ("pytest.ini", include_str!("cases/hazards/pytest.ini")),
        ("tests/test_hazards.py", include_str!("cases/hazards/tests/test_hazards.py")),
    ]);
    let summary = &assert_agrees_with_pytest(&project)["summary"];
    assert!(["killed", "survived", "uncovered"].iter().all(|status| summary[status] != 0), "{summary}");
}

#[test]
fn a_failure_that_plain_pytest_would_not_have_is_no_kill() {
    let code = "\u{FEFF}seen = []\r\ndef scale(n):\r\n    return n * 2\r\nTABLE = {1: scale(1)}\r\ndef note():\r\n    seen.append('é')\r\ndef size():\r\n    return len(seen) + 5\r\n";
    let tests = "import lib\ndef test_table(): assert lib.TABLE[1] == lib.scale(1)\ndef test_first(): lib.note()\n\
        def test_needs_the_first():\n    lib.size()\n    assert lib.seen\n";
    assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("test_lib.py", tests)]));
}

#[test]
fn mutants_that_loop_crash_or_do_damage_leave_the_others_alone() {
    let code = "import os, shutil\ndef run(n):\n\
        \x20   while n < 0: pass\n\
        \x20   if n == 1: bytearray(1 << 40)\n\
        \x20   if n == 2: os.abort()\n\
        \x20   if n == 3: shutil.rmtree(os.path.dirname(__file__))\n\
        \x20   if n == 4: os.kill(os.getppid(), signal)\n\
        \x20   return n + 1\nfrom signal import SIGKILL as signal\n";
    let project = Project::new(&[
        ("lib.py", code),
        ("data", "x"),
        ("test_lib.py", "import lib\ndef test():\n    assert lib.run(0) == 1\n    assert open('data').read()"),
    ]);
    let report = mutate(&project, &[]).json();
    let status = |after: &str| {
        mutants(&report).iter().find(|it| it["after"].as_str().unwrap().contains(after)).unwrap()["status"].clone()
    };
    assert_eq!(
        ["n <= 0", "n != 1", "n != 2", "n != 3", "n + 2"].map(status),
        ["timeout", "killed", "killed", "killed", "killed"]
    );
    assert_eq!(["n == 5", "n == 4: shutil", "n == 3: os.abort"].map(status), ["survived"; 3]);
}

fn clamp_project() -> Project {
    let code = format!("{FIXED}def unused(n):\n    return n + 1\n");
    Project::new(&[("lib.py", &code), ("tests/test_lib.py", &format!("{GUARD_TEST}{OLD_TEST}"))])
}

#[test]
fn no_repository_is_needed_and_the_score_sets_the_exit_status() {
    let project = clamp_project();
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    let report = mutate(&project, &[]).json();
    assert_eq!(report["summary"], json!({"killed": 3, "timeout": 0, "survived": 2, "uncovered": 3, "untried": 0}));
    assert_eq!(["37", "38"].map(|least| mutate(&project, &["--min-score", least]).code), [0, 1]);
    assert_eq!(mutate(&project, &["absent.py"]).code, 2);
}

#[test]
fn an_id_survives_edits_elsewhere() {
    let project = clamp_project();
    let survivor = mutants(&mutate(&project, &[]).json()).iter().find(|it| it["to"] == "<=").unwrap().clone();
    project.write(&[("lib.py", &format!("def other(n):\n    if n < 0:\n        return 1\n{FIXED}"))]);
    let again = mutate(&project, &["--only", survivor["id"].as_str().unwrap()]).json();
    assert_eq!(
        mutants(&again).iter().map(|it| (&it["line"], &it["status"])).collect::<Vec<_>>(),
        [(&json!(5), &json!("survived"))]
    );
    assert_mentions(mutate(&project, &["--only", "0000"]).stderr, "no mutant has the id 0000");
}

#[test]
fn joined_shards_equal_a_whole_run() {
    let project = clamp_project();
    let shards = ["1/3", "2/3", "3/3"]
        .map(|shard| write(project.home.path(), &shard[..1], mutate(&project, &["--shard", shard]).stdout));
    assert_eq!(run(project.command(&["report", "--json"]).args(&shards)).json(), mutate(&project, &[]).json());
    assert_eq!(run(project.command(&["report"]).args(&shards[1..])).code, 2);
}

#[test]
fn a_suite_that_fails_unchanged_is_named() {
    let finished = mutate(clamp_project().write(&[("tests/test_bad.py", "def test_bad(): assert 0")]), &[]);
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stderr, "tests/test_bad.py::test_bad");
}

#[test]
fn a_run_that_is_cut_short_reports_what_it_has() {
    let code = "import time\ndef first(n):\n    return n + 1\ndef slow(wait=False):\n    if wait: time.sleep(60)\n";
    let project = Project::new(&[
        ("lib.py", code),
        ("test_lib.py", "import lib\ndef test():\n    assert lib.first(1) == 2\n    lib.slow()"),
    ]);
    let process = project.command(&["mutate", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let is_asleep = |it: &Process| {
        std::fs::read_to_string(format!("/proc/{}/wchan", it.pid)).is_ok_and(|at| at.contains("nanosleep"))
    };
    eventually("a mutant sleeps", || {
        descendants(process.id()).iter().any(|it| it.parent != process.id() as i32 && is_asleep(it))
    });
    signal(process.id() as i32, nix::sys::signal::SIGINT);
    let output = process.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_ne!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["summary"]["untried"], 0);
    assert_ne!(mutate(&project, &["--budget", "1s"]).json()["summary"]["untried"], 0);
}

fn find_gaps(client: &mut Client, code: &str, test: &str) -> Value {
    client.call("find_gaps", json!({"code": code, "test_code": test})).unwrap()
}

#[test]
fn find_gaps_says_which_test_to_write() {
    let mut client = Client::start();
    let code = "def fee(age):\n    if age < 18:\n        return 0\n    return 10\n";
    let report = find_gaps(&mut client, code, "assert fee(5) == 0");
    assert_mentions(
        &report["reason"],
        "line 2: No test notices when `<` becomes `<=`. To catch it, try an input for which the two sides are equal",
    );
    assert_eq!(report["gaps"][2]["status"], "uncovered");
    assert_eq!(find_gaps(&mut client, code, "assert (fee(17), fee(18)) == (0, 10)")["gaps"], json!([]));
    assert_eq!(find_gaps(&mut client, code, "assert fee(5) == 1")["verdict"], "BROKEN_TEST");
    assert_mentions(&find_gaps(&mut client, "def f(:", "pass")["reason"], "code line 1");
    let looping = "def f(n):\n    while n:\n        n -= 1\n    return n\n";
    assert_eq!(find_gaps(&mut client, looping, "assert f(3) == 0")["summary"]["timeout"], 2);
}

#[test]
fn what_nobody_should_test_is_left_alone() {
    let code = "\"Doc.\"\nimport logging\nfrom typing import TYPE_CHECKING, Literal\n__all__ = ['f']\nlog = logging.getLogger('x')\n\
        if TYPE_CHECKING:\n    A = 1\nMode = Literal['a', 1]\n\
        def f(n: Literal[1]) -> 'int':\n    'Doc.'\n    log.info('n is %d', n + 1)\n    g(n + 1)  # pragma: no mutate\n    raise ValueError('too low')\n\
        def g(n):  # claimcheck: ignore\n    return n + 1\nif __name__ == '__main__':\n    f(1)\n";
    let report = find_gaps(&mut Client::start(), code, "pass");
    assert_eq!(report["gaps"].as_array().unwrap().iter().map(|gap| &gap["after"]).collect::<Vec<_>>(), ["    pass"]);
}

/// On real code of every style: a seeded sample of the interpreter's own library.
#[test]
fn every_mutant_compiles_and_differs() {
    let project = Project::new(&[("odd.py", include_str!("cases/odd_layouts.txt"))]);
    let copy = "import glob, os, random, shutil\nfiles = sorted(f for f in glob.glob(os.path.dirname(os.__file__) + '/*.py') if os.path.getsize(f) < 12000)\n\
        for n, file in enumerate(random.Random(1).sample(files, 25)): shutil.copy(file, f'sample_{n}.py')";
    assert_eq!(run(Command::new(python()).args(["-c", copy]).current_dir(&project.top)).code, 0);
    let report = write(project.home.path(), "report.json", mutate(&project, &["--budget", "0"]).stdout);
    let check = "import ast, functools, json, sys\nread = functools.cache(lambda file: open(file, 'rb').read())\n\
        tree = functools.cache(lambda file: ast.dump(ast.parse(read(file))))\nmutants = json.load(open(sys.argv[1]))['mutants']\n\
        for m in mutants:\n    text = read(m['file'])[:m['start']] + m['to'].encode() + read(m['file'])[m['end']:]\n\
        \x20   compile(text, str(m), 'exec')\n    assert ast.dump(ast.parse(text)) != tree(m['file']), m\n\
        assert len({m['id'] for m in mutants}) == len(mutants) > 1000";
    let finished = run(Command::new(python()).args(["-W", "ignore", "-c", check, &report]).current_dir(&project.top));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
}

#[test]
fn a_slow_path_is_no_timeout_and_the_end_of_the_session_counts() {
    let code = "ok = True\ndef count(n, fast=True):\n    if fast: return n\n    i = 0  # pragma: no mutate\n    while i < n: i += 1  # pragma: no mutate\n    return i\n";
    let conftest = "import lib\ndef pytest_sessionfinish(session):\n    session.exitstatus = int(session.exitstatus or not lib.ok)";
    let test = "import lib\ndef test(): assert lib.count(9_000_000) == 9_000_000";
    assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("conftest.py", conftest), ("test_lib.py", test)]));
}
