//! One mediated call: its arguments, and the memory and descriptors of the thread that made it.

use std::cell::OnceCell;
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::stat::Mode;

use super::listener::{Answer, CallId, Listener, Notification, OnExec};
use super::memory::Memory;

pub struct Call<'a> {
    pub thread: i32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    id: CallId,
    listener: &'a Listener,
    memory: OnceCell<Memory>,
}

/// The error number of a failed operation of the standard library.
pub fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}

/// The value on the line `name:` of a file such as `/proc/PID/status`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = lines.find(|(key, _)| *key == name)?;
    Some(value.trim())
}

impl<'a> Call<'a> {
    pub fn new(listener: &'a Listener, notification: Notification) -> Self {
        Self {
            thread: notification.thread,
            number: notification.number,
            arguments: notification.arguments,
            id: notification.id,
            listener,
            memory: OnceCell::new(),
        }
    }

    /// An argument that C declares as `int`. Like the kernel, it ignores the upper half.
    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    pub fn finish(self, answer: Answer) {
        self.listener.answer(self.id, answer);
    }

    /// See [`Listener::restart_after_signal`].
    pub fn restart_after_signal(self) {
        self.listener.restart_after_signal(self.id);
    }

    /// Fails if the caller has gone. Its id may then have passed to another process, so whatever was
    /// opened or read under that id must not be used.
    pub fn check_waiting(&self) -> nix::Result<()> {
        self.listener.check_waiting(self.id)
    }

    pub fn add_descriptor(&self, file: &OwnedFd, on_exec: OnExec) -> nix::Result<i32> {
        self.listener.add_descriptor(self.id, file, on_exec)
    }

    /// The path of one of the caller's entries in `/proc`, such as `cwd` or `fd/3`.
    pub fn proc_entry(&self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    pub fn read_proc_entry(&self, name: impl std::fmt::Display) -> nix::Result<String> {
        // A process's name need not be UTF-8.
        let bytes = fs::read(self.proc_entry(name)).map_err(errno)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The permissions that a file gets when the caller creates it with `mode`.
    pub fn creation_mode(&self, mode: u32) -> nix::Result<Mode> {
        let status = self.read_proc_entry("status")?;
        let umask = field(&status, "Umask").and_then(|it| u32::from_str_radix(it, 8).ok());
        let umask = umask.ok_or(Errno::ESRCH)?;
        Ok(Mode::from_bits_truncate(mode & 0o777 & !umask))
    }

    /// `memory` must be that of this call's thread.
    pub fn share_memory(&self, memory: &Memory) {
        self.memory.get_or_init(|| memory.clone());
    }

    fn in_memory<T>(&self, operation: impl FnMut(&File) -> io::Result<T>) -> nix::Result<T> {
        let open = || {
            let path = self.proc_entry("mem");
            let file = File::options().read(true).write(true).open(path);
            let file = file.map_err(errno)?;
            self.check_waiting().map(|()| file)
        };
        let memory = self.memory.get_or_init(Memory::default);
        memory.access(open, operation)
    }

    /// A copy of the caller's memory, which its other threads cannot change.
    pub fn read(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.in_memory(|file| file.read_exact_at(&mut bytes, address))?;
        Ok(bytes)
    }

    pub fn read_int(&self, address: u64) -> nix::Result<i32> {
        let mut bytes = [0; 4];
        self.in_memory(|file| file.read_exact_at(&mut bytes, address))?;
        Ok(i32::from_ne_bytes(bytes))
    }

    /// Consecutive 64-bit numbers, such as the pointers and lengths in a C struct.
    pub fn read_words(&self, address: u64, count: usize) -> nix::Result<Vec<u64>> {
        let bytes = self.read(address, count * 8)?;
        let (words, _) = bytes.as_chunks();
        Ok(words.iter().copied().map(u64::from_ne_bytes).collect())
    }

    /// A C string that is no longer than a path may be.
    pub fn read_path(&self, address: u64) -> nix::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        // The string may end just before unmapped memory, so a short read is no error.
        let length = self.in_memory(|file| file.read_at(&mut bytes, address))?;
        let string = CStr::from_bytes_until_nul(&bytes[..length]).or(Err(Errno::ENAMETOOLONG))?;
        Ok(OsStr::from_bytes(string.to_bytes()).into())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> nix::Result<()> {
        self.in_memory(|file| file.write_all_at(bytes, address))
    }

    pub fn write_int(&self, address: u64, value: i32) -> nix::Result<()> {
        self.write(address, &value.to_ne_bytes())
    }

    /// How many bytes the caller has room for, by the `socklen_t` at `address`.
    pub fn read_room(&self, address: u64) -> nix::Result<usize> {
        usize::try_from(self.read_int(address)?).or(Err(Errno::EINVAL))
    }
}
