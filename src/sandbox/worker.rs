//! One confined interpreter for a project, under its warden. It is driven from a thread of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use serde::Serialize;
pub use tokio_util::sync::CancellationToken as Cancel;

use super::confine::Confinement;
use super::output::Output;
use super::project_protocol::Event;
use super::protocol::Total;
use super::scratch::Root;
use super::usage::{self, Totals};
use super::warden::{self, Charge, Notice, Order};
use super::{Interpreter, files, kernel_support, syscalls};
use crate::error::{Context, Error, Result};
use crate::policy::{Allowance, Policy};

const MOST_EVENT_BYTES: usize = 256 << 20;

/// What all the workers of one project have in common.
pub struct Jail {
    root: Root,
    charge: Charge,
    settings: serde_json::Value,
    output_characters: usize,
}

impl Jail {
    /// `passed` are the variables that the user lets through. Nothing in `private` becomes readable.
    pub fn new(
        policy: &Policy,
        interpreter: &Interpreter,
        passed: &[(String, OsString)],
        private: &Path,
    ) -> Result<Self> {
        const START: &str = "import sys; sys.path.insert(0, sys.argv[1]); from _claimcheck.project import main; main()";
        let abi = kernel_support()?.abi(policy);
        let root = Root::create()?;
        let mut read = files::readable(interpreter, &policy.paths);
        let programs = interpreter.executable.parent().unwrap_or(&interpreter.prefix);
        // A virtual or conda environment holds nothing but what was installed in it.
        let is_environment = ["pyvenv.cfg", "conda-meta"].iter().any(|mark| interpreter.prefix.join(mark).exists());
        let installed = ["bin", "lib", "libexec", "include", "share"].map(|name| interpreter.prefix.join(name));
        read.extend(
            installed
                .iter()
                .filter(|_| is_environment && !private.starts_with(&interpreter.prefix))
                .flat_map(|it| it.canonicalize()),
        );
        // Beside a link in `~/bin` are the user's own scripts.
        let is_personal =
            std::env::home_dir().is_some_and(|home| [home.join(".local"), home].contains(&interpreter.prefix));
        read.extend(programs.canonicalize().ok().filter(|_| programs.starts_with(&interpreter.prefix) && !is_personal));
        for hidden in [private, root.path()] {
            if let Some(open) = read.iter().find(|open| hidden.starts_with(open)) {
                let (hidden, open) = (hidden.display(), open.display());
                return Err(Error::Failed(format!(
                    "{hidden} is inside {open}, which every run can read. Move it elsewhere"
                )));
            }
        }
        read.insert(root.runner());

        let mut environment: BTreeMap<_, OsString> =
            policy.environment.iter().map(|(name, value)| (name.clone(), value.into())).collect();
        let mut path = programs.as_os_str().to_owned();
        path.push(":");
        path.push(environment.get("PATH").cloned().unwrap_or_default());
        environment.insert("PATH".into(), path);
        let user_base =
            interpreter.packages.iter().find_map(|folder| folder.ancestors().find(|it| it.ends_with(".local")));
        environment.extend(user_base.map(|base| ("PYTHONUSERBASE".into(), base.into())));
        environment.extend(passed.iter().cloned());
        let charge = Charge {
            program: interpreter.executable.clone(),
            arguments: vec!["-c".into(), START.into(), root.runner().into()],
            environment,
            working_folder: PathBuf::new(),
            folder: PathBuf::new(),
            read: read.into_iter().collect(),
            list: policy.paths.list.clone(),
            write: policy.paths.write.clone(),
            abi,
            allow_tcp: policy.allowed.contains(&Allowance::Network),
            confinement: Confinement::new(policy, abi)?,
            mediated: syscalls::for_listener(policy, abi)?,
            totals: Totals::of(&policy.limits),
        };
        let settings = serde_json::json!({"options": policy.pytest_options, "unloaded": policy.pytest_unloaded, "bystanders": policy.pytest_bystanders, "arguments": []});
        Ok(Self { root, charge, settings, output_characters: policy.limits.output_characters })
    }

    pub fn also_read(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.charge.read.extend(paths);
    }

    pub fn pass_to_pytest(&mut self, arguments: &[String]) {
        self.settings["arguments"] = arguments.into();
    }

    /// A folder for one worker to own.
    pub fn new_folder(&self) -> Result<PathBuf> {
        self.root.new_folder()
    }

    /// Starts an interpreter that owns `folder`, in which `copy` is the project and `working_folder` is where pytest runs.
    pub fn start(
        &self,
        folder: &Path,
        copy: &Path,
        working_folder: &Path,
        variables: Vec<(&str, OsString)>,
    ) -> Result<Worker> {
        const DOING: &str = "cannot start the project's sandbox";
        let (control, their_control) = UnixStream::pair().or_fail(DOING)?;
        let (channel, their_channel) = UnixStream::pair().or_fail(DOING)?;
        let (pipe, their_output) = std::io::pipe().or_fail(DOING)?;
        rustix::io::ioctl_fionbio(&pipe, true).or_fail(DOING)?;
        // A run that never reads must not be able to block us.
        channel.set_write_timeout(Some(Duration::from_secs(60))).or_fail(DOING)?;
        let warden = (Command::new("/proc/self/exe").arg0(warden::NAME).env_clear().current_dir("/"))
            .stdin(OwnedFd::from(their_control))
            .stdout(OwnedFd::from(their_channel))
            .stderr(their_output)
            .spawn()
            .or_fail(DOING)?;
        let (output, characters) = (Output::new(self.output_characters), self.output_characters);
        let (control, pipe) = (BufReader::new(control), Some(pipe));
        let mut worker = Worker {
            warden,
            control,
            channel,
            received: Vec::new(),
            searched: 0,
            pipe,
            output,
            characters,
            copy: format!("{}/", copy.display()),
        };
        let mut charge = Charge { folder: folder.into(), working_folder: working_folder.into(), ..self.charge.clone() };
        charge.environment.extend(variables.into_iter().map(|(name, value)| (name.to_owned(), value)));
        send(worker.control.get_ref(), &charge);
        let mut settings = self.settings.clone();
        settings["copy"] = copy.to_string_lossy().into();
        settings["cache"] = folder.join("cache").to_string_lossy().into();
        worker.send(&settings);
        Ok(worker)
    }
}

/// What came of waiting for the runner.
pub enum Wait {
    Event(Box<Event>),
    Deadline,
    /// Every process has ended, because of this total or for no known reason.
    Gone(Option<Total>),
}

/// Dropping it ends every process that it has started.
pub struct Worker {
    warden: Child,
    control: BufReader<UnixStream>,
    channel: UnixStream,
    received: Vec<u8>,
    searched: usize,
    pipe: Option<std::io::PipeReader>,
    output: Output,
    characters: usize,
    /// The copy's path, which is taken out of messages, since it means nothing to their reader.
    copy: String,
}

/// If the other end has gone, the next wait says so.
fn send(mut socket: &UnixStream, message: &impl Serialize) {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    let _ = socket.write_all(&line);
}

impl Worker {
    pub fn send(&mut self, message: &impl Serialize) {
        send(&self.channel, message);
    }

    pub fn wait(&mut self, deadline: Instant, cancel: &Cancel) -> Result<Wait> {
        loop {
            while let Some(at) = self.received[self.searched..].iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.received.drain(..=std::mem::take(&mut self.searched) + at).collect();
                if let Ok(event) = serde_json::from_str(&String::from_utf8_lossy(&line).replace(&self.copy, "")) {
                    return Ok(Wait::Event(event));
                }
            }
            self.searched = self.received.len();
            if cancel.is_cancelled() {
                return Err(Error::Failed("interrupted".into()));
            } else if self.received.len() > MOST_EVENT_BYTES {
                return Ok(Wait::Gone(Some(Total::Results)));
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return Ok(Wait::Deadline) };
            let sources = [self.channel.as_fd()].into_iter().chain(self.pipe.as_ref().map(AsFd::as_fd));
            let mut waiting: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
            let _ = poll(&mut waiting, left.as_millis().min(50) as u8 + 1);
            let ready: Vec<_> = waiting.iter().map(|source| source.any() == Some(true)).collect();
            if ready.get(1) == Some(&true) {
                self.pipe.take_if(|pipe| self.output.read_rest(&*pipe) == 0);
            }
            if ready[0] {
                let mut buffer = [0; 1 << 16];
                match self.channel.read(&mut buffer) {
                    Ok(0) | Err(_) => return self.why_gone(),
                    Ok(length) => self.received.extend_from_slice(&buffer[..length]),
                }
            }
        }
    }

    fn notice(&mut self) -> Option<Notice> {
        let mut line = String::new();
        self.control.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    fn why_gone(&mut self) -> Result<Wait> {
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Write);
        match self.notice() {
            Some(Notice::Failed(cause)) => Err(Error::Failed(cause)),
            Some(Notice::Over(total)) => Ok(Wait::Gone(Some(total))),
            _ => Ok(Wait::Gone(None)),
        }
    }

    /// Kills every process but the first and `spare`, and runs `work` while those are stopped, so
    /// that nothing can change the worker's folder under it. `false` means that the worker is gone.
    pub fn while_frozen<T>(&mut self, spare: Vec<i32>, work: impl FnOnce() -> T) -> (T, bool) {
        send(self.control.get_ref(), &Order::Freeze { spare });
        let is_alive = matches!(self.notice(), Some(Notice::Frozen));
        if !is_alive {
            self.end();
        }
        let result = work();
        send(self.control.get_ref(), &Order::Thaw);
        (result, is_alive)
    }

    /// What has been printed since this was last asked.
    pub fn take_output(&mut self) -> String {
        if let Some(pipe) = &self.pipe {
            self.output.read_rest(pipe);
        }
        std::mem::replace(&mut self.output, Output::new(self.characters)).into_text().replace(&self.copy, "")
    }

    /// How long a process has been kept waiting for a core.
    pub fn time_kept_waiting(pid: i32) -> Duration {
        usage::time_kept_waiting(pid)
    }

    fn end(&mut self) {
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Both);
        let _ = self.warden.wait();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
