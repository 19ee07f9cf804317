//! The `.git` that the tests see.

use std::os::unix::fs::PermissionsExt;

use crate::support::project::*;
use crate::support::*;

const GIT: &str = "import subprocess
def git(words):
    return subprocess.run(f'git {words}', shell=True, capture_output=True, text=True).stdout.strip()
";

/// Adds a guard that first asserts each of `conditions`, and a test of only those.
fn expect_on_both_sides(project: &Project, conditions: &[&str]) {
    let asserts: String = conditions
        .iter()
        .map(|it| format!("    assert {it}\n"))
        .collect();
    let tests = format!("{GIT}{GUARD_TEST}def test_git():\n{asserts}");
    let finished = project.write(&[("tests/test_new.py", &tests)]).pr(&[]);
    let wanted = "test_negative=KILLED test_git=DECORATIVE";
    assert_eq!(verdicts(&finished), wanted, "{}", finished.stdout);
}

#[test]
fn both_sides_see_the_same_clean_repository() {
    let project = Project::with_fix(&[("gone.py", "")]);
    project.git(&["tag", "--annotate", "-m", "First", "v1.0"]);
    project.git(&["rm", "gone.py"]);
    project.write(&[("new.py", "")]).commit("Fix it");
    let head = format!(
        "git('rev-parse HEAD') == '{}'",
        project.git(&["rev-parse", "HEAD"]).trim()
    );
    let conditions = [
        &*head,
        "git('describe --dirty --long').startswith('v1.0-1-g')",
        "'dirty' not in git('describe --dirty') and not git('status --porcelain')",
        "git('log --format=%s').split() == ['Fix', 'it', 'Start']",
        "git('branch --show-current') == 'change'",
        "'new.py' in git('ls-files')",
    ];
    expect_on_both_sides(&project, &conditions);
}

#[test]
fn only_what_head_and_the_tags_reach_is_there() {
    let project = Project::with_fix(&[]);
    project.commit("Fix it");
    project.git(&["config", "http.extraheader", "swordfish"]);
    project.write(&[("lib.py", "swordfish"), (".git/FETCH_HEAD", "swordfish")]);
    project.git(&["stash"]);
    project.git(&["checkout", "-b", "other"]);
    project
        .write(&[("lib.py", "swordfish 2")])
        .commit("swordfish");
    project.git(&["checkout", "--detach", "change"]);
    project.git(&["gc"]);
    let conditions = [
        "'def clamp' in git('cat-file --batch --batch-all-objects | tr -cd [:print:]')",
        "'swordfish' not in git('cat-file --batch --batch-all-objects | tr -cd [:print:]')",
        "'swordfish' not in git('config --list; grep -r swordfish .git/')",
        "not git('for-each-ref')",
        "not __import__('os').path.exists('.git/config')",
    ];
    expect_on_both_sides(&project, &conditions);
}

#[test]
fn a_shallow_clone_and_a_linked_working_tree_have_history_too() {
    let mut project = Project::new(&[("lib.py", BROKEN)]);
    project.commit("Go on");
    let origin = format!("file://{}", project.top.display());
    project.git(&["clone", "--depth=1", &origin, "../shallow"]);
    project.git(&["-C", "../shallow", "branch", "main"]);
    project.git(&["-C", "../shallow", "worktree", "add", "../linked"]);
    project.top.set_file_name("linked");
    project.write(&[("lib.py", FIXED)]);
    expect_on_both_sides(&project, &["git('log --format=%s') == 'Go on'"]);
}

#[test]
fn it_is_made_only_if_a_test_asks_and_a_failure_gives_no_verdict() {
    let project = Project::with_fix(&[]);
    let cannot_pack =
        "#!/bin/sh\ncase $* in *pack-objects*) exit 1;; esac\nPATH=${PATH#*:} exec git \"$@\"";
    let git = write(project.home.path(), "bin/git", cannot_pack);
    std::fs::set_permissions(git, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!(
        "{}/bin:{}",
        project.home.path().display(),
        std::env::var("PATH").unwrap()
    );
    let pr = |test: &str| {
        project.write(&[("tests/test_new.py", test)]);
        project.check(project.command(&["pr", "--budget=0"]).env("PATH", &path))
    };
    assert_eq!(pr(GUARD_TEST).code, 0);
    let finished = pr(&format!("{GIT}{GUARD_TEST}    assert git('log')"));
    assert_mentions(
        finished.stderr,
        "cannot give the tests the repository's history",
    );
    assert_eq!(finished.code, 3);
}
