//! Which tools a server offers, and what it tells a model about them.

use super::tool::Tool;
use super::{checks, memory, projects};

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Toolset {
    /// The tools that check a claim
    Checks,
    /// The tools that remember claims
    Memory,
    #[default]
    All,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Audience {
    /// This machine's user, for whom the tools may read its files.
    Local,
    Remote,
}

#[derive(Debug, Clone, Copy)]
pub struct Offer {
    pub tools: Toolset,
    pub audience: Audience,
}

impl Offer {
    pub fn has_checks(self) -> bool {
        self.tools != Toolset::Memory
    }

    pub fn has_memory(self) -> bool {
        self.tools != Toolset::Checks
    }

    pub(super) fn tools(self) -> Vec<Tool> {
        let is_local = self.audience == Audience::Local;
        let mut tools = Vec::new();
        if self.has_checks() {
            tools.extend(is_local.then(projects::verify_changes_tool));
            tools.extend(checks::tools());
        }
        if self.has_memory() {
            tools.extend(memory::tools());
            tools.extend(is_local.then(projects::recheck_tool));
        }
        tools
    }

    /// They name no tool that is not offered.
    pub(super) fn instructions(self) -> String {
        let mut sentences = Vec::new();
        if self.has_checks() {
            sentences.push(match self.audience {
                Audience::Local => {
                    "Call verify_changes after you edit a Python project, before you say that a bug is fixed or that a \
                     test covers it, and mend what its findings name. For code that is in no project, call verify_guard \
                     with the code before and after the fix, and the test."
                }
                Audience::Remote => {
                    "Before you say that a Python bug is fixed or that a test covers it, call verify_guard with the code \
                     before and after the fix, and the test."
                }
            });
            sentences.push(
                "Only KILLED shows that a test guards the fix; any other verdict's reason says what to do next. With no \
                 broken version, call find_gaps. If unsure whether a claim can be tested, call check_claim_shape.",
            );
        }
        if self.has_memory() {
            sentences.push(
                "Remember what you learn with claim_add and recall it with claim_search; claims_decayed and \
                 claims_contradictions say what to check again.",
            );
        }
        sentences.join(" ")
    }
}
