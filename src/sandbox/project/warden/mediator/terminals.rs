//! Opens the other end of a terminal that the session made, so that `/dev/pts` can stay closed to it.

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::call::{Call, field};
use super::listener::{Answer, OnExec, Reply};

/// `ioctl(master, TIOCGPTPEER, flags)`
pub fn open_peer(call: &Call<'_>) -> Answer {
    let describe_master = || call.read_proc_entry(format_args!("fdinfo/{}", call.int(0)));
    let master = describe_master()?;
    let index = field(&master, "tty-index").and_then(|index| index.parse::<u32>().ok());
    let path = format!("/dev/pts/{}", index.ok_or(Errno::ENOTTY)?);
    let peer = open(&*path, OFlag::O_RDWR | OFlag::O_NOCTTY, Mode::empty())?;
    // Had the session closed its master meanwhile, the number could have passed to someone else's terminal.
    if describe_master()? != master {
        return Err(Errno::EIO);
    }
    let on_exec = OnExec::from_flags(call.int(2), libc::O_CLOEXEC);
    Ok(Reply::Descriptor(peer, on_exec))
}
