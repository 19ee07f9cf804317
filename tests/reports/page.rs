//! The HTML page, in headless Chromium.

use super::support::assert_mentions;
use super::*;

/// The page runs no script but its own, so a page around it looks into it.
const OBSERVER: &str = include_str!("observer.html");

fn in_browser(folder: &Folder, result: &Value) -> Value {
    folder.report(result, &["--html", "page.html"]);
    let is_installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let mut browser = Command::new(
        ["chromium", "chromium-browser", "google-chrome"]
            .into_iter()
            .find(is_installed)
            .expect("run the tests with tests/run, which installs Chromium"),
    );
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";
    browser
        .args(flags.split_whitespace())
        .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!(
        "--user-data-dir={}/browser",
        folder.0.path().display()
    ));
    let Finished { stdout, stderr, .. } = run(browser.arg(format!(
        "file://{}",
        folder.write("observer.html", OBSERVER)
    )));
    let bytes: Vec<u8> = stdout
        .split("SEEN")
        .nth(1)
        .expect(&stderr)
        .split(',')
        .map(|it| it.parse().expect(&stdout))
        .collect();
    let seen: Value = serde_json::from_slice(&bytes).unwrap();
    for (key, harmless) in [
        ("active", json!(0)),
        ("own_scripts", json!(1)),
        ("dead_links", json!(0)),
        ("runs_other_scripts", json!(false)),
        ("overflows", json!(false)),
    ] {
        assert_eq!(seen[key], harmless, "{key}");
    }
    seen
}

#[test]
fn guards_and_gaps_stand_at_their_lines() {
    let mut result = pr(vec![test("test_clamp", "KILLED")], vec![]);
    result["gaps"] = json!([mutant(0, "survived")]);
    let seen = in_browser(&Folder::new(), &result);
    assert_eq!(
        seen["rows"],
        json!([
            "added gap|    if n < 0:",
            "No test notices this fault in clamp id0",
            "added|        return 0",
            "guards the change Why.",
        ])
    );
    assert_eq!(
        seen["backgrounds"],
        json!(["rgb(255, 255, 255)", "rgb(17, 21, 26)"])
    );
}

#[test]
fn untrusted_text_stays_text() {
    let folder = Folder::new();
    folder.write(
        "code_.py",
        format!("a = 1\nb = '<img src=source>'\n# {HOSTILE}"),
    );
    let seen = in_browser(&folder, &hostile());
    for part in [
        "<script>alert(1)</script><img src=x> ]]> &amp;",
        "b = '<img src=source>'",
        "\\u{202e}",
    ] {
        assert_mentions(seen["text"].as_str().unwrap(), part);
    }
}

#[test]
fn only_python_files_beneath_the_top_are_shown() {
    let (folder, outside) = (Folder::new(), Folder::new());
    let secret = outside.write("secret.py", "hunter2\n");
    folder.write(".env", "hunter2\n");
    let link = |target: &str, name| {
        std::os::unix::fs::symlink(target, folder.0.path().join(name)).unwrap()
    };
    link(&secret, "link.py");
    link(".env", "inner.py");
    link(outside.0.path().to_str().unwrap(), "linked");
    nix::unistd::mkfifo(
        &folder.0.path().join("pipe.py"),
        nix::sys::stat::Mode::S_IRWXU,
    )
    .unwrap();
    let climbing = format!(
        "../{}/secret.py",
        outside.0.path().file_name().unwrap().display()
    );
    let files = [
        &*secret,
        &climbing,
        ".env",
        "link.py",
        "inner.py",
        "linked/secret.py",
        "pipe.py",
        "absent.py",
    ];
    let mut result = pr(vec![], vec![]);
    result["changed"] = files
        .iter()
        .map(|file| json!({"file": file, "lines": [[1, 1]]}))
        .collect();
    assert_eq!(folder.report(&result, &["--html", "page.html"]).code, 0);
    let page = folder.read("page.html");
    assert_eq!(
        (
            page.contains("hunter2"),
            page.matches("The source is not shown").count()
        ),
        (false, files.len())
    );
}

#[test]
fn a_file_that_has_changed_is_not_marked_in_the_wrong_place() {
    let folder = Folder::new();
    folder.write("code_.py", format!("import newer\n{CODE}"));
    let seen = in_browser(&folder, &mutation([mutant(0, "survived")]));
    let text = seen["text"].as_str().unwrap();
    assert!(
        text.contains("has changed since the run")
            && text.contains("+ if n <= 0:")
            && !text.contains("newer"),
        "{text}"
    );
}

/// A real change: one line is rewritten, one is removed just above another rewrite, and two files are not code.
#[test]
fn the_page_of_a_change_is_its_diff() {
    let folder = Folder::new();
    let code = |body: &str| format!("def clamp(n):\n{body}\n\ndef twice(n):\n");
    folder.write(
        "code_.py",
        code("    return n\n") + "    print(n)\n    return n + n\n",
    );
    folder.write("test_code.py", "from code_ import clamp\n");
    folder.write("pyproject.toml", "[project]\nname = 'shop'\n");
    folder.write("notes.txt", "old\n");
    folder.write("gone.txt", "gone\n");
    folder.commit();
    folder.write(
        "code_.py",
        code("    return abs(n)\n") + "    return n * 2\n",
    );
    folder.write("notes.txt", "new\n");
    folder.git("rm gone.txt");
    let mut result =
        run(&mut folder.command(&["pr", "--base=main", "--budget=0", "--json"])).json();
    let part = |part, line, status| json!({"part": part, "file": "code_.py", "line": line, "end_line": line, "status": status});
    result["parts"] = json!([
        part(1, 2, "guarded"),
        part(2, 6, "unguarded"),
        part(3, 6, "unrun")
    ]);
    result["parts"][0]["test"] = "test_code.py::test_clamp".into();
    result["parts"][1]["removes"] = true.into();
    result["findings"] = json!([]);

    let seen = in_browser(&folder, &result);
    let rows = json!([
        "removed|    return n",
        "added guarded|    return abs(n)|guarded by test_clamp",
        "removed unguarded|    print(n)|unguarded",
        "removed unguarded|    return n + n",
        "added unrun|    return n * 2|never run",
        "removed|gone",
        "removed|old",
        "added|new",
    ]);
    assert_eq!(seen["rows"], rows);
    assert_eq!(seen["row_colours"], 5);
    let commit = &folder.git("rev-parse HEAD")[..10];
    assert_mentions(
        &seen["text"],
        &format!("shop at {commit} with uncommitted changes"),
    );
    // Away from the checkout, the result alone gives the same diff.
    assert_eq!(in_browser(&Folder::new(), &result)["rows"], rows);
}

#[test]
fn a_reader_can_go_from_finding_to_finding_in_a_long_file() {
    let folder = Folder::new();
    let filler = "        n += 1\n".repeat(20);
    let long = format!("        n = [{}]\n", "n, ".repeat(40));
    let method = |name| format!("    def {name}(n):\n{filler}{long}        if n < 0: pass\n");
    let methods = ["a", "b", "c"].map(method).concat();
    folder.write("code_.py", format!("class Cart:\n{methods}"));
    let at = |line: usize, status| {
        let mut mutant = mutant(line, status);
        mutant["line"] = line.into();
        mutant["before"] = "        if n < 0: pass".into();
        mutant
    };
    let mut mutants = [at(24, "survived"), at(47, "uncovered"), at(70, "survived")];
    mutants[0]["suggestion"] = with_a_suggestion()["suggestion"].clone();
    let seen = in_browser(&folder, &mutation(mutants));

    for shown in [
        "class Cart:",
        "def b(n):",
        "in Cart.c",
        "what the code does today",
    ] {
        assert_mentions(&seen["text"], shown);
    }
    assert_eq!(
        seen["visited"],
        json!(["1 of 3", "2 of 3", "3 of 3", "1 of 3", "3 of 3"])
    );
    assert_eq!(
        seen["filtered"],
        json!([["1", "2", "24", "25", "47", "48", "70"], ["24", "70"]])
    );
    assert_eq!(seen["copied"], json!([SUGGESTED]));
    assert_eq!(seen["row_colours"], 2);
    assert_eq!(seen["wrapped_lines_keep_indent"], json!([true, true, true]));
}

#[test]
fn a_score_that_is_high_enough_is_not_green_above_warnings() {
    let folder = Folder::new();
    for (status, tone) in [("killed", "good"), ("survived", "doubtful")] {
        let result = mutation([mutant(0, "killed"), mutant(1, status)]);
        let shown = folder.report(&result, &["--min-score=50", "--html=page.html"]);
        assert_eq!(shown.code, 0);
        assert_mentions(
            folder.read("page.html"),
            &format!("<header class=\"{tone}\">"),
        );
    }
}
