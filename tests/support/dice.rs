//! Chance that can be repeated.

use std::time::Duration;

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ (mixed >> 31)) as usize % bound
    }

    pub fn part_of(&mut self, time: Duration) -> Duration {
        time * self.below(1000) as u32 / 1000
    }
}

/// `CLAIMCHECK_TEST_SEEDS=10` gives ten times as many.
pub fn seeds(usually: u64) -> std::ops::Range<u64> {
    let times = std::env::var("CLAIMCHECK_TEST_SEEDS").map_or(1, |it| it.parse().unwrap());
    0..usually * times
}
