//! What a running process has used, as the watchdog reads it from outside.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::NixPath;
use nix::dir::Dir;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{Mode, fstatat};
use nix::unistd::{SysconfVar, sysconf};
use serde::{Deserialize, Serialize};

use crate::judge::facts::Total;
use crate::sandbox::policy::Limits;

/// The fields of `/proc/PID/stat` that we need.
#[derive(Debug, Clone, Copy)]
pub struct Stat {
    pub state: char,
    pub parent: i32,
    pub group: i32,
    pub cpu: Duration,
    pub resident_bytes: u64,
    pub threads: u64,
    /// As `waitpid` reports it, once the process has ended.
    pub exit_status: i32,
}

impl Stat {
    pub fn read(pid: i32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The second field is the process's name, which can hold anything.
        let fields: Vec<_> = text.rsplit_once(") ")?.1.split_ascii_whitespace().collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let ticks = number(14)? + number(15)?;
        Some(Self {
            state: fields.first()?.chars().next()?,
            cpu: Duration::from_millis(ticks * 1000 / system_value(SysconfVar::CLK_TCK)?),
            parent: number(4)? as i32,
            group: number(5)? as i32,
            resident_bytes: number(24)? * system_value(SysconfVar::PAGE_SIZE)?,
            threads: number(20)?,
            exit_status: number(52)? as i32,
        })
    }

    /// A process whose first thread has exited shows as a zombie while its other threads run on.
    pub fn has_ended(&self) -> bool {
        self.state == 'Z' && self.threads <= 1
    }
}

/// Every process on the machine.
pub fn process_ids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn system_value(name: SysconfVar) -> Option<u64> {
    sysconf(name).ok()??.try_into().ok()
}

/// The folder in `/proc` of each of a process's threads.
pub fn threads(pid: i32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// One of the sizes in `/proc/PID/status`, in bytes.
pub fn address_space(pid: i32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .ok()
    });
    kibibytes.unwrap_or(0) << 10
}

fn thread_states(pid: i32) -> impl Iterator<Item = char> {
    let ids = threads(pid).filter_map(|thread| thread.file_name()?.to_str()?.parse().ok());
    ids.filter_map(Stat::read).map(|thread| thread.state)
}

/// Whether a process can do nothing until it is continued.
pub fn is_stopped(pid: i32) -> bool {
    thread_states(pid).all(|state| "TtZX".contains(state))
}

pub fn has_stopped_thread(pid: i32) -> bool {
    thread_states(pid).any(|state| state == 'T')
}

/// Whether a process and all that it has started are waiting for something other than a core.
pub fn is_asleep(pid: i32) -> bool {
    let children = threads(pid).flat_map(|thread| fs::read_to_string(thread.join("children")));
    let children = Vec::from_iter(children).concat();
    thread_states(pid).all(|state| state != 'R')
        && children
            .split_whitespace()
            .flat_map(str::parse)
            .all(is_asleep)
}

/// A file that a process has mapped, under a name that is gone.
pub struct UnlinkedMapping {
    pub inode: u64,
    former_path: PathBuf,
}

impl UnlinkedMapping {
    fn is_memory_file(&self) -> bool {
        self.former_path.to_string_lossy().starts_with("/memfd:")
    }
}

pub fn unlinked_mappings(pid: i32) -> Vec<UnlinkedMapping> {
    let parse = |line: &str| {
        let line = line.strip_suffix(" (deleted)")?;
        Some(UnlinkedMapping {
            inode: line.split_ascii_whitespace().nth(4)?.parse().ok()?,
            former_path: line[line.find(" /")? + 1..].into(),
        })
    };
    // Threads share their mappings, but one that has exited shows none.
    let mut maps = threads(pid).flat_map(|thread| fs::read(thread.join("maps")));
    let maps = maps.find(|maps| !maps.is_empty()).unwrap_or_default();
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(parse)
        .collect()
}

/// The link in `/proc` for each of a process's descriptors.
pub fn descriptors(pid: i32) -> Vec<PathBuf> {
    let list = |thread: PathBuf| -> Vec<_> {
        let entries = fs::read_dir(thread.join("fd")).into_iter().flatten();
        entries.flatten().map(|entry| entry.path()).collect()
    };
    // Threads share their descriptors, but one that has exited shows none.
    let mut lists = threads(pid).map(list);
    lists.find(|links| !links.is_empty()).unwrap_or_default()
}

/// Finds our descendants. It remembers the machine's other processes, so as not to read about each every time.
#[derive(Default)]
pub struct Census {
    /// With the inode of each one's folder in /proc, which a later process of the same id does not share.
    strangers: HashMap<i32, u64>,
}

impl Census {
    /// Ended ones are included.
    pub fn descendants(&mut self) -> HashMap<i32, Stat> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let inodes: HashMap<i32, _> = entries
            .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
            .collect();
        self.strangers
            .retain(|pid, inode| inodes.get(pid) == Some(inode));
        let unknown = inodes
            .keys()
            .filter(|pid| !self.strangers.contains_key(pid));
        let mut others: HashMap<_, _> = unknown
            .filter_map(|&pid| Some((pid, Stat::read(pid)?)))
            .collect();
        let ours = take_family(&mut others, |parent| parent == std::process::id() as i32);
        // One whose parent has just ended is neither, and is read again next time.
        let theirs = take_family(&mut others, |parent| {
            parent == 0 || self.strangers.contains_key(&parent)
        });
        self.strangers
            .extend(theirs.keys().map(|pid| (*pid, inodes[pid])));
        ours
    }
}

fn take_family(
    processes: &mut HashMap<i32, Stat>,
    is_ancestor: impl Fn(i32) -> bool,
) -> HashMap<i32, Stat> {
    let mut family = HashMap::new();
    loop {
        let is_child = |_: &i32, stat: &mut Stat| {
            is_ancestor(stat.parent) || family.contains_key(&stat.parent)
        };
        let generation: Vec<_> = processes.extract_if(is_child).collect();
        if generation.is_empty() {
            return family;
        }
        family.extend(generation);
    }
}

/// The longest that any of the process's threads has been ready to run with no core free.
pub fn time_kept_waiting(pid: i32) -> Duration {
    let waited = |thread: PathBuf| {
        fs::read_to_string(thread.join("schedstat"))
            .ok()?
            .split(' ')
            .nth(1)?
            .parse()
            .ok()
    };
    Duration::from_nanos(threads(pid).filter_map(waited).max().unwrap_or(0))
}

/// The limits that the watchdog holds a whole run to.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Totals {
    threads: u64,
    processes: u64,
    memory: u64,
    file: u64,
    scratch: u64,
    scratch_entries: u64,
}

impl Totals {
    pub fn of(limits: &Limits) -> Self {
        let Limits {
            threads,
            processes,
            memory,
            file,
            scratch,
            scratch_entries,
            ..
        } = *limits;
        Self {
            threads,
            processes,
            memory,
            file,
            scratch,
            scratch_entries,
        }
    }

    /// The total that these processes have passed, if any.
    pub fn passed_by<'a>(
        self,
        processes: impl ExactSizeIterator<Item = &'a Stat> + Clone,
    ) -> Option<Total> {
        let sum = |part: fn(&Stat) -> u64| processes.clone().map(part).sum::<u64>();
        let passed = [
            (processes.len() as u64 > self.processes, Total::Processes),
            (sum(|stat| stat.threads) > self.threads, Total::Threads),
            (sum(|stat| stat.resident_bytes) > self.memory, Total::Memory),
        ];
        passed
            .into_iter()
            .find_map(|(is_over, total)| is_over.then_some(total))
    }
}

/// Whether `folder`, with the files that `pids` have unlinked and still hold, is over the limits.
pub fn scratch_is_over(folder: &Path, pids: &[i32], limits: Totals) -> bool {
    let mut count = ScratchCount {
        bytes: 0,
        entries: 0,
        limits,
    };
    let (mut sizes, mut mapped) = (HashMap::<u64, u64>::new(), Vec::new());
    for &pid in pids {
        let open = descriptors(pid).into_iter().flat_map(fs::metadata);
        for file in open.filter(fs::Metadata::is_file) {
            // A file that has lost one name may have another, under which it is counted below.
            let bytes = if file.nlink() == 0 {
                file.blocks() * 512
            } else {
                0
            };
            let known = sizes.entry(file.ino()).or_insert(0);
            *known = bytes.max(*known);
        }
        let mappings = unlinked_mappings(pid).into_iter();
        let own = mappings.filter(|it| it.former_path.starts_with(folder) || it.is_memory_file());
        mapped.extend(own.map(|it| it.inode));
    }
    // A file that only a mapping holds has no visible size, so it counts as the largest allowed.
    for inode in mapped {
        sizes.entry(inode).or_insert(limits.file);
    }
    count.bytes = sizes.values().sum();
    !count.fits(AT_FDCWD, folder, 0)
}

struct ScratchCount {
    bytes: u64,
    entries: u64,
    limits: Totals,
}

impl ScratchCount {
    /// The run is changing the tree meanwhile, so each step is relative to an open folder and follows no link.
    fn fits(&mut self, parent: BorrowedFd<'_>, name: &(impl NixPath + ?Sized), depth: u32) -> bool {
        const DEEPEST: u32 = 200;
        let Ok(about) = fstatat(parent, name, AtFlags::AT_SYMLINK_NOFOLLOW) else {
            return true;
        };
        self.bytes += about.st_blocks as u64 * 512;
        self.entries += 1;
        if self.bytes > self.limits.scratch
            || self.entries > self.limits.scratch_entries
            || depth > DEEPEST
        {
            return false;
        }
        if about.st_mode & libc::S_IFMT != libc::S_IFDIR {
            return true;
        }
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let Ok(mut folder) = Dir::openat(parent, name, flags, Mode::empty()) else {
            // A folder that can be filled but not listed could hide any amount.
            return about.st_mode & 0o700 != 0o300;
        };
        let names: Vec<_> = folder
            .iter()
            .map_while(Result::ok)
            .map(|entry| entry.file_name().to_owned())
            .filter(|name| ![c".", c".."].contains(&name.as_c_str()))
            .take(self.limits.scratch_entries as usize)
            .collect();
        names
            .iter()
            .all(|name| self.fits(folder.as_fd(), name.as_c_str(), depth + 1))
    }
}
