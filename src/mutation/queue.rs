//! The mutants that wait for a session.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::plan::Start;
use super::site::MutantId;
use crate::suite::record::TestId;

/// Mutants of one function. They go together, so that a test which has killed one is tried first on the next.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub work: Work,
    pub start: Start,
    pub mutants: VecDeque<MutantId>,
    /// The tests that have killed others of that function, the latest last.
    pub killers: Vec<TestId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Shortcuts,
    WholeSuite,
}

/// Which tasks a session takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Duty {
    Anything,
    Only(Work),
}

impl Duty {
    pub fn includes(self, task: &Task) -> bool {
        self == Self::Anything || self == Self::Only(task.work)
    }
}

pub struct Queue {
    state: Mutex<State>,
    has_changed: Condvar,
}

struct State {
    waiting: VecDeque<Task>,
    /// A task that is under way may still hand some of its mutants back.
    under_way: usize,
    /// The sessions that wait for a task, and could take over half of another's.
    idle: usize,
    is_closed: bool,
}

impl State {
    /// Whether more tasks may yet be handed back.
    fn is_busy(&self) -> bool {
        !self.is_closed && (self.under_way > 0 || !self.waiting.is_empty())
    }
}

/// The task counts as under way until this is dropped.
pub struct Turn<'a>(&'a Queue);

impl Queue {
    pub fn new(tasks: impl IntoIterator<Item = Task>) -> Self {
        let waiting = tasks.into_iter().collect();
        Self {
            state: Mutex::new(State {
                waiting,
                under_way: 0,
                idle: 0,
                is_closed: false,
            }),
            has_changed: Condvar::new(),
        }
    }

    /// A task with the `preferred` start if there is one. `None` once none can come for this duty.
    pub fn take(&self, duty: Duty, preferred: Start) -> Option<(Task, Turn<'_>)> {
        let is_fit = |task: &Task| duty.includes(task);
        let must_wait = |state: &mut State| !state.waiting.iter().any(is_fit) && state.is_busy();
        let can_take_over = usize::from(duty != Duty::Only(Work::WholeSuite));
        let mut state = self.state();
        state.idle += can_take_over;
        let waited = self.has_changed.wait_while(state, must_wait);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= can_take_over;
        let is_best = |task: &Task| is_fit(task) && task.start == preferred;
        let best = state.waiting.iter().position(is_best);
        let position = best.or_else(|| state.waiting.iter().position(is_fit))?;
        let task = state.waiting.remove(position)?;
        state.under_way += 1;
        Some((task, Turn(self)))
    }

    pub fn hand_back(&self, task: Task) {
        if !task.mutants.is_empty() {
            self.state().waiting.push_front(task);
            self.has_changed.notify_all();
        }
    }

    /// Hands back the later half of `task`, if a session has nothing to do.
    pub fn share(&self, task: &mut Task) {
        if self.state().idle > 0 {
            self.hand_back_from(task.mutants.len().div_ceil(2), task);
        }
    }

    pub fn hand_back_all(&self, task: &mut Task) {
        self.hand_back_from(0, task);
    }

    fn hand_back_from(&self, position: usize, task: &mut Task) {
        self.hand_back(Task {
            mutants: task.mutants.split_off(position),
            killers: task.killers.clone(),
            ..*task
        });
    }

    /// Lets the idle sessions go, since the tasks that are left may never be taken.
    pub fn close(&self) {
        self.state().is_closed = true;
        self.has_changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state().under_way -= 1;
        self.0.has_changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(start: Start, mutant: usize) -> Task {
        Task {
            work: Work::Shortcuts,
            start,
            mutants: [MutantId(mutant)].into(),
            killers: Vec::new(),
        }
    }

    #[test]
    fn a_session_keeps_to_its_start_while_it_can() {
        let queue = Queue::new([
            task(Start::Swap, 0),
            task(Start::Import, 1),
            task(Start::Swap, 2),
        ]);
        let order =
            std::iter::from_fn(|| Some(queue.take(Duty::Anything, Start::Import)?.0.mutants[0].0));
        assert_eq!(Vec::from_iter(order), [1, 0, 2]);
    }

    #[test]
    fn a_spare_session_takes_only_the_suite_and_does_not_wait_for_a_closed_queue() {
        let of_the_suite = Task {
            work: Work::WholeSuite,
            ..task(Start::Import, 1)
        };
        let queue = Queue::new([task(Start::Swap, 0), of_the_suite.clone()]);
        let next = || Some(queue.take(Duty::Only(Work::WholeSuite), Start::Swap)?.0);
        assert_eq!(next(), Some(of_the_suite));
        queue.close();
        assert_eq!(next(), None);
    }

    #[test]
    fn an_idle_session_waits_for_what_a_busy_one_may_hand_back() {
        let queue = Queue::new([task(Start::Swap, 0)]);
        let busy = queue.take(Duty::Anything, Start::Swap);
        std::thread::scope(|scope| {
            let idle = scope.spawn(|| {
                queue
                    .take(Duty::Anything, Start::Swap)
                    .map(|(task, _)| task)
            });
            queue.hand_back(task(Start::Import, 1));
            drop(busy);
            assert_eq!(idle.join().unwrap(), Some(task(Start::Import, 1)));
        });
        assert!(queue.take(Duty::Anything, Start::Swap).is_none());
    }

    #[test]
    fn a_long_task_is_halved_only_for_a_session_that_is_idle() {
        let queue = Queue::new([Task {
            mutants: (0..3).map(MutantId).collect(),
            ..task(Start::Swap, 0)
        }]);
        let (mut long, _turn) = queue.take(Duty::Anything, Start::Swap).unwrap();
        queue.share(&mut long);
        assert_eq!(long.mutants.len(), 3);
        std::thread::scope(|scope| {
            let idle = scope.spawn(|| queue.take(Duty::Anything, Start::Swap).unwrap().0);
            while long.mutants.len() == 3 {
                queue.share(&mut long);
            }
            assert_eq!(idle.join().unwrap(), task(Start::Swap, 2));
        });
    }
}
