//! How a claim ages: pure functions of the claim and the time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::claim::{Claim, time};

/// In days, for stable, slow and volatile claims.
pub const HALF_LIVES: [i64; 3] = [365, 30, 7];
const FLOOR: f64 = 0.05;
const MILLISECONDS_A_DAY: f64 = 86_400_000.0;

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    /// In days.
    pub half_life: i64,
    /// In milliseconds since 1970.
    pub fresh_at: i64,
}

impl Clock {
    /// An unknown volatility counts as slow, and a claim with no readable date as very old.
    pub fn of(claim: &Claim) -> Self {
        let [stable, slow, volatile] = HALF_LIVES;
        let half_life = match claim.volatility.as_str() {
            "stable" => stable,
            "volatile" => volatile,
            _ => slow,
        };
        let fresh_at = claim.last_confirmed.as_deref().and_then(time).or_else(|| time(&claim.created_at));
        Self { half_life, fresh_at: fresh_at.unwrap_or_default().as_millisecond() }
    }

    /// Negative for a date in the future.
    pub fn half_lives(self, now: Timestamp) -> f64 {
        (now.as_millisecond() - self.fresh_at) as f64 / (self.half_life as f64 * MILLISECONDS_A_DAY)
    }

    fn freshness(self, now: Timestamp) -> f64 {
        0.5_f64.powf(self.half_lives(now).max(0.0))
    }

    pub fn staleness(self, now: Timestamp) -> f64 {
        1.0 - self.freshness(now)
    }
}

/// A claim as it stands now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Aged {
    #[serde(flatten)]
    pub claim: Claim,
    /// The confidence now.
    pub decayed: f64,
    /// 0 when fresh, 0.5 after one half-life, and towards 1 from there.
    pub staleness: f64,
}

impl Aged {
    /// Leaves out the experiment, which is long and of no use to a reader.
    pub fn new(claim: Claim, now: Timestamp) -> Self {
        let (clock, confidence) = (Clock::of(&claim), claim.confidence.as_f64().unwrap_or(0.0).clamp(0.0, 1.0));
        Self {
            decayed: (confidence * clock.freshness(now)).max(FLOOR).min(confidence),
            staleness: clock.staleness(now),
            claim: Claim { experiment: None, ..claim },
        }
    }
}
