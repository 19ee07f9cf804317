//! The HTTP server, on a free port of loopback, and a plain client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

pub struct HttpServer {
    pub process: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// The Node.js that `tests/setup` installed.
pub fn node(script: &str) -> Command {
    let mut command = Command::new(super::in_checkout("tests/clients/node_modules/.bin/node"));
    command.arg(super::in_checkout("tests/clients").join(script));
    command
}

pub fn tool_call(tool: &str, arguments: Value) -> String {
    message("tools/call", json!({"name": tool, "arguments": arguments}))
}

pub fn message(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

impl HttpServer {
    pub fn of(command: &mut Command) -> Self {
        let mut process = command
            .env("CLAIMCHECK_BIND", "127.0.0.1:0")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let greeting = lines.next().unwrap();
        let address = greeting
            .split("http://")
            .nth(1)
            .and_then(|rest| rest.split('/').next())
            .expect(&greeting)
            .to_owned();
        let log = Arc::new(Mutex::new(greeting + "\n"));
        let growing = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| growing.lock().unwrap().push_str(&(line + "\n")))
        });
        Self {
            process,
            address,
            log,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// The log so far, once it holds `part`.
    #[track_caller]
    pub fn log_with(&self, part: &str) -> String {
        super::eventually(&format!("the log says {part}"), || {
            self.log.lock().unwrap().contains(part)
        });
        self.log.lock().unwrap().clone()
    }

    /// Opens a connection and sends `bytes` as they are.
    pub fn send(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    /// A request's head. `headers` are whole lines, and may replace `Host`.
    pub fn head(&self, start: &str, headers: &str) -> String {
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {}\r\n", self.address)
        };
        let usual = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
        format!("{start} HTTP/1.1\r\n{host}{headers}{usual}\r\n\r\n")
    }

    /// Sends a request to `/mcp`, and returns the connection that the reply will come on.
    pub fn begin(&self, headers: &str, body: &str) -> TcpStream {
        self.send(
            self.head(
                "POST /mcp",
                &format!("{headers}Content-Length: {}\r\n", body.len()),
            ) + body,
        )
    }

    pub fn post(&self, headers: &str, body: &str) -> Reply {
        Reply::on(&self.begin(headers, body))
    }

    pub fn get(&self, path: &str, headers: &str) -> Reply {
        Reply::on(&self.send(self.head(&format!("GET {path}"), headers)))
    }

    pub fn terminate(&self) {
        super::signal(self.process.id() as i32, nix::sys::signal::SIGTERM);
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().unwrap()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        // The second signal ends the calls that remain.
        while self.process.try_wait().unwrap().is_none() {
            self.terminate();
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Reply {
    pub fn on(stream: &TcpStream) -> Self {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert!(
                reader.read_line(&mut head).unwrap() > 0,
                "the connection closed with no reply"
            );
        }
        let mut reply = Self {
            status: head[9..12].parse().unwrap(),
            head,
            body: String::new(),
        };
        let length = reply
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut reply.body).unwrap();
        reply
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields
            .find(|field| field.0.eq_ignore_ascii_case(name))
            .map(|field| field.1)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// What the tool returned.
    #[track_caller]
    pub fn answer(&self) -> Value {
        let answer = self.json()["result"]["structuredContent"].take();
        assert!(self.status == 200 && answer.is_object(), "{self:?}");
        answer
    }

    #[track_caller]
    pub fn assert(&self, status: u16, part: &str) {
        assert!(
            self.status == status && self.body.contains(part),
            "expected {status} and {part:?} in {self:?}"
        );
        assert_eq!(
            self.header("retry-after").is_some(),
            [429, 503].contains(&status),
            "{self:?}"
        );
    }
}
