//! The mutants that wait for a session.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::runs::Start;
use super::site::MutantId;
use crate::suite::record::TestId;

/// Mutants of one function. They go together, so that a test which has killed one is tried first on the next.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub start: Start,
    pub mutants: VecDeque<MutantId>,
    /// The tests that have killed others of that function, the latest last.
    pub killers: Vec<TestId>,
}

pub struct Queue {
    state: Mutex<State>,
    has_changed: Condvar,
}

struct State {
    waiting: VecDeque<Task>,
    /// A task that is under way may still hand some of its mutants back.
    under_way: usize,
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
            }),
            has_changed: Condvar::new(),
        }
    }

    /// A task with the `preferred` start if there is one, since a session must collect the tests again
    /// to change over. `None` once all are done.
    pub fn take(&self, preferred: Start) -> Option<(Task, Turn<'_>)> {
        let must_wait = |state: &mut State| state.waiting.is_empty() && state.under_way > 0;
        let waited = self.has_changed.wait_while(self.state(), must_wait);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let position = state
            .waiting
            .iter()
            .position(|task| task.start == preferred);
        let task = state.waiting.remove(position.unwrap_or(0))?;
        state.under_way += 1;
        Some((task, Turn(self)))
    }

    pub fn hand_back(&self, task: Task) {
        if !task.mutants.is_empty() {
            self.state().waiting.push_front(task);
            self.has_changed.notify_one();
        }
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
        let order = std::iter::from_fn(|| Some(queue.take(Start::Import)?.0.mutants[0].0));
        assert_eq!(Vec::from_iter(order), [1, 0, 2]);
    }

    #[test]
    fn an_idle_session_waits_for_what_a_busy_one_may_hand_back() {
        let queue = Queue::new([task(Start::Swap, 0)]);
        let busy = queue.take(Start::Swap);
        std::thread::scope(|scope| {
            let idle = scope.spawn(|| queue.take(Start::Swap).map(|(task, _)| task));
            queue.hand_back(task(Start::Import, 1));
            drop(busy);
            assert_eq!(idle.join().unwrap(), Some(task(Start::Import, 1)));
        });
        assert!(queue.take(Start::Swap).is_none());
    }
}
