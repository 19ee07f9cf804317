use serde_json::{Value, json};

use super::*;
use crate::cache::contents::digest_of;
use crate::cache::results::{Basis, Step};
use crate::python::with_module;

const LIB: &str = "\
LIMIT = 3

def fee():
    return 1

def tax():
    return 2

def table():
    return [3]

def unused():
    return 4

def where(error):
    return error.tb_lineno
";
const TESTS: &str = "def test_fee():\n    assert fee()\n";
const FILES: [(&str, &str); 6] = [
    ("lib.py", LIB),
    ("test.py", TESTS),
    ("other.py", "def spare():\n    return 5\n"),
    ("rates.txt", "1"),
    ("README", "Hello"),
    ("tox.ini", ""),
];

/// The sample project, in which `from` becomes `to` in one file.
struct Edited {
    files: BTreeMap<&'static str, String>,
    old: Snapshot,
    new: Snapshot,
    skeletons: Skeletons,
}

fn skeleton(file: &str, text: &str) -> Option<Skeleton> {
    with_module(text, |module| Skeleton::of(module, file == "test.py")).ok()
}

fn edit(file: &'static str, from: &str, to: &str) -> Edited {
    let snapshot = |files: &BTreeMap<&str, String>| Snapshot {
        files: files
            .iter()
            .map(|(name, text)| (name.to_string(), FileState::Plain(digest_of([text]))))
            .collect(),
        ..Snapshot::default()
    };
    let mut files = BTreeMap::from(FILES.map(|(name, text)| (name, text.to_owned())));
    let old = snapshot(&files);
    let skeletons = ["lib.py", "test.py"].map(|it| (it.into(), skeleton(it, &files[it]).unwrap()));
    let text = files.entry(file).or_default();
    assert!(text.contains(from));
    *text = text.replace(from, to);
    Edited {
        old,
        new: snapshot(&files),
        files,
        skeletons: skeletons.into(),
    }
}

fn record() -> Record {
    let mut record = Record::sample(&[
        (
            "test_fee",
            json!({"lines": {"lib.py": [4], "test.py": [2]}}),
        ),
        ("test_tax", json!({"lines": {"lib.py": [7]}})),
        ("test_rates", json!({"files": ["rates.txt"]})),
        ("test_source", json!({"files": ["lib.py"]})),
        ("test_where", json!({"lines": {"lib.py": [16]}})),
        ("test_shell", json!({"processes": "untraced"})),
        ("test_git", json!({"files": [".git/HEAD"]})),
    ]);
    record.summary.shared = trace(json!({"lines": {"lib.py": [1, 3, 6, 9, 10, 12, 15]}}));
    record
}

fn trace(facts: Value) -> Trace {
    serde_json::from_value(facts).unwrap()
}

impl Edited {
    fn edits(&self) -> Result<Edits<'_>, String> {
        let read = |file: &str| skeleton(file, &self.files[file]);
        Edits::between(
            (&self.old, &self.skeletons),
            &record().summary.shared,
            &self.new,
            read,
        )
    }

    /// The names of the outdated tests, or why all are.
    fn outdated_in(&self, record: &Record, unwatched: &[&String]) -> Result<String, String> {
        let edits = self.edits()?;
        if let Some(why) = edits.outdate_all_of(record, unwatched) {
            return Err(why);
        }
        let tests = record
            .iter()
            .filter(|it| edits.outdate_test(it.1).is_some());
        Ok(record.names(tests.map(|(id, _)| id)).replace("test_", ""))
    }

    fn outdated(&self) -> Result<String, String> {
        self.outdated_in(&record(), &[])
    }
}

#[test]
fn an_edit_inside_a_function_outdates_the_tests_that_run_it_or_may_see_it() {
    let outdated = |file, from, to| edit(file, from, to).outdated().unwrap();
    assert_eq!(outdated("lib.py", "3", "3"), "");
    assert_eq!(outdated("lib.py", "n 2", "n 9"), "tax source shell");
    // A test that looks at line numbers sees only an edit that moves the lines which it runs.
    assert_eq!(
        outdated("lib.py", "n 2", "n (\n9)"),
        "tax source where shell"
    );
    assert_eq!(outdated("test.py", "assert", "print,"), "fee shell");
    assert_eq!(outdated("README", "Hello", "Bye"), "shell");
    assert_eq!(outdated("other.py", "5", "6"), "shell");
}

#[test]
fn a_function_that_never_runs_outdates_all_only_if_it_may_have_been_compiled() {
    let edited = edit("lib.py", "return 4", "return 5");
    assert_eq!(edited.outdated().unwrap(), "source shell");
    let compiles = Record::sample(&[("test_jit", json!({"code_read": {"lib.py": [12]}}))]);
    assert!(edited.outdated_in(&compiles, &[]).is_err());
}

#[test]
fn a_script_may_show_the_line_numbers_of_what_no_import_runs() {
    let is_outdated = |line: u32| {
        let lines = json!({"lines": {"lib.py": [line], "test.py": [2]}, "processes": "traced"});
        let mut edited = edit("lib.py", "n 2", "n (\n9)");
        edited.skeletons.get_mut("lib.py").unwrap().shape_prying = Prying::Frames;
        let mut shared = record().summary.shared;
        shared.lines.get_mut("lib.py").unwrap().remove(&12);
        let read = |file: &str| skeleton(file, &edited.files[file]);
        let edits = Edits::between((&edited.old, &edited.skeletons), &shared, &edited.new, read);
        edits.unwrap().outdate(&trace(lines)).is_some()
    };
    assert!(is_outdated(12));
    assert!(!is_outdated(15));
}

#[test]
fn importing_a_file_is_not_reading_it() {
    let edited = edit("lib.py", "n 2", "n 9");
    let is_outdated = |facts| edited.edits().unwrap().outdate(&trace(facts)).is_some();
    let mut facts = json!({"files": ["lib.py"], "lines": {"lib.py": [1, 3, 6]}});
    assert!(!is_outdated(facts.clone()));
    facts["sources_read"] = json!(["lib.py"]);
    assert!(is_outdated(facts));
    assert!(is_outdated(json!({"code_read": {"lib.py": [6]}})));
}

#[test]
fn a_new_test_outdates_the_one_that_it_may_replace() {
    let added = edit("test.py", "def", "def test_tax():\n    pass\n\ndef");
    assert_eq!(added.outdated().unwrap(), "tax shell");
    assert!(added.edits().unwrap().may_add_tests());
}

#[test]
fn a_commit_outdates_the_tests_that_may_use_git() {
    let mut committed = edit("README", "", "");
    committed.new.history = "another".into();
    assert_eq!(committed.outdated().unwrap(), "shell git");
}

#[test]
fn another_day_outdates_the_tests_that_may_read_the_date() {
    let mut later = edit("README", "", "");
    later.new.day += 1;
    let mut record = Record::sample(&[
        ("asks", json!({"reads": ["today"]})),
        ("other", json!({"reads": ["fee"]})),
    ]);
    assert_eq!(later.outdated_in(&record, &[]).unwrap(), "asks");
    record.summary.shared = trace(json!({"reads": ["now"]}));
    assert!(later.outdated_in(&record, &[]).is_err());
}

#[test]
fn what_any_test_may_see_outdates_all() {
    for (file, from, to, why) in [
        ("lib.py", "LIMIT = 3", "LIMIT = 4", "outside its functions"),
        ("lib.py", "return 1", "return (", "outside its functions"),
        ("lib.py", "[3]", "[4]", "`table` runs on import"),
        ("rates.txt", "1", "2", "the tests read it"),
        ("tox.ini", "", "[pytest]", "may hold settings"),
        ("new.txt", "", "", "new.txt is new"),
    ] {
        let found = edit(file, from, to).outdated().unwrap_err();
        assert!(found.contains(why), "{found}");
    }
    let mut upgraded = edit("README", "", "");
    let surroundings = &mut upgraded.new.surroundings;
    surroundings.insert("a package".into(), "2".into());
    assert_eq!(upgraded.outdated().unwrap_err(), "a package has changed");
}

#[test]
fn so_does_any_edit_where_the_record_may_have_missed_a_use() {
    let (code, prose) = (edit("lib.py", "n 2", "n 9"), edit("README", "H", "J"));
    let outdates_all = |edited: &Edited, alter: fn(&mut Record)| {
        let mut record = record();
        alter(&mut record);
        edited.outdated_in(&record, &[]).is_err()
    };
    assert!(outdates_all(&code, |it| it.starts_threads = true));
    assert!(outdates_all(&code, |it| {
        it.summary.shared.processes = Processes::Traced
    }));
    assert!(outdates_all(&code, |it| {
        it.summary.shared = trace(json!({"lines": {"lib.py": [16]}}))
    }));
    assert!(outdates_all(&code, |it| {
        it.summary.shared.sources_read.insert("lib.py".into());
    }));
    assert!(outdates_all(&code, |it| {
        it.summary.shared = trace(json!({"code_read": {"lib.py": [6]}}))
    }));
    assert!(outdates_all(&prose, |it| it.opened_by_loading = None));
    assert!(outdates_all(&prose, |it| {
        it.opened_by_loading = Some(["README".into()].into())
    }));
    assert!(code.outdated_in(&record(), &[&"lib.py".into()]).is_err());
}

#[test]
fn lines_follow_an_edit_above_them() {
    let edited = edit("lib.py", "return 1", "n = 1\n    return n");
    let mut lines = trace(json!({"lines": {"lib.py": [1, 4, 7], "test.py": [2]}})).lines;
    edited.edits().unwrap().shift(&mut lines);
    assert_eq!(json!(lines), json!({"lib.py": [1, 8], "test.py": [2]}));
}

/// What becomes of the result of a mutant on `line` that `test` decided, when `tax` is edited and
/// `test_tax` comes to write `A`.
fn carried(line: u32, test: &str, with_mutant: Option<Value>) -> &'static str {
    let of_fee = json!({"lines": {"lib.py": [4]}});
    let old = Record::sample(&[("test_fee", of_fee.clone()), ("test_tax", json!({}))]);
    let new = Record::sample(&[("test_tax", json!({"writes": ["A"]})), ("test_fee", of_fee)]);
    let mut basis = Basis::on_the_whole_suite("lib.py", line..=line);
    if let Some(test) = old.find(test) {
        basis = basis.narrowed_to(&[test], with_mutant.map(trace).as_ref(), &old);
    }
    let (edited, changed) = (edit("lib.py", "n 2", "n 9"), ["test_tax".into()].into());
    let edits = edited.edits().unwrap();
    match Step::new("", &edits, (&old, &new), &changed).carry(basis) {
        Ok(basis) => {
            assert_eq!(new.names(basis.tests().unwrap().to_vec()), test);
            "holds"
        }
        Err(why) => why,
    }
}

#[test]
fn a_result_holds_while_its_function_and_its_tests_do() {
    let usual = || Some(json!({"lines": {"lib.py": [4]}}));
    assert_eq!(carried(4, "test_fee", usual()), "holds");
    assert_eq!(carried(7, "test_fee", usual()), "its function has changed");
    assert!(carried(4, "test_tax", usual()).contains("recorded again"));
    assert!(carried(4, "all", usual()).contains("whole suite"));
    assert!(carried(4, "test_fee", None).contains("not traced"));
}

#[test]
fn a_result_is_outdated_if_the_mutant_leads_to_the_edit() {
    let after = |detour| carried(4, "test_fee", Some(detour));
    assert_eq!(after(json!({"lines": {"lib.py": [4, 13]}})), "holds");
    for detour in [
        json!({"lines": {"lib.py": [4, 7]}}),
        json!({"files": ["lib.py"]}),
        json!({"processes": "untraced"}),
        json!({"reads": ["A"]}),
    ] {
        assert!(after(detour).starts_with("it leads a test to"));
    }
}
