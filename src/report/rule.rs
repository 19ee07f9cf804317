//! The kinds of finding, as tools that track findings from run to run know them.

use serde::{Serialize, Serializer};

use super::of_pr;
use crate::pr::report::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Of(Kind),
    /// A gap in a line that no test runs.
    Uncovered,
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.id())
    }
}

impl Rule {
    /// A finding's `kind` in JSON. Services match alerts by it, so it must not change.
    pub fn id(self) -> String {
        match self {
            Self::Of(kind) => serde_json::json!(kind).as_str().unwrap_or_default().into(),
            Self::Uncovered => "uncovered".into(),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Of(kind) => of_pr::title(kind),
            Self::Uncovered => "No test runs this line",
        }
    }

    /// What it means, and what to do.
    pub fn help(self) -> &'static str {
        let Self::Of(kind) = self else {
            return "No test runs this code, so none would notice a fault in it. Add a test that reaches it.";
        };
        match kind {
            Kind::Broken => {
                "A changed test fails with the change, or is unreliable. Mend the test or the code."
            }
            Kind::Unguarded => {
                "The tests pass without the change too. Add one that fails without it."
            }
            Kind::Empty => {
                "Only tests changed, and no new one notices a fault. Assert on what the code does."
            }
            Kind::Regression => {
                "A test passes without the change and fails with it. Mend the code, or update the test."
            }
            Kind::Weakened => {
                "A test was loosened, deleted or skipped, and now notices less. Assert the new behaviour."
            }
            Kind::Expectation => {
                "A test that the change would fail now expects something else. Check that this is meant."
            }
            Kind::Untested => {
                "Code changed, and no test fails without the change. Add one that does."
            }
            Kind::Part => "No test needs this part of the change. Add one that fails without it.",
            Kind::SpecialCase => {
                "New code singles out a test's input, or asks whether tests are running. Handle the general case."
            }
            Kind::Uncollected => {
                "The test framework does not find this new test. Check its name and its place."
            }
            Kind::Exemption => {
                "The change edits claimcheck's settings, or adds an ignore mark. Check that this is meant."
            }
            Kind::Hollow => {
                "The test runs none of the project's code, or notices no fault in it. Assert on what the code does."
            }
            Kind::Gap => {
                "claimcheck put a small fault into this code, and every test still passed. Add a test that fails with the fault."
            }
            Kind::Rejected => {
                "No experiment with this test was possible. The message says what it needs."
            }
            Kind::Failing => {
                "A test that runs the changed code was failing, and still is. See whether the change should have mended it."
            }
            Kind::Declared => {
                "A trailer or a label has turned errors into warnings. Check that it is true."
            }
            Kind::Incomplete => "Part of the check was not done. The message says which.",
        }
    }
}
