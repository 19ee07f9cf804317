//! How a sample may differ from the real output.
//!
//! A line of only `…` stands for any lines, and `…` within a line for any part of it. Ids of commits and
//! times may differ. Paths may not: the stage has already called its home folder `/home/ada`.

use regex_lite::Regex;

const WHAT_VARIES: [&str; 2] = [
    // A commit. The ids of mutants and claims are longer, and must match.
    r"\b[0-9a-f]{10}\b",
    // The time of a line of `--verbose`.
    r"\[ *\d+\.\d{3}s\]",
];

pub fn shows(sample: &str, real: &str) -> bool {
    let varying = Regex::new(&WHAT_VARIES.join("|")).unwrap();
    let (sample, real) = (
        varying.replace_all(sample, "<varies>"),
        varying.replace_all(real, "<varies>"),
    );
    let lines = sample.lines().map(|line| match line {
        "…" => "(?:.*\n)*".into(),
        _ => regex_lite::escape(line).replace('…', ".*") + "\n",
    });
    let pattern = format!("^{}$", lines.collect::<String>());
    Regex::new(&pattern).unwrap().is_match(&real)
}

#[test]
fn only_elisions_commits_and_times_may_differ() {
    let real = "[  0.719s] one (a08733eb6c)\ntwo\nmutant cea477e0fadb\n";
    for sample in [
        "[ 12.001s] one (0123456789)\ntwo\nmutant cea477e0fadb\n",
        "…\ntwo\n…\n",
        "… one …\n…\nmutant cea477e0fadb\n",
    ] {
        assert!(shows(sample, real), "{sample}");
    }
    for sample in [
        "",
        "two\n",
        "…\ntwo\n",
        "two\n…\n",
        "…\nt.o\n…\n",
        "… one …\nmutant cea477e0fadb\n",
        "…\nmutant 000000000000\n",
    ] {
        assert!(!shows(sample, real), "{sample}");
    }
}
