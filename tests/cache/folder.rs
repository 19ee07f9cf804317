//! Where the cache is kept, and when it is not.

use std::os::unix::fs::PermissionsExt;

use super::*;

const WARM: &str = "the record of 2 of 2 tests still holds";

fn mutate_with(project: &Project, variables: &[(&str, &str)]) -> Finished {
    let mut command = project.command(&["mutate", "--json", "--verbose"]);
    project.check(command.envs(variables.iter().copied()))
}

#[test]
fn it_is_kept_where_the_user_says_or_nowhere() {
    let project = shop();
    let (usual, named) = (project.home.path().join("cache"), "../named");
    verbosely(&project, "mutate --no-cache");
    verbosely(&project, &format!("mutate --cache-dir {named} --no-cache"));
    assert!(!usual.exists() && !project.top.join(named).exists());

    let command = format!("mutate --cache-dir {named}");
    verbosely(&project, &command);
    assert_mentions(verbosely(&project, &command).stderr, WARM);
    assert!(!usual.exists());
    let mode = project
        .top
        .join(named)
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_folder_that_another_user_could_replace_is_refused() {
    let project = shop();
    let open = project.home.path().join("open");
    std::fs::create_dir(&open).unwrap();
    std::fs::set_permissions(&open, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let finished = run(project
        .command(&["mutate", "--cache-dir"])
        .arg(open.join("cache")));
    assert_eq!(finished.code, 2);
    assert_mentions(finished.stderr, "another user can write to");
}

#[test]
fn a_repository_cannot_supply_one() {
    let project = shop();
    let inside = project.top.join(".cache");
    let unused = mutate_with(&project, &[("XDG_CACHE_HOME", inside.to_str().unwrap())]);
    assert_eq!(unused.code, 0);
    assert_mentions(unused.stderr, "it is inside the project");

    let refused = verbosely(&project, "mutate --cache-dir .cache");
    assert_eq!(refused.code, 2);
    assert_mentions(refused.stderr, "it is inside the project");
}

#[test]
fn a_home_that_is_missing_or_cannot_be_written_to_fails_no_run() {
    let project = shop();
    let missing = project.home.path().join("missing");
    let blocked = project.home.path().join("blocked");
    write(&blocked, ".cache", "This is no folder.");
    for home in [&missing, &blocked] {
        let variables = [("XDG_CACHE_HOME", ""), ("HOME", home.to_str().unwrap())];
        let finished = mutate_with(&project, &variables);
        assert_eq!(finished.code, 0, "{}", finished.stderr);
        assert_mentions(finished.stderr, "Cache: off");
    }
    assert!(!missing.exists());
}

#[test]
fn tests_can_neither_read_it_nor_write_to_it() {
    let project = shop();
    let file = project.home.path().join("cache/claimcheck/cache-1.db");
    let test = format!(
        "import pytest\n@pytest.mark.parametrize('mode', ['rb', 'ab'])\n\
         def test_it(mode):\n    with pytest.raises(PermissionError):\n        open({file:?}, mode)\n"
    );
    project.write(&[("tests/test_it.py", &test)]);
    let finished = verbosely(&project, "mutate");
    assert_eq!(finished.json()["notes"], serde_json::json!([]));
    assert!(file.exists());

    let policy = format!("[paths]\nread_also = [{:?}]\n", file.parent().unwrap());
    let policy = write(project.home.path(), "policy.toml", policy);
    let opened = verbosely(
        &shop(),
        &format!(
            "mutate --policy {policy} --cache-dir {}",
            file.parent().unwrap().display()
        ),
    );
    assert_mentions(opened.stderr, "the tests can read it");
}

#[test]
fn it_is_off_when_tests_may_reach_outside() {
    let project = shop();
    let finished = verbosely(&project, "mutate --allow network");
    assert_mentions(finished.stderr, "off, because the tests may reach outside");
    assert!(!project.home.path().join("cache").exists());
}

#[test]
fn a_damaged_one_is_dropped() {
    let project = shop();
    let first = verbosely(&project, "mutate");
    let damage = "This is no database. ".repeat(100);
    write(project.home.path(), "cache/claimcheck/cache-1.db", damage);
    let second = verbosely(&project, "mutate");
    assert_mentions(&second.stderr, "is damaged, and is dropped");
    assert_eq!(said(&second), said(&first));
    assert_mentions(verbosely(&project, "mutate").stderr, WARM);
}

#[test]
fn two_runs_can_share_it() {
    let project = shop();
    let shard = |shard| run(&mut project.command(&["mutate", "--json", "--shard", shard]));
    std::thread::scope(|scope| {
        for running in ["1/2", "2/2"].map(|it| scope.spawn(move || shard(it))) {
            assert_eq!(running.join().unwrap().code, 0);
        }
    });
    assert_mentions(same_as_cold(&project, "mutate").stderr, WARM);
}
