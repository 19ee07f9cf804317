//! How strict the check is. A change can edit the settings, but must not be able to turn its own gate off.

use std::time::Duration;

use super::change::Found;
use crate::project::settings::{FailOn, Settings};

const USUAL_BUDGET: Duration = Duration::from_secs(300);

pub struct Strictness {
    pub fail_on: FailOn,
    pub budget: Duration,
}

impl Strictness {
    /// The stricter of the base's settings and today's, so that a laxer one holds only once it is merged.
    pub fn of(Found { change, layout, .. }: &Found) -> Self {
        let today = Self::from(&layout.settings);
        let Some(old) = change.old_settings(layout) else {
            return today;
        };
        let base = Self::from(&old);
        Self {
            fail_on: today.fail_on.max(base.fail_on),
            budget: today.budget.max(base.budget),
        }
    }
}

impl From<&Settings> for Strictness {
    fn from(settings: &Settings) -> Self {
        Self {
            fail_on: settings.fail_on.unwrap_or_default(),
            budget: settings.budget().unwrap_or(USUAL_BUDGET),
        }
    }
}
