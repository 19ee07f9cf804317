//! The base must be what checking it out would give.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::project::*;
use crate::support::*;

fn with_test<'a>(project: &'a Project, condition: &str) -> &'a Project {
    let test = format!("import os\ndef test():\n    assert {condition}\n");
    project.write(&[("tests/test_new.py", &test)])
}

#[track_caller]
fn expect_verdict(project: &Project, condition: &str, verdict: &str) {
    let finished = with_test(project, condition).pr(&[]);
    assert_eq!(
        verdicts(&finished),
        format!("test={verdict}"),
        "{condition}"
    );
}

/// The base has the rate 19 and the change has 20, in a file that a filter packs.
fn with_filter() -> Project {
    let project = Project::new(&[(".gitattributes", "*.dat filter=packed")]);
    project.git(&["config", "filter.packed.clean", "base64"]);
    project.git(&["config", "filter.packed.smudge", "base64 -d"]);
    project
        .write(&[("sql/rate.dat", "19")])
        .commit("Add a rate");
    project.git(&["branch", "--force", "main"]);
    project.write(&[("sql/rate.dat", "20")]);
    project
}

/// The base has the bug in the submodule `vendor`, and the working tree has its fix.
fn with_submodule() -> Project {
    let project = Project::new(&[("lib.py", "from vendor.code import clamp")]);
    project.write(&[("../origin/code.py", BROKEN)]);
    project.git(&["-C", "../origin", "init"]);
    project.git(&["-C", "../origin", "add", "."]);
    project.git(&["-C", "../origin", "commit", "-m", "Start"]);
    let allowed = "protocol.file.allow=always";
    project.git(&["-c", allowed, "submodule", "add", "../origin", "vendor"]);
    project.commit("Add a submodule");
    project.git(&["branch", "--force", "main"]);
    project.write(&[("vendor/code.py", FIXED), ("tests/test_new.py", GUARD_TEST)]);
    project
}

#[test]
fn the_base_goes_through_the_users_filter() {
    let project = with_filter();
    expect_verdict(
        &project,
        "int(open('sql/rate.dat').read()) > 0",
        "DECORATIVE",
    );
    expect_verdict(&project, "open('sql/rate.dat').read() == '20'", "KILLED");
}

#[test]
fn a_filter_that_fails_gives_no_verdict() {
    let project = with_filter();
    project.git(&["config", "filter.packed.smudge", "false"]);
    let finished = with_test(&project, "int(open('sql/rate.dat').read())").pr(&[]);
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stderr, "cannot get sql/rate.dat as it is in");
}

#[test]
fn a_filter_that_is_not_trusted_gives_no_verdict_until_git_is_used() {
    let mut project = with_filter();
    with_test(&project, "open('sql/rate.dat').read() == '20'").commit("Fix the rate");
    let mut copy = std::process::Command::new("cp");
    run(copy
        .args(["-a", "repository", "copy"])
        .current_dir(project.home.path()));
    project.top.set_file_name("copy");
    assert_mentions(
        project.pr(&[]).stderr,
        "sql/rate.dat needs the git filter `packed`",
    );
    project.git(&["status"]);
    assert_eq!(verdicts(&project.pr(&[])), "test=KILLED");
}

#[test]
fn an_lfs_pointer_does_not_stand_in_for_its_file() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 2\n";
    let project = Project::new(&[("sql/rate.dat", pointer)]);
    project.write(&[("sql/rate.dat", "20")]);
    let finished = with_test(&project, "int(open('sql/rate.dat').read())").pr(&[]);
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stderr, "git lfs install");
}

#[test]
fn line_ends_are_those_of_a_checkout() {
    let has_crlf = "b'\\r' in open('sql/a.csv', 'rb').read()";
    let project = Project::new(&[(".gitattributes", "*.csv eol=crlf"), ("sql/a.csv", "1\r\n")]);
    expect_verdict(
        project.write(&[("sql/a.csv", "2\r\n")]),
        has_crlf,
        "DECORATIVE",
    );
    let project = Project::new(&[("sql/a.csv", "1\n")]);
    expect_verdict(project.write(&[("sql/a.csv", "1\r\n")]), has_crlf, "KILLED");
}

#[test]
fn a_change_of_attributes_alone_is_undone() {
    let project = Project::new(&[("sql/a.csv", "1\n")]);
    project
        .write(&[(".gitattributes", "*.csv eol=crlf")])
        .commit("Fix it");
    std::fs::remove_file(project.top.join("sql/a.csv")).unwrap();
    project.git(&["checkout", "sql/a.csv"]);
    expect_verdict(
        &project,
        "b'\\r' in open('sql/a.csv', 'rb').read()",
        "KILLED",
    );
}

#[test]
fn changes_of_mode_and_of_links_are_undone() {
    let project = Project::new(&[("bin/run", "#!/bin/sh"), ("bin/alias", "run")]);
    std::fs::set_permissions(
        project.top.join("bin/run"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    std::fs::remove_file(project.top.join("bin/alias")).unwrap();
    symlink("run", project.top.join("bin/alias")).unwrap();
    expect_verdict(&project, "os.access('bin/run', os.X_OK)", "KILLED");
    expect_verdict(&project, "os.path.islink('bin/alias')", "KILLED");
}

#[test]
fn a_fix_in_a_submodule_is_undone_whether_committed_or_not() {
    let project = with_submodule();
    expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
    project.git(&["-C", "vendor", "commit", "-am", "Fix it"]);
    expect(
        &project.commit("Fix it").pr(&[]),
        0,
        "test_negative=KILLED",
        "",
    );
}

#[test]
fn a_removed_submodule_is_put_back_or_named() {
    let project = with_submodule();
    project.git(&["rm", "--force", "vendor"]);
    project.write(&[("lib.py", FIXED), ("tests/test_old.py", OLD_TEST)]);
    let both = "test_negative=KILLED test_positive=DECORATIVE";
    assert_eq!(verdicts(&project.pr(&[])), both);
    std::fs::remove_dir_all(project.top.join(".git/modules")).unwrap();
    assert_mentions(project.pr(&[]).stderr, "submodule vendor cannot be undone");
}

#[test]
fn a_submodule_that_is_not_checked_out_is_named() {
    let project = with_submodule();
    project.git(&["-C", "vendor", "commit", "-am", "Fix it"]);
    with_test(&project, "os.sep").commit("Fix it");
    project.git(&["submodule", "deinit", "vendor"]);
    let finished = project.pr(&[]);
    assert_eq!(verdicts(&finished), "test=REJECTED");
    assert_mentions(finished.stdout, "vendor cannot be undone");
}

#[test]
fn a_merge_queue_names_the_base() {
    let project = Project::with_fix(&[]);
    let ahead = project.commit("Fix it").git(&["rev-parse", "HEAD"]);
    let event = serde_json::json!({"merge_group": {"base_sha": ahead.trim()}});
    let event = write(project.home.path(), "event.json", event.to_string());
    let finished = run(project
        .command(&["pr", "--json"])
        .env("GITHUB_EVENT_PATH", event));
    assert_eq!(finished.json()["base"]["commit"], ahead.trim());
}

#[test]
fn a_version_is_code_only_if_a_function_reads_it() {
    for (reader, files) in [("def header():\n    return [VERSION]\n", 1), ("", 0)] {
        let project = Project::new(&[("lib.py", &format!("VERSION = 1\n{reader}"))]);
        project.write(&[("lib.py", &format!("VERSION = 2\n{reader}"))]);
        let report = project.pr(&[]).json();
        assert_eq!(report["changed"].as_array().unwrap().len(), files);
    }
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_part_of_the_change() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let project = Project::new(&[("sql/rate.dat", "19"), ("sql/old.dat", "1")]);
        project.git(&["update-index", mark, "sql/rate.dat", "sql/old.dat"]);
        project.write(&[("sql/rate.dat", "20")]);
        std::fs::remove_file(project.top.join("sql/old.dat")).unwrap();
        expect_verdict(&project, "open('sql/rate.dat').read() == '20'", "KILLED");
        expect_verdict(&project, "not os.path.exists('sql/old.dat')", "KILLED");
    }
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_no_part_of_the_change() {
    let project = Project::new(&[("sql/old.dat", "1")]);
    project.git(&["sparse-checkout", "set", "--no-cone", "/*", "!/sql"]);
    let finished = with_test(&project, "not os.path.exists('sql/old.dat')").pr(&[]);
    assert_eq!(
        finished.json()["tests"][0]["without_fix"],
        serde_json::Value::Null
    );
}
