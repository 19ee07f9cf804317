//! What the end-to-end tests share: the real binary, and a small MCP client for it.
#![allow(dead_code)]

pub mod dice;
pub mod escapes;
pub mod http;
pub mod project;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const FIXED: &str = "def clamp(n):\n    if n < 0:\n        return 0\n    return n\n";
pub const BROKEN: &str = "def clamp(n):\n    return n\n";
pub const GUARD: &str = "assert clamp(-5) == 0";

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The interpreter that `tests/setup` made, which has pytest and the MCP SDK.
pub fn python() -> PathBuf {
    let python = in_checkout("target/venv/bin/python");
    assert!(
        python.exists(),
        "run the tests with tests/run, which sets up what they need"
    );
    python
}

/// The binary, with that interpreter unless `CLAIMCHECK_TEST_PYTHON` names another.
pub fn claimcheck(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_claimcheck"));
    let python = std::env::var_os("CLAIMCHECK_TEST_PYTHON").map_or_else(python, PathBuf::from);
    command
        .args(arguments)
        .env("CLAIMCHECK_PYTHON", python)
        // No folder can be made there, so the cache is off unless the test gives it one of its own.
        .env("XDG_CACHE_HOME", "/dev/null")
        .env_remove("CLAIMCHECK_POLICY");
    command
}

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }
}

pub fn run(command: &mut Command) -> Finished {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: status.code().expect("it was killed"),
        stdout: text(stdout),
        stderr: text(stderr),
    }
}

/// Writes a file beneath `folder`, and returns its path.
pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path.into_os_string().into_string().unwrap()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in: {text}");
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub state: char,
    pub cpu_ticks: u64,
}

impl Process {
    pub fn find(pid: i32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            pid,
            parent: fields[1].parse().ok()?,
            state: fields[0].chars().next()?,
            cpu_ticks: fields[11].parse().ok()?,
        })
    }

    pub fn is_running(pid: i32) -> bool {
        Self::find(pid).is_some_and(|process| process.state != 'Z')
    }
}

/// Every process beneath `pid`, zombies included.
pub fn descendants(pid: u32) -> Vec<Process> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut others: Vec<_> = pids.filter_map(Process::find).collect();
    let mut found: Vec<Process> = Vec::new();
    while let Some(at) = others
        .iter()
        .position(|it| it.parent == pid as i32 || found.iter().any(|known| known.pid == it.parent))
    {
        found.push(others.swap_remove(at));
    }
    found
}

pub fn signal(pid: i32, signal: nix::sys::signal::Signal) {
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), signal);
}

/// A server on stdio, past its handshake.
pub struct Client {
    pub process: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    pub fn start() -> Self {
        Self::of(&mut claimcheck(&["stdio"]))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, output) = (
            process.stdin.take(),
            BufReader::new(process.stdout.take().unwrap()),
        );
        let mut client = Self {
            process,
            input,
            output,
            last_id: 0,
        };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(
            client.request("initialize", hello)["result"]["serverInfo"]["name"],
            "claimcheck"
        );
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.input
            .as_mut()
            .unwrap()
            .write_all(&[line.as_ref(), b"\n"].concat())
            .unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Returns the request's id, without waiting for the reply.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_line(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
                .to_string(),
        );
        self.last_id
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        assert!(
            self.output.read_line(&mut line).unwrap() > 0,
            "the server closed its output"
        );
        serde_json::from_str(&line).unwrap()
    }

    pub fn reply_to(&mut self, id: u64) -> Value {
        std::iter::repeat_with(|| self.receive())
            .find(|reply| reply["id"] == id && reply["method"].is_null())
            .unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply_to(id)
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The JSON in the first text block, or the message of a result with `isError`.
    pub fn finish_call(&mut self, id: u64) -> Result<Value, String> {
        let reply = self.reply_to(id);
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("no result: {reply}"));
        if reply["result"]["isError"] == true {
            Err(text.to_owned())
        } else {
            Ok(serde_json::from_str(text).unwrap())
        }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let id = self.begin_call(tool, arguments);
        self.finish_call(id)
    }

    /// The verdict on `test`, for the clamp example.
    pub fn verify(&mut self, test: &str) -> Value {
        self.call("verify_guard", sources(FIXED, BROKEN, test))
            .unwrap()
    }

    pub fn close(&mut self) -> std::process::ExitStatus {
        self.input = None;
        self.process.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn sources(fixed: &str, broken: &str, test: &str) -> Value {
    json!({"fixed_code": fixed, "broken_code": broken, "test_code": test})
}
