//! What the tests already pass and do. A person chose it, so it is the most natural thing to try elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ruff_python_ast::{Expr, ExprCall};

use crate::python::{self, Module, last_name};
use crate::suggest::script::{Script, Statement};
use crate::suggest::syntax;
use crate::suggest::test_file::TestFile;

const MOST_FOR_AN_ARGUMENT: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Argument {
    pub function: String,
    pub slot: Slot,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Position(usize),
    Keyword(String),
}

#[derive(Default)]
pub struct Precedents {
    /// The source of what is passed for each argument.
    arguments: BTreeMap<Argument, Vec<String>>,
    /// What the tests do with their objects: one statement for each function that they call.
    pub actions: Vec<Arc<Statement>>,
}

impl Precedents {
    pub fn of(seeds: &[Script], file: &TestFile) -> Self {
        let mut found = Self::default();
        let (mut texts, mut kinds) = (BTreeSet::new(), BTreeSet::new());
        let statements = seeds.iter().flat_map(|it| &it.statements);
        for statement in statements.filter(|it| texts.insert(&it.text)) {
            let _ = python::with_module(&statement.text, |it| found.add_arguments(it, |_| true));
            let kind = (
                &statement.uses,
                &statement.callee,
                statement.value.is_some(),
            );
            if statement.binds.is_empty() && kinds.insert(kind) {
                found.actions.push(statement.clone());
            }
        }
        // The file's other tests were not followed, so only their literals mean anything here.
        let _ = python::with_module(&file.text, |it| {
            found.add_arguments(it, syntax::is_plain_data)
        });
        found
    }

    fn add_arguments(&mut self, module: &Module<'_>, is_usable: fn(&Expr) -> bool) {
        let all = syntax::calls(module.body)
            .into_iter()
            .flat_map(arguments_of);
        for (argument, value) in all.filter(|(_, value)| is_usable(value)) {
            let (known, text) = (
                self.arguments.entry(argument).or_default(),
                module.slice(value),
            );
            let is_new = known.iter().all(|it| it != text);
            if is_new && known.len() < MOST_FOR_AN_ARGUMENT && !text.contains('\n') {
                known.push(text.to_owned());
            }
        }
    }

    pub fn values_of(&self, argument: &Argument) -> impl Iterator<Item = &String> + use<'_> {
        self.arguments.get(argument).into_iter().flatten()
    }

    /// What is passed under `keyword`, to any function.
    pub fn values_of_keyword(&self, keyword: &str) -> impl Iterator<Item = &String> + use<'_> {
        let slot = Slot::Keyword(keyword.to_owned());
        let alike = self.arguments.iter().filter(move |(it, _)| it.slot == slot);
        alike.flat_map(|(_, values)| values)
    }

    /// Each keyword that `function` is given, with its values.
    pub fn keywords_of<'a>(
        &'a self,
        function: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a [String])> {
        self.arguments
            .iter()
            .filter_map(move |(argument, values)| match &argument.slot {
                Slot::Keyword(name) if argument.function == function => {
                    Some((name.as_str(), &values[..]))
                }
                _ => None,
            })
    }
}

pub fn arguments_of(call: &ExprCall) -> Vec<(Argument, &Expr)> {
    let Some(function) = last_name(&call.func) else {
        return Vec::new();
    };
    let positional = (0..).map(Slot::Position).zip(&call.arguments.args);
    let keywords = call.arguments.keywords.iter();
    let keywords =
        keywords.filter_map(|it| Some((Slot::Keyword(it.arg.as_ref()?.to_string()), &it.value)));
    let argument = |slot| Argument {
        function: function.to_owned(),
        slot,
    };
    let all = positional.chain(keywords);
    all.map(|(slot, value)| (argument(slot), value)).collect()
}
