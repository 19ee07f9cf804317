//! A mark by which a session's processes can be found after their warden has been killed.
//!
//! They then pass to some other parent, and nothing else says where they came from. The mark is a
//! random value of `RLIMIT_LOCKS`. Linux has ignored that limit since version 2.4, but every new
//! process inherits it and `/proc` shows it. The policy keeps a session from changing it.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::sandbox::kernel::usage::{self, Stat};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mark(u64);

impl Mark {
    pub fn random() -> Self {
        // Far above any limit that a person would set, and below "unlimited".
        Self(RandomState::new().hash_one(()) >> 2 | 1 << 62)
    }

    /// Marks this process and all that it starts. It has no effect where the user has lowered the
    /// hard limit, which is no reason not to run.
    pub fn apply(self) {
        let _ = setrlimit(Resource::RLIMIT_LOCKS, self.0, self.0);
    }

    /// Returns once no process with this mark is running.
    pub fn kill_bearers(self) {
        // A listing takes time, and a process born during one can be missed. So two must find none.
        let mut quiet_listings = 0;
        while quiet_listings < 2 {
            quiet_listings += 1;
            for pid in usage::process_ids().filter(|pid| self.is_on(*pid)) {
                let Some(stat) = Stat::read(pid) else {
                    continue;
                };
                if stat.has_ended() {
                    // It may have passed to us.
                    let _ = waitpid(Pid::from_raw(pid), Some(WaitPidFlag::WNOHANG));
                    continue;
                }
                // Its whole group, so that a process which keeps forking and exiting cannot stay ahead.
                let _ = killpg(Pid::from_raw(stat.group), Signal::SIGKILL);
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                quiet_listings = 0;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn is_on(self, pid: i32) -> bool {
        let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap_or_default();
        let mut locks = limits
            .lines()
            .filter_map(|it| it.strip_prefix("Max file locks"));
        let soft_limit = locks.next().and_then(|it| it.split_whitespace().next());
        soft_limit.is_some_and(|limit| limit.parse() == Ok(self.0))
    }
}
