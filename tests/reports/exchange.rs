//! SARIF, Code Quality and Stryker's format.

use super::support::{assert_mentions, in_checkout, python};
use super::*;

/// Their makers publish these, in packages that tests/setup installs.
const SARIF_SCHEMA: &str = "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
const STRYKER_SCHEMA: &str =
    "mutation-testing-report-schema/dist/src/mutation-testing-report-schema.json";

impl Folder {
    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn assert_valid(&self, name: &str, schema: &str) {
        // jsonschema comes with the MCP client.
        let script = "import json, jsonschema, sys\n\
                      jsonschema.validate(*(json.load(open(path, 'rb')) for path in sys.argv[1:]))";
        let checked = run(Command::new(python())
            .args(["-c", script])
            .arg(self.0.path().join(name))
            .arg(in_checkout("tests/clients/node_modules").join(schema)));
        assert_eq!(checked.code, 0, "{}", checked.stderr);
    }

    /// SARIF's results and Code Quality's issues.
    fn alerts(&self, result: &Value) -> (Value, Value) {
        self.report(result, &["--sarif=log", "--codequality=issues"]);
        let results = self.json("log")["runs"][0]["results"].take();
        (results, self.json("issues"))
    }
}

fn each(items: &Value, pointer: &str) -> Vec<Value> {
    let items = items.as_array().unwrap().iter();
    items
        .map(|it| it.pointer(pointer).unwrap().clone())
        .collect()
}

#[test]
fn a_real_run_has_each_mutant_at_its_columns() {
    let folder = Folder::new();
    let line = "    return ('é😀', n < 0)";
    folder.write(
        "code_.py",
        format!("\u{feff}def clamp(n):\r\n{line}\r\n\r\ndef unused():\r\n    return 1\r\n"),
    );
    folder.write(
        "test_code.py",
        "from code_ import clamp\n\ndef test_clamp():\n    assert clamp(-5) == ('é😀', True)\n",
    );
    let flags = ["mutate", "--json", "--sarif=log", "--stryker=stryker"];
    let result = run(&mut folder.command(&flags)).json();
    folder.assert_valid("log", SARIF_SCHEMA);
    folder.assert_valid("stryker", STRYKER_SCHEMA);

    let stryker = folder.json("stryker");
    let file = &stryker["files"]["code_.py"];
    let lines = Vec::from_iter(file["source"].as_str().unwrap().lines());
    let text_at = |location: &Value| {
        let number = |end: &str, key: &str| location[end][key].as_u64().unwrap() as usize - 1;
        let units = Vec::from_iter(lines[number("start", "line")].encode_utf16());
        json!(
            String::from_utf16(&units[number("start", "column")..number("end", "column")]).unwrap()
        )
    };
    let replaced = Vec::from_iter(each(&file["mutants"], "/location").iter().map(text_at));
    assert_eq!(replaced, each(&result["mutants"], "/from"));
    for status in ["Killed", "Survived", "NoCoverage"] {
        assert!(
            each(&file["mutants"], "/status").contains(&json!(status)),
            "{file}"
        );
    }
    assert_eq!(
        stryker["testFiles"]["test_code.py"]["tests"],
        json!([{"id": "test_code.py::test_clamp", "name": "test_clamp"}])
    );
    let regions = each(
        &folder.json("log")["runs"][0]["results"],
        "/locations/0/physicalLocation/region",
    );
    let of_comparison = json!({"startLine": 2, "startColumn": 22, "endLine": 2, "endColumn": 23});
    assert!(regions.contains(&of_comparison), "{regions:?}");
}

#[test]
fn alerts_have_what_the_hosts_require() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    folder.write("my app/code_.py", CODE);
    let placeless = json!({"level": "error", "kind": "untested", "message": "Add a test."});
    let mut result = pr(vec![], vec![placeless]);
    result["gaps"] = json!([with_a_suggestion()]);
    let saved = folder.write("result.json", result.to_string());
    let mut command = folder.command(&[
        "report",
        &saved,
        "--sarif=../log",
        "--codequality=../issues",
        "--stryker=../stryker",
    ]);
    assert_eq!(
        run(command.current_dir(folder.0.path().join("my app"))).code,
        1
    );
    folder.assert_valid("log", SARIF_SCHEMA);
    folder.assert_valid("stryker", STRYKER_SCHEMA);

    let (log, issues) = (folder.json("log"), folder.json("issues"));
    assert_eq!(
        issues[0],
        json!({"description": "Add a test.", "check_name": "claimcheck/untested", "severity": "major",
               "fingerprint": issues[0]["fingerprint"], "location": {"path": "my app/code_.py", "lines": {"begin": 2, "end": 2}}})
    );
    let results = &log["runs"][0]["results"];
    assert_eq!(each(results, "/ruleId"), ["untested", "gap"]);
    assert_eq!(
        each(&log["runs"][0]["tool"]["driver"]["rules"], "/id"),
        ["gap", "untested"]
    );
    assert_eq!(
        each(
            results,
            "/locations/0/physicalLocation/artifactLocation/uri"
        ),
        ["my%20app/code_.py"; 2]
    );
    assert_eq!(results[1]["properties"]["suggestion"]["code"], SUGGESTED);
    for (text, code) in [
        (&results[1]["message"]["text"], "assert {{0: clamp(0)}}"),
        (&issues[1]["description"], "assert {0: clamp(0)}"),
        (
            &folder.json("stryker")["files"]["code_.py"]["mutants"][0]["description"],
            "assert {0: clamp(0)}",
        ),
    ] {
        assert_mentions(text, "what the code does today");
        assert_mentions(text, code);
    }
}

#[test]
fn fingerprints_differ_and_stay_when_lines_move() {
    let fingerprints = |above: usize| {
        let folder = Folder::new();
        folder.write("code_.py", "\n".repeat(above) + CODE);
        folder.write("test_code.py", "\n".repeat(above) + TESTS);
        let part = json!({"level": "warning", "kind": "part", "message": format!("{above}"), "file": "code_.py", "line": 4});
        let hollow = |row| {
            finding(
                "warning",
                "hollow",
                &format!("test_clamp[{row}]"),
                "Hollow.",
            )
        };
        let mut result = pr(vec![], vec![hollow(1), hollow(2), part]);
        result["gaps"] = json!([mutant(0, "survived"), mutant(1, "survived")]);
        for list in ["findings", "gaps"] {
            for item in result[list].as_array_mut().unwrap() {
                item["line"] = (item["line"].as_u64().unwrap() + above as u64).into();
            }
        }
        let (results, issues) = folder.alerts(&result);
        let found = each(&results, "/partialFingerprints/primaryLocationLineHash");
        assert_eq!(found, each(&issues, "/fingerprint"));
        found
    };
    let before = fingerprints(0);
    assert_eq!(before, fingerprints(7));
    assert_eq!(std::collections::HashSet::<_>::from_iter(before).len(), 5);
}

#[test]
fn untrusted_text_makes_no_link_in_sarif() {
    let folder = Folder::new();
    let (results, _) = folder.alerts(&hostile());
    folder.assert_valid("log", SARIF_SCHEMA);
    let text = results[0]["message"]["text"].as_str().unwrap();
    assert_mentions(text, r"\[a\](https://a.test)");
    assert!(!text.contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn a_check_that_judged_nothing_is_no_clean_scan() {
    let folder = Folder::new();
    for (status, is_clean) in [("killed", true), ("untried", false)] {
        assert_eq!(
            folder.alerts(&mutation([mutant(0, status)])),
            (json!([]), json!([]))
        );
        let invocation = &folder.json("log")["runs"][0]["invocations"][0];
        assert_eq!(invocation["executionSuccessful"], is_clean);
    }
}

#[test]
fn strykers_format_is_refused_for_source_that_has_changed() {
    let folder = Folder::new();
    folder.write("code_.py", format!("import newer\n{CODE}"));
    let shown = folder.report(&mutation([with_a_suggestion()]), &["--stryker=stryker"]);
    assert_eq!(shown.code, 3);
    assert_mentions(shown.stderr, "code_.py cannot be read here or has changed");
}
