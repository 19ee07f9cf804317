//! The HTML page, in headless Chromium.

use super::support::assert_mentions;
use super::*;

/// The page may run no script, so a page around it looks into it, once in each colour scheme.
const OBSERVER: &str = r#"<!doctype html><meta charset="utf-8">
<iframe src="page.html" style="color-scheme: light" width="380"></iframe>
<iframe src="page.html" style="color-scheme: dark"></iframe>
<script>onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const script = page.createElement("script");
  script.textContent = "window.hasRun = true";
  page.head.append(script);
  script.remove();
  const seen = {
    text: page.body.innerText,
    backgrounds: [0, 1].map(at => getComputedStyle(frames[at].document.body).backgroundColor),
    changed: all(".line.changed code").map(line => line.textContent),
    remarks: all(".line + .remark").map(it => [it.previousElementSibling.lastChild.textContent, it.querySelector("p")?.innerText]),
    active: all("script, img, [src], [style], [href]:not([href^='#'])").length,
    dead_links: all("a").filter(link => !page.getElementById(link.hash.slice(1))).length,
    runs_scripts: !!frames[0].hasRun,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  };
  document.body.textContent = "SEEN" + [...new TextEncoder().encode(JSON.stringify(seen))].join() + "SEEN";
}</script>"#;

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
        ("dead_links", json!(0)),
        ("runs_scripts", json!(false)),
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
        seen["changed"],
        json!(["    if n < 0:", "        return 0"])
    );
    assert_eq!(
        seen["remarks"],
        json!([
            ["    if n < 0:", "Try 0."],
            ["def test_clamp():", "guards the change Why."]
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
