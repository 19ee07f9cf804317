//! The HTTP server, on a free port of loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

pub struct HttpServer {
    pub process: Child,
    pub address: String,
}

impl HttpServer {
    pub fn of(command: &mut Command) -> Self {
        let mut process = command.args(["--bind", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stderr.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let address =
            greeting.split("http://").nth(1).and_then(|rest| rest.split('/').next()).expect(&greeting).to_owned();
        Self { process, address }
    }

    /// Sends a request to `/mcp`, and returns the connection that the response will come on.
    pub fn post(&self, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let usual =
            "Connection: close\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
        write!(stream, "POST /mcp HTTP/1.1\r\n{headers}\r\n{usual}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream
    }

    pub fn exchange(&self, headers: &str, body: &str) -> String {
        let mut response = String::new();
        self.post(headers, body).read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        super::signal(self.process.id() as i32, nix::sys::signal::SIGTERM);
        let _ = self.process.wait();
    }
}
