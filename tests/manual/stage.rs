//! Runs a scene in one shell, as a user with a new home folder and the binary on `PATH`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::page::{Scene, Step};
use crate::support::{in_checkout, python, run};

/// What the manual calls the home folder.
const HOME: &str = "/home/ada";

/// Returns what each command printed, on either stream.
pub fn perform(scene: &Scene) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    for name in ["bin", "tmp", "claimcheck"] {
        std::fs::create_dir(home.join(name)).unwrap();
    }
    let binary = env!("CARGO_BIN_EXE_claimcheck");
    symlink(binary, home.join("bin/claimcheck")).unwrap();
    symlink(in_checkout("examples"), home.join("claimcheck/examples")).unwrap();

    let path = format!(
        "{}:{}:{}",
        home.join("bin").display(),
        python().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let finished = run(Command::new("bash")
        .args(["-c", &script(scene)])
        .current_dir(home.join("claimcheck"))
        .stdin(Stdio::null())
        .env_clear()
        .envs(std::env::var_os("LD_LIBRARY_PATH").map(|it| ("LD_LIBRARY_PATH", it)))
        .env("PATH", path)
        .env("HOME", &home)
        .env("TMPDIR", home.join("tmp"))
        .env("LANG", "C.UTF-8")
        .env("SCENES", in_checkout("tests/manual/scenes")));
    assert_eq!(finished.code, 0, "{scene:#?}\n{}", finished.stderr);
    let outputs = finished.stdout.split_terminator('\0');
    let outputs: Vec<_> = outputs.map(|it| as_in_the_manual(it, &home)).collect();
    assert_eq!(outputs.len(), scene.commands().count(), "{scene:#?}");
    outputs
}

/// A NUL ends each command's output. A command may fail, but a scene's script may not.
fn script(scene: &Scene) -> String {
    let steps = scene.steps.iter().map(|step| match step {
        Step::Script(name) => format!("set -e; . \"$SCENES/{name}.sh\" >&2; set +e\n"),
        Step::Command(command) => format!("{{ {}\n}} 2>&1; printf '\\0'\n", command.line),
    });
    format!(". \"$SCENES/../props.sh\"\n{}", String::from_iter(steps))
}

fn as_in_the_manual(output: &str, home: &Path) -> String {
    let output = output.replace(home.to_str().unwrap(), HOME);
    let lines = output.lines().map(|line| line.trim_end().to_owned() + "\n");
    lines.collect()
}
