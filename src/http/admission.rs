//! The limits on each identity: its rate, its requests in progress, its turns at running code and its unread replies.

use std::num::NonZeroU32;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::access::Identity;
use super::refusal::Refusal;
use super::settings::Limits;
use super::shares::{Place, Shares};
use crate::guard::Guard;

const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(5).unwrap();
/// Parsing takes the one thread that every caller needs, so each this many bytes count as another request.
const BYTES_A_REQUEST: usize = 16 << 10;
/// A reply stays in memory until its client reads it, and a tenant can make one as large as its claims file.
const MOST_LARGE_REPLIES: usize = 8;

pub struct Admission {
    pub limits: Limits,
    pub requests: Shares,
    pub turns: Shares,
    large_replies: Shares,
    rates: DefaultKeyedRateLimiter<Identity>,
    burst: NonZeroU32,
}

impl Admission {
    pub fn new(limits: Limits, has_tenants: bool) -> Self {
        let burst = limits.rate.saturating_mul(BURST_SECONDS);
        Self {
            limits,
            requests: Shares::new(limits.max_requests.get() as usize, has_tenants),
            turns: Shares::new(Guard::concurrency(), has_tenants),
            large_replies: Shares::new(MOST_LARGE_REPLIES, has_tenants),
            rates: RateLimiter::keyed(Quota::per_second(limits.rate).allow_burst(burst)),
            burst,
        }
    }

    pub fn enter(&self, identity: &Identity) -> Result<Place, Refusal> {
        let refuse = || {
            overload(
                &self.requests,
                identity,
                "too many requests are in progress",
            )
        };
        self.requests.try_take(identity).ok_or_else(refuse)
    }

    pub fn charge(&self, identity: &Identity, bytes: usize) -> Result<(), Refusal> {
        let extra = u32::try_from(bytes / BYTES_A_REQUEST).unwrap_or(u32::MAX);
        match self.rates.check_key_n(
            identity,
            NonZeroU32::MIN.saturating_add(extra).min(self.burst),
        ) {
            Ok(Ok(())) => Ok(()),
            _ => Err(Refusal::too_many(format!(
                "over the limit of {} requests a second",
                self.limits.rate
            ))),
        }
    }

    pub async fn turn(&self, identity: &Identity) -> Result<Place, Refusal> {
        match tokio::time::timeout(self.limits.queue_time, self.turns.take(identity)).await {
            Ok(Ok(place)) => Ok(place),
            _ => Err(overload(
                &self.turns,
                identity,
                "the call waited too long for its turn, and did not run",
            )),
        }
    }

    pub fn send_large_reply(&self, identity: &Identity) -> Result<Place, Refusal> {
        let refuse = || {
            overload(
                &self.large_replies,
                identity,
                "too many large replies are still being read",
            )
        };
        self.large_replies.try_take(identity).ok_or_else(refuse)
    }

    /// Forgets identities that have gone quiet.
    pub fn tidy(&self) {
        self.rates.retain_recent();
        self.rates.shrink_to_fit();
    }
}

/// A caller that holds no place is kept out by others alone.
fn overload(shares: &Shares, identity: &Identity, reason: &str) -> Refusal {
    if shares.holds_any(identity) {
        Refusal::too_many(reason)
    } else {
        Refusal::unavailable(reason)
    }
}
