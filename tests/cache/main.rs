//! The cache. A run with it must say what a run with `--no-cache` says, and do less.

mod edits;
mod folder;
mod random_edits;
mod reuse;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::project::Project;
use support::*;

const SHOP: &str = "\
def fee(total):
    return total >= 50

def is_adult(age):
    return age >= 18
";
const SHOP_TESTS: &str = "\
import shop

def test_fee():
    assert shop.fee(90)

def test_adult():
    assert shop.is_adult(40)
";

/// Beside a slow test, survivors are settled by the tests that meet them and not by the whole suite.
const SLOW_TEST: (&str, &str) = (
    "tests/test_z.py",
    "import time\ndef test_slow():\n    time.sleep(0.2)\n",
);

fn shop() -> Project {
    Project::new(&[("shop.py", SHOP), ("tests/test_shop.py", SHOP_TESTS)])
}

/// `command` is `mutate` or `pr`, with its arguments.
fn verbosely(project: &Project, command: &str) -> Finished {
    let arguments: Vec<_> = command.split(' ').collect();
    project.check(project.command(&arguments).args(["--json", "--verbose"]))
}

/// All that a run says, apart from which of several tests has killed a mutant.
fn said(finished: &Finished) -> Value {
    let mut result: Value = serde_json::from_str(&finished.stdout).unwrap_or_default();
    let mutants = result.get_mut("mutants").and_then(Value::as_array_mut);
    for mutant in mutants.into_iter().flatten() {
        mutant["test"].take();
    }
    serde_json::json!([finished.code, result])
}

/// Returns the run with the cache.
#[track_caller]
fn same_as_cold(project: &Project, command: &str) -> Finished {
    let warm = verbosely(project, command);
    let cold = verbosely(project, &format!("{command} --no-cache"));
    assert_eq!(said(&warm), said(&cold), "{}", warm.stderr);
    warm
}

#[track_caller]
fn replace(project: &Project, file: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(project.top.join(file)).unwrap();
    assert_mentions(&text, from);
    project.write(&[(file, &text.replacen(from, to, 1))]);
}
