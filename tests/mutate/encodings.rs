//! Files that declare an encoding other than UTF-8.

use crate::support::project::*;
use crate::support::*;

#[test]
fn they_are_decoded_as_python_does_and_offsets_count_bytes() {
    let samples: [(&str, &[u8], &str); 3] = [
        ("latin-1", b"\xe9\xe9", "éé"),
        ("cp1251", b"\xff", "я"),
        // The first is a character that Python and the web decode differently.
        ("shift_jis", b"\x81\x60\x82\xa0", "\u{301C}あ"),
    ];
    for (name, bytes, text) in samples {
        let test = format!("from lib import label\ndef test():\n    assert label(9) == '{text}'\n");
        let project = Project::new(&[("tests/test_lib.py", &test)]);
        let head = format!("# coding: {name}\ndef label(n):\n    return '");
        let source = [head.as_bytes(), bytes, b"' if n >= 5 else None\n"].concat();
        write(&project.top, "lib.py", &source);
        let report = project
            .check(&mut project.command(&["mutate", "--json"]))
            .json();
        let mutants = report["mutants"].as_array().unwrap();
        let boundary = mutants
            .iter()
            .find(|it| it["from"] == ">=" && it["to"] == ">")
            .unwrap();
        assert_eq!(boundary["status"], "survived", "{name}");
        let offset = |key: &str| boundary[key].as_u64().unwrap() as usize;
        assert_eq!(&source[offset("start")..offset("end")], b">=", "{name}");
    }
}
