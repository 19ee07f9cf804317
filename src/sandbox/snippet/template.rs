//! A warm, confined interpreter that forks one-use children on order.

use std::collections::BTreeSet;
use std::io::{IoSlice, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, killpg};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;

use crate::common::error::{Context, Result};
use crate::common::text::brief;
use crate::sandbox::Interpreter;
use crate::sandbox::kernel::confine::Confinement;
use crate::sandbox::kernel::files::{self, Grant};
use crate::sandbox::kernel::syscalls;
use crate::sandbox::kernel_support;
use crate::sandbox::policy::Policy;
use crate::sandbox::scratch::{Purpose, Root};

/// What a template imports before it forks. Each level includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Preloaded {
    Nothing,
    Common,
    Testing,
    Pytest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flavour {
    pub preloaded: Preloaded,
    /// Children share their template's.
    pub hash_seed: u32,
}

/// What all of a pool's templates have in common.
pub struct Setup {
    pub policy: Arc<Policy>,
    pub interpreter: Interpreter,
    pub root: Root,
    abi: u8,
    readable: BTreeSet<PathBuf>,
    /// A child's own Landlock layer is these and its scratch folder.
    child_grants: Vec<Grant>,
}

impl Setup {
    pub async fn new(policy: Arc<Policy>, python: &Path) -> Result<Self> {
        let abi = kernel_support()?.abi(&policy);
        // The runner's files are written while the interpreter starts up to answer.
        let write_runner = async { Root::create(Purpose::Snippets) };
        let (interpreter, root) =
            tokio::join!(biased; Interpreter::probe(python, None), write_runner);
        let (interpreter, root) = (interpreter?, root?);
        // The children of a template that was killed then fall to us, and can be waited for.
        nix::sys::prctl::set_child_subreaper(true).or_fail("cannot become a subreaper")?;
        let readable = files::readable(&interpreter, &policy.paths);
        let mut cover = files::coarse_cover(&readable, root.path())?;
        cover.insert(root.runner());
        let child_grants = Grant::each(&cover, files::READ)
            .chain(Grant::each(&policy.paths.write, files::OWN))
            .collect();
        Ok(Self {
            policy,
            interpreter,
            root,
            abi,
            readable,
            child_grants,
        })
    }

    pub fn child_ruleset(&self, scratch: &Path) -> Result<OwnedFd> {
        let scratch = Grant::open(scratch, files::OWN).or_fail("cannot open a scratch folder")?;
        files::ruleset(self.abi, self.child_grants.iter().chain([&scratch]), false)
    }

    fn template_ruleset(&self) -> Result<OwnedFd> {
        let own = [self.root.path().to_owned()];
        let writable = Grant::each(self.policy.paths.write.iter().chain(&own), files::OWN);
        let grants: Vec<_> = Grant::each(&self.readable, files::READ)
            .chain(writable)
            .collect();
        files::ruleset(self.abi, &grants, false)
    }

    fn settings(&self, preloaded: Preloaded) -> Result<String> {
        let lists = [
            (Preloaded::Common, &self.policy.preload.common),
            (Preloaded::Testing, &self.policy.preload.testing),
        ];
        let preload: Vec<_> = lists
            .into_iter()
            .filter(|(level, _)| *level <= preloaded)
            .flat_map(|(_, list)| list)
            .collect();
        let path = self
            .interpreter
            .library
            .iter()
            .chain(&self.interpreter.packages);
        let settings = serde_json::json!({
            "path": path.map(|folder| folder.to_string_lossy()).collect::<Vec<_>>(),
            "prefix": self.interpreter.prefix.to_string_lossy(),
            "preload": preload,
            "pytest": preloaded == Preloaded::Pytest,
            "filter": hex::encode(syscalls::for_child(&self.policy, self.abi)?),
            // The watchdog acts first. This holds if the supervisor is stopped.
            "cpu_seconds": self.policy.limits.cpu.as_secs() + 3,
        });
        Ok(settings.to_string())
    }
}

/// Dropping it ends the template and all its children.
pub struct Template {
    pub setup: Arc<Setup>,
    pub pid: Pid,
    /// Orders go out on it. It is also the template's stderr, which is read if the template dies.
    socket: UnixStream,
}

impl Template {
    /// Returns at once. Orders wait in the socket until the interpreter has started.
    pub fn spawn(setup: Arc<Setup>, flavour: Flavour) -> Result<Self> {
        const START: &str = "import sys; sys.path.append(sys.argv.pop()); from _claimcheck.snippet.template import main; main()";
        let doing = format!(
            "cannot start {} in the sandbox",
            setup.interpreter.executable.display()
        );
        let (socket, theirs) = UnixStream::pair().or_fail(&doing)?;
        let mut command = Command::new(&setup.interpreter.executable);
        command
            .args([
                "-S",
                "-s",
                "-X",
                "utf8",
                "-c",
                START,
                &setup.settings(flavour.preloaded)?,
            ])
            .arg(setup.root.runner())
            .current_dir(setup.root.runner())
            .env_clear()
            .envs(&setup.policy.environment)
            .env("PYTHONHASHSEED", flavour.hash_seed.to_string())
            .stderr(OwnedFd::from(theirs.try_clone().or_fail(&doing)?))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null());
        Confinement::new(&setup.policy, setup.abi)?
            .attach_to(&mut command, setup.template_ruleset()?);
        let pid = Pid::from_raw(command.spawn().or_fail(&doing)?.id() as i32);
        Ok(Self { setup, pid, socket })
    }

    /// Orders a child that takes these descriptors: its channel, its output and its Landlock ruleset.
    pub fn order_fork(&self, scratch: &Path, rehearse: bool, descriptors: [OwnedFd; 3]) {
        let name = scratch.file_name().unwrap_or_default().to_string_lossy();
        self.order(
            format!("0 ../{name} {}", u8::from(rehearse)),
            &[ControlMessage::ScmRights(
                &descriptors.each_ref().map(AsRawFd::as_raw_fd),
            )],
        );
    }

    /// Until this order, an ended child keeps its process id and its exit status.
    pub fn order_reap(&self, child: i32) {
        self.order(format!("{child} - 0"), &[]);
    }

    /// An order that fails closes its descriptors, which the child's owner sees as an early end.
    fn order(&self, words: String, rights: &[ControlMessage<'_>]) {
        let order = format!("{words:32}");
        let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
        if sendmsg::<()>(
            self.socket.as_raw_fd(),
            &[IoSlice::new(order.as_bytes())],
            rights,
            flags,
            None,
        )
        .is_err()
        {
            self.kill();
        }
    }

    pub fn is_alive(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(self.pid), flags) == Ok(WaitStatus::StillAlive)
    }

    /// The end of what the template has written to stderr.
    pub fn last_words(&self) -> String {
        let mut said = Vec::new();
        // An error here is only the end of what there is to read.
        let _ = self
            .socket
            .set_nonblocking(true)
            .and_then(|()| (&self.socket).take(1 << 16).read_to_end(&mut said));
        brief(
            String::from_utf8_lossy(&said)
                .lines()
                .last()
                .unwrap_or("it was killed"),
            300,
        )
    }

    /// The group's id stays ours until `drop` has waited for the template.
    pub fn kill(&self) {
        let _ = killpg(self.pid, Signal::SIGKILL);
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        self.kill();
        let group = Pid::from_raw(-self.pid.as_raw());
        while matches!(waitpid(group, None), Ok(_) | Err(nix::Error::EINTR)) {}
    }
}
