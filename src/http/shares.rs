//! Shares a fixed number of places among identities.
//!
//! An identity gets another place only while it holds fewer than are free. So one can take half of them, a second half
//! of the rest, and so on: a few greedy callers always leave room for the next. Those that wait are served in rotation.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use super::access::Identity;

#[derive(Clone)]
pub struct Shares(Arc<Mutex<State>>);

struct State {
    free: usize,
    /// False if only one identity exists, which may then have every place.
    is_shared: bool,
    held: HashMap<Identity, usize>,
    queues: VecDeque<Queue>,
}

/// The calls of one identity that wait for a place.
struct Queue {
    identity: Identity,
    waiters: VecDeque<oneshot::Sender<Place>>,
}

/// Given back when dropped.
pub struct Place {
    shares: Shares,
    identity: Identity,
}

impl Shares {
    pub fn new(places: usize, is_shared: bool) -> Self {
        Self(Arc::new(Mutex::new(State {
            free: places,
            is_shared,
            held: HashMap::new(),
            queues: VecDeque::new(),
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holds_any(&self, identity: &Identity) -> bool {
        self.lock().held.contains_key(identity)
    }

    pub fn taken(&self) -> usize {
        self.lock().held.values().sum()
    }

    pub fn waiting(&self) -> usize {
        self.lock()
            .queues
            .iter()
            .flat_map(|queue| &queue.waiters)
            .filter(|waiter| !waiter.is_closed())
            .count()
    }

    pub fn try_take(&self, identity: &Identity) -> Option<Place> {
        let mut state = self.lock();
        state
            .has_room_for(identity)
            .then(|| self.grant(&mut state, identity))
    }

    /// Joins the identity's queue at once. Dropping the receiver leaves it.
    pub fn take(&self, identity: &Identity) -> oneshot::Receiver<Place> {
        let (waiter, place) = oneshot::channel();
        let mut state = self.lock();
        match state.queues.iter_mut().find(|it| it.identity == *identity) {
            Some(queue) => queue.waiters.push_back(waiter),
            None => state.queues.push_back(Queue {
                identity: identity.clone(),
                waiters: [waiter].into(),
            }),
        }
        self.serve_queues(state);
        place
    }

    fn grant(&self, state: &mut State, identity: &Identity) -> Place {
        state.free -= 1;
        *state.held.entry(identity.clone()).or_default() += 1;
        Place {
            shares: self.clone(),
            identity: identity.clone(),
        }
    }

    /// Hands free places to the queues in rotation: one that is served goes to the back.
    fn serve_queues(&self, mut state: MutexGuard<'_, State>) {
        for queue in &mut state.queues {
            queue.waiters.retain(|waiter| !waiter.is_closed());
        }
        state.queues.retain(|queue| !queue.waiters.is_empty());
        let mut served = Vec::new();
        while let Some(mut queue) = state.take_next_queue() {
            if let Some(waiter) = queue.waiters.pop_front() {
                served.push((waiter, self.grant(&mut state, &queue.identity)));
            }
            if !queue.waiters.is_empty() {
                state.queues.push_back(queue);
            }
        }
        // A place that cannot be delivered is dropped, which takes the lock.
        drop(state);
        for (waiter, place) in served {
            let _ = waiter.send(place);
        }
    }
}

impl State {
    fn has_room_for(&self, identity: &Identity) -> bool {
        match self.held.get(identity) {
            Some(&held) if self.is_shared => self.free > held,
            _ => self.free > 0,
        }
    }

    /// Removes the first queue whose identity may have a place.
    fn take_next_queue(&mut self) -> Option<Queue> {
        let index = self
            .queues
            .iter()
            .position(|queue| self.has_room_for(&queue.identity))?;
        self.queues.remove(index)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.shares.lock();
        state.free += 1;
        if let Some(held) = state.held.remove(&self.identity).filter(|&held| held > 1) {
            state.held.insert(self.identity.clone(), held - 1);
        }
        self.shares.serve_queues(state);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tenant(number: usize) -> Identity {
        Identity::Tenant(number.to_string().into())
    }

    #[test]
    fn a_newcomer_waits_for_one_call_of_each_other_identity_at_most() {
        let shares = Shares::new(1, true);
        let mut running = shares.try_take(&tenant(0));
        let mut waiters: Vec<_> = [0, 0, 0, 1, 1, 1, 2]
            .map(|number| shares.take(&tenant(number)))
            .into();
        let order = [(); 7].map(|()| {
            running = None;
            running = waiters.iter_mut().find_map(|waiter| waiter.try_recv().ok());
            running.as_ref().unwrap().identity.clone()
        });
        assert_eq!(order, [0, 1, 2, 0, 1, 0, 1].map(tenant));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn none_holds_over_half_and_no_place_is_lost(
            places in 2..9_usize,
            steps in prop::collection::vec((0..4_usize, prop::option::weighted(0.4, any::<prop::sample::Index>())), 0..80),
        ) {
            let (shares, mut calls) = (Shares::new(places, true), Vec::new());
            for (number, ending) in steps {
                match ending.filter(|_| !calls.is_empty()) {
                    Some(which) => drop(calls.remove(which.index(calls.len()))),
                    None => calls.push(shares.take(&tenant(number))),
                }
                prop_assert_eq!(shares.taken() + shares.waiting(), calls.len());
                let state = shares.lock();
                prop_assert!(state.held.values().all(|&held| held <= places.div_ceil(2)));
                prop_assert!(state.queues.iter().all(|queue| !state.has_room_for(&queue.identity)));
            }
            drop(calls);
            prop_assert_eq!(shares.lock().free, places);
        }
    }
}
