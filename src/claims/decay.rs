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
        let fresh_at = claim
            .last_confirmed
            .as_deref()
            .and_then(time)
            .or_else(|| time(&claim.created_at));
        Self {
            half_life,
            fresh_at: fresh_at.unwrap_or_default().as_millisecond(),
        }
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
    pub fn new(claim: Claim, now: Timestamp) -> Self {
        Self {
            decayed: Self::confidence(&claim, now),
            staleness: Clock::of(&claim).staleness(now),
            claim,
        }
    }

    pub fn confidence(claim: &Claim, now: Timestamp) -> f64 {
        let stated = claim.confidence.as_f64().unwrap_or(0.0).clamp(0.0, 1.0);
        (stated * Clock::of(claim).freshness(now))
            .max(FLOOR)
            .min(stated)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::claim::stamp;
    use super::*;

    const DAY: i64 = 86_400_000;

    fn aged(volatility: &str, confidence: f64, age: i64) -> Aged {
        let at = |time| Timestamp::from_millisecond(20_000 * DAY + time).unwrap();
        let (volatility, confidence, last_confirmed) =
            (volatility.into(), confidence.into(), Some(stamp(at(0))));
        Aged::new(
            Claim {
                volatility,
                confidence,
                last_confirmed,
                ..Claim::default()
            },
            at(age),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn confidence_only_falls_and_staleness_only_rises(
            volatility in "stable|slow|volatile|weekly",
            confidence in 0.0..=1.0,
            age in -99 * DAY..9999 * DAY,
            more in 0..999 * DAY,
        ) {
            let (before, after) = (aged(&volatility, confidence, age), aged(&volatility, confidence, age + more));
            prop_assert!(FLOOR.min(confidence) <= after.decayed && after.decayed <= before.decayed);
            prop_assert!(before.decayed <= confidence);
            prop_assert!(0.0 <= before.staleness && before.staleness <= after.staleness && after.staleness <= 1.0);
            prop_assert_eq!(before.staleness, aged(&volatility, 1.0, age).staleness);
        }

        #[test]
        fn each_half_life_halves_it(confidence in 0.4..=1.0, times in 0..4_i64) {
            for (volatility, days) in [("stable", 365), ("slow", 30), ("volatile", 7), ("weekly", 30)] {
                let (claim, left) = (aged(volatility, confidence, times * days * DAY), 1.0 / f64::from(1 << times));
                prop_assert_eq!((claim.decayed, claim.staleness), (confidence * left, 1.0 - left));
            }
        }
    }
}
