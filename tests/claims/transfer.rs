//! Export and import.

use serde_json::json;

use crate::support::assert_mentions;
use crate::{Memory, column, fact, with};

#[test]
fn export_then_import_loses_nothing() {
    let export = Memory::from_sample("format1.db").claims(&["export"]).stdout;
    for part in [
        "\"legacy\":true",
        "\"history\"",
        "\"experiment\"",
        "\"stateReason\"",
    ] {
        assert_mentions(&export, part);
    }
    let (copy, lines) = (Memory::new(), export.lines().count());
    let as_people_save_it = format!(
        "\u{FEFF}\r\n{}",
        export.trim_end().replace('\n', " \r\n\r\n")
    );
    assert_eq!(
        copy.import(as_people_save_it).json(),
        json!({"imported": lines, "unchanged": 0})
    );
    assert_eq!(copy.claims(&["export"]).stdout, export);
    assert_eq!(
        copy.import(&export).json(),
        json!({"imported": 0, "unchanged": lines})
    );
    assert_eq!(copy.claims(&["export"]).stdout, export);
}

#[test]
fn the_newer_version_wins_and_both_histories_are_kept() {
    let (here, there) = (Memory::new(), Memory::new());
    let id = here
        .claims(&["add", "a", "fact", "slow", "0.1", "b"])
        .json()["id"]
        .clone();
    let id = id.as_str().unwrap();
    there.import(here.claims(&["export"]).stdout);
    here.claims(&["confirm", id, "0.2"]);
    there.claims(&["confirm", id, "0.3"]);
    let (older, newer) = (
        here.claims(&["export"]).stdout,
        there.claims(&["export"]).stdout,
    );
    for (memory, export) in [(&here, newer), (&there, older)] {
        memory.import(export);
        assert_eq!(
            column(&memory.claims(&["history", id]).json(), "confidence"),
            [0.1, 0.2, 0.3]
        );
    }
    here.import(
        here.claims(&["export"])
            .stdout
            .replace("\"confidence\":0.3", "\"confidence\":0.4"),
    );
    assert_eq!(here.all("confidence"), [0.4], "an edited export is taken");
}

#[test]
fn one_bad_line_stops_it_all_and_is_named() {
    let memory = Memory::new();
    let line = |more| with(fact("a", "b"), more).to_string();
    memory.import(line(json!({"evidence": ["x".repeat(150_000)]})));
    let made_up =
        json!({"verdict": "KILLED", "at": "2027-01-01T00:00:00.000Z", "digest": "sha256:0"});
    for (bad, cause) in [
        ("{\"claim\":".into(), "not valid JSON"),
        ("[]".into(), "an object"),
        (line(json!({"entity": 1})), "entity"),
        (line(json!({"state": "gone"})), "state"),
        (line(json!({"createdAt": "May"})), "createdAt"),
        (line(json!({"evidenceJson": "{}"})), "evidenceJson"),
        (
            line(json!({"evidence": ["y".repeat(150_000)]})),
            "evidence has",
        ),
        (
            line(json!({"confidence": null, "legacy": true})),
            "confidence",
        ),
        (
            line(json!({"verification": made_up, "legacy": true})),
            "only a run",
        ),
    ] {
        let refused = memory.import(format!("{}\n\n{bad}\n", fact("new", "claim")));
        assert_eq!(refused.code, 2);
        assert_mentions(&refused.stderr, "line 3: ");
        assert_mentions(&refused.stderr, cause);
    }
    assert_eq!(memory.all("entity"), ["a"]);
}

#[test]
fn a_verification_does_not_move_to_another_claim() {
    let export = Memory::from_sample("format1.db").claims(&["export"]).stdout;
    assert_mentions(
        Memory::new()
            .import(export.replace("negative input is fixed", "all is well"))
            .stderr,
        "only a run",
    );
}

#[test]
fn a_line_without_a_date_adds_to_the_evidence() {
    let memory = Memory::new();
    let lines = [
        json!({"evidence": ["b"], "evidenceJson": r#"["a"]"#}),
        json!({"evidenceJson": r#"["c"]"#}),
    ];
    memory.import(
        lines
            .map(|more| with(fact("a", "b"), more).to_string())
            .join("\n"),
    );
    assert_eq!(memory.all("evidenceJson"), [r#"["a","b","c"]"#]);
}

#[test]
fn an_old_line_is_as_old_as_it_says_in_utc() {
    let memory = Memory::new();
    for updated_at in ["2020-01-01 05:30:00+05:30", "2021-01-01T00:00:00Z"] {
        memory.import(with(fact("a", "b"), json!({"updatedAt": updated_at})).to_string());
        assert_eq!(memory.all("createdAt"), ["2020-01-01T00:00:00.000Z"]);
    }
    memory
        .sql()
        .execute_batch("UPDATE claims SET updated_at = '2022-01-01T00:00:00Z'")
        .unwrap();
    let (export, copy) = (memory.claims(&["export"]).stdout, Memory::new());
    copy.import(&export);
    assert_eq!(
        copy.claims(&["export"]).stdout,
        export,
        "another program's spelling is kept"
    );
}
