//! Holds a whole session to the policy's limits, and to those that claimcheck itself was started under.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{inherited, processes};
use crate::judge::facts::Total;
use crate::sandbox::kernel::usage::{self, Census, Stat, Totals};

const INTERVAL: Duration = Duration::from_millis(50);

/// Why a session must end.
pub enum End {
    Over(Total),
    /// The interpreter has gone, or a process is about to be killed through no fault of its own.
    Gone,
}

pub struct Watchdog<'a> {
    python: i32,
    folder: &'a Path,
    totals: Totals,
    census: Census,
    next_look: Instant,
    next_count: Instant,
}

impl<'a> Watchdog<'a> {
    pub fn new(python: i32, folder: &'a Path, totals: Totals) -> Self {
        Self {
            python,
            folder,
            totals,
            census: Census::default(),
            next_look: Instant::now() + INTERVAL,
            next_count: Instant::now() + INTERVAL * 10,
        }
    }

    pub fn time_until_due(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    pub fn look(&mut self) -> Option<End> {
        processes::reap();
        let processes = self.census.descendants();
        let end = if let Some(total) = self.totals.passed_by(processes.values()) {
            Some(End::Over(total))
        } else if !inherited::has_room_for_processes() {
            Some(End::Over(Total::Processes))
        } else if self.scratch_is_over(&processes) {
            Some(End::Over(Total::Scratch))
        } else {
            let is_gone = !processes.contains_key(&self.python);
            (is_gone || processes.values().any(inherited::is_near_cpu_limit)).then_some(End::Gone)
        };
        self.next_look = Instant::now() + INTERVAL;
        end
    }

    fn scratch_is_over(&mut self, processes: &HashMap<i32, Stat>) -> bool {
        let started = Instant::now();
        if started < self.next_count {
            return false;
        }
        // The warden's handles show the true size of shared memory that the session has only mapped.
        // They come and go during the count, so they are read both before and after.
        let warden = vec![std::process::id() as i32];
        let pids = [warden.clone(), processes.keys().copied().collect(), warden].concat();
        let is_over = usage::scratch_is_over(self.folder, &pids, self.totals);
        // A large copy takes long to count, so it is counted less often.
        self.next_count = Instant::now() + started.elapsed() * 50;
        is_over
    }
}
