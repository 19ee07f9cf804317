//! Everything that can be learned about a request without running it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::python::chance::{self, Chance};
use crate::python::edits::Edits;
use crate::python::instrument::{self, Assertions};
use crate::python::names::Names;
use crate::python::test_plan::TestPlan;
use crate::python::{self, Module, Problem, aliases, changes, gate, source, top_package};
use crate::sandbox::policy::{Luck, Policy};
use crate::sandbox::snippet::protocol::PreparedTest;
use crate::sandbox::{Interpreter, Preloaded};

/// One of the three sources, once it has passed the gate.
pub struct Source {
    /// The argument that it came in.
    pub name: &'static str,
    pub text: String,
    pub names: Names,
    pub statements: Vec<RangeInclusive<u32>>,
    pub fingerprint: u64,
    chance: Chance,
}

pub struct Snippet {
    pub fixed: Source,
    pub broken: Source,
    pub test: Source,
    pub prepared: PreparedTest,
    pub assertions: Assertions,
    pub preloaded: Preloaded,
    /// What the fix defines and the broken version does not.
    pub new_names: BTreeSet<String>,
}

impl Source {
    /// Also returns what `inspect` finds in the tree. The error is the reason for `REJECTED`.
    fn read<T>(
        (name, pasted): (&'static str, &String),
        policy: &Policy,
        inherited: &BTreeSet<String>,
        inspect: impl FnOnce(&Module<'_>, &Names) -> T,
    ) -> Result<(Self, T), String> {
        let read = || {
            gate::check_length(
                &policy.gate,
                &pasted.trim_start_matches('\u{FEFF}').replace("\r\n", "\n"),
            )?;
            let text = source::unpaste(pasted);
            python::with_module(&text, |module| {
                let names = Names::of(module);
                gate::check(&policy.gate, &names, inherited)?;
                let found = inspect(module, &names);
                let (statements, chance) = (
                    changes::statement_lines(module),
                    chance::of(module.body, &policy.luck),
                );
                Ok((
                    Self {
                        name,
                        text: text.clone(),
                        names,
                        statements,
                        fingerprint: python::fingerprint(module.body),
                        chance,
                    },
                    found,
                ))
            })?
        };
        read().map_err(|problem: Problem| format!("{}.", problem.in_source(name)))
    }

    pub fn statement(&self, line: u32) -> Option<String> {
        changes::statement_at(&self.text, &self.statements, line)
    }
}

impl Snippet {
    pub fn new(
        [fixed, broken, test]: [(&'static str, &String); 3],
        policy: &Policy,
    ) -> Result<Self, String> {
        let nothing = BTreeSet::new();
        let (fixed, ()) = Source::read(fixed, policy, &nothing, |_, _| ())?;
        let (broken, ()) = Source::read(broken, policy, &nothing, |_, _| ())?;
        let code_names = &fixed.names.globals | &broken.names.globals;
        let (test, (plan, aliases, assertions, edits)) =
            Source::read(test, policy, &code_names, |module, names| {
                let mut edits = Edits::default();
                let assertions = instrument::count_assertions(module, &mut edits);
                let aliases = aliases::candidates(module, names, &code_names, &mut edits);
                (TestPlan::of(module, names), aliases, assertions, edits)
            })?;

        let sources = [&fixed, &broken, &test];
        let imports: BTreeSet<_> = sources
            .iter()
            .flat_map(|it| it.names.packages())
            .map(str::to_owned)
            .collect();
        let imports_any = |modules: &[String]| {
            modules
                .iter()
                .any(|module| imports.contains(top_package(module)))
        };
        let preloaded = if plan.needs_pytest {
            Preloaded::Pytest
        } else if imports_any(&policy.preload.testing) || test.text.contains("async def") {
            Preloaded::Testing
        } else if imports_any(&policy.preload.common) || !plan.called_by_hand.is_empty() {
            Preloaded::Common
        } else {
            Preloaded::Nothing
        };
        let prepared = PreparedTest {
            test: edits.apply(&test.text),
            plain_test: test.text.clone(),
            definitions: plan.definitions,
            helpers: plan.helpers,
            called_by_hand: plan.called_by_hand,
            aliases,
            code_names,
            imports,
        };
        let new_names = &fixed.names.defined - &broken.names.defined;
        Ok(Self {
            fixed,
            broken,
            test,
            prepared,
            assertions,
            preloaded,
            new_names,
        })
    }

    /// Whether the test imports `package` only to get at the code.
    pub fn stands_for_code(&self, package: &str, interpreter: &Interpreter) -> bool {
        let mut aliases = self.prepared.aliases.keys();
        aliases.any(|alias| top_package(alias) == package) && !interpreter.provides(package)
    }

    pub fn chance(&self, luck: &Luck, interpreter: &Interpreter) -> Chance {
        let unsteady = self.prepared.imports.iter().filter(|it| {
            !luck.steady_modules.contains(it) && !self.stands_for_code(it, interpreter)
        });
        // Nothing is known of another's library, not even whether it hands out sets.
        let of_import = |package: &String| {
            if interpreter.has_installed(package) {
                Chance::HashOrder
            } else {
                Chance::Runtime
            }
        };
        let of_imports = unsteady.map(of_import).max().unwrap_or_default();
        of_imports
            .max(self.fixed.chance)
            .max(self.broken.chance)
            .max(self.test.chance)
    }

    pub fn is_unchanged(&self) -> bool {
        self.fixed.fingerprint == self.broken.fingerprint
    }
}
