//! Rewrites one statement of a test so that it needs only the statements before it, the file's globals
//! and its fixtures. With `size` at 3, `self.cart.add(size)` becomes `cart.add(3)`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use ruff_python_ast::{Expr, ExprAttribute, ExprCall};
use ruff_text_size::{Ranged, TextRange};

use super::outline::{Outline, TOP_LEVEL};
use super::{LONGEST_INPUT, Move, folding, variable_name};
use crate::judge::rows::function_of;
use crate::python::{self, Module, last_name};
use crate::sandbox::observing::{Step, Value, Visit};
use crate::suggest::script::{Provisions, Statement};
use crate::suggest::test_file::{Style, TestFile};
use crate::suggest::{literal, syntax};

/// pytest's own fixtures that work only within its hooks, or undo things when the test ends.
const UNSHAREABLE: [&str; 10] = [
    "request",
    "capsys",
    "capfd",
    "caplog",
    "monkeypatch",
    "mocker",
    "recwarn",
    "subtests",
    "cls",
    "self",
];

/// A replay so far. It carries over from a test's set-up to the test.
#[derive(Clone, Default)]
pub struct Progress {
    pub moves: Vec<Move>,
    pub provisions: Provisions,
    /// The variables that the moves define. An attribute of the test case is `self.name`.
    defined: BTreeSet<String>,
    /// The fixtures whose statements are among the moves, in place of the fixture itself.
    replaced_fixtures: BTreeSet<String>,
    /// For each helper that only returns an expression: that expression, in each call so far.
    helpers: BTreeMap<String, VecDeque<String>>,
}

impl Progress {
    /// The statements of `fixture` have just been replayed.
    pub fn note_fixture(&mut self, fixture: &str) {
        self.replaced_fixtures.insert(fixture.to_owned());
    }

    pub fn stands_in_for(&self, fixture: &str) -> bool {
        self.replaced_fixtures.contains(fixture)
    }

    /// Whether `variable` keeps its meaning from one function to the next.
    fn is_lasting(&self, variable: &str) -> bool {
        variable.starts_with("self.") || self.stands_in_for(variable)
    }

    /// `after` is this with the one statement of a call of `helper`.
    pub fn note_helper(&mut self, helper: &str, after: &Self) {
        if let [only] = &after.moves[self.moves.len()..]
            && let Some(value) = &only.statement.value
        {
            let results = self.helpers.entry(helper.to_owned()).or_default();
            results.push_back(value.as_atom());
            let imports = after.provisions.imports.iter().cloned();
            self.provisions.imports.extend(imports);
        }
    }

    /// What a call such as `self.make(2)` has come to. The last stands for any further calls.
    fn result_of(&mut self, call: &ExprCall) -> Option<String> {
        let ["self", helper] = python::dotted(&call.func)?[..] else {
            return None;
        };
        let results = self.helpers.get_mut(helper)?;
        if results.len() > 1 {
            results.pop_front()
        } else {
            results.front().cloned()
        }
    }
}

/// What is known at one step of a visit.
pub struct Scene<'a> {
    visit: &'a Visit,
    outline: &'a Outline,
    home: &'a TestFile,
    progress: &'a mut Progress,
    values: BTreeMap<String, Value>,
}

/// What becomes of one expression.
enum Rewrite {
    Stays,
    Becomes(String),
    /// No script can have it, and so none can have its statement.
    Impossible,
}

impl From<Option<String>> for Rewrite {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Impossible, Self::Becomes)
    }
}

impl<'a> Scene<'a> {
    pub fn new(
        visit: &'a Visit,
        outline: &'a Outline,
        home: &'a TestFile,
        progress: &'a mut Progress,
    ) -> Self {
        let lasting = progress.defined.iter().filter(|it| progress.is_lasting(it));
        progress.defined = lasting.cloned().collect();
        Self {
            visit,
            outline,
            home,
            progress,
            values: BTreeMap::new(),
        }
    }

    pub fn take_values(&mut self, step: &Step) {
        self.values.extend(step.variables.clone());
    }

    pub fn forget_definition(&mut self, variable: &str) {
        if !self.progress.is_lasting(variable) {
            self.progress.defined.remove(variable);
        }
    }

    pub fn add(&mut self, new: Move) {
        let bound = new.statement.binds.iter().cloned();
        self.progress.defined.extend(bound);
        self.progress.moves.push(new);
    }

    /// `None` if it needs something that only the test has, or reaches for what is private.
    pub fn standing_alone(&mut self, text: &str) -> Option<Arc<Statement>> {
        let original = Statement::parse(text).or_else(|| Statement::parse(&format!("({text})")))?;
        let mut names = original.uses.iter().chain(&original.binds);
        if names.any(|name| self.outline.checkers.contains(name)) {
            return None;
        }
        let edits = python::with_module(&original.text, |it| self.edits(it, &original)).ok()??;
        if edits.is_empty() {
            return Some(original);
        }
        Statement::parse(&folding::folded(syntax::replaced(&original.text, edits)))
    }

    fn edits(
        &mut self,
        module: &Module<'_>,
        statement: &Statement,
    ) -> Option<Vec<(TextRange, String)>> {
        let mut edits: Vec<(TextRange, String)> = Vec::new();
        let all = syntax::expressions(module.body);
        let attributes = all.iter().filter_map(|it| it.as_attribute_expr());
        let receivers: Vec<_> = attributes.map(|it| it.value.range()).collect();
        let calls = all.iter().filter_map(|it| it.as_call_expr());
        let callees: Vec<_> = calls.map(|it| it.func.range()).collect();
        for expression in &all {
            let range = expression.range();
            if edits.iter().any(|(done, _)| done.contains_range(range)) {
                continue;
            }
            match self.rewrite(expression, statement, callees.contains(&range)) {
                Rewrite::Impossible => return None,
                Rewrite::Becomes(new) if new != module.slice(range) => {
                    let is_number = new.starts_with(|it: char| it == '-' || it.is_ascii_digit());
                    let needs_brackets = is_number && receivers.contains(&range);
                    edits.push((
                        range,
                        if needs_brackets {
                            format!("({new})")
                        } else {
                            new
                        },
                    ));
                }
                Rewrite::Becomes(_) | Rewrite::Stays => {}
            }
        }
        Some(edits)
    }

    fn rewrite(&mut self, expression: &Expr, statement: &Statement, is_called: bool) -> Rewrite {
        match expression {
            Expr::Call(call) => {
                (self.progress.result_of(call)).map_or(Rewrite::Stays, Rewrite::Becomes)
            }
            Expr::Attribute(it)
                if last_name(&it.value) == Some("self") && statement.uses.contains("self") =>
            {
                self.of_the_test_case(it).into()
            }
            Expr::Attribute(_)
                if python::dotted(expression).is_some_and(|it| it == ["request", "param"]) =>
            {
                let value = self.values.get("request.param").cloned();
                value.and_then(|it| self.spelled(&it)).into()
            }
            // A private function that the tests call is one that the project means to test.
            Expr::Attribute(it) if syntax::is_private(&it.attr) && !is_called => {
                Rewrite::Impossible
            }
            // To set something of a module or a class would outlast the test.
            Expr::Attribute(it) if !it.ctx.is_load() && !self.is_own(&it.value, statement) => {
                Rewrite::Impossible
            }
            Expr::Subscript(it) if !it.ctx.is_load() && !self.is_own(&it.value, statement) => {
                Rewrite::Impossible
            }
            Expr::Name(it) if it.ctx.is_load() && statement.uses.contains(it.id.as_str()) => {
                self.of_variable(&it.id)
            }
            _ => Rewrite::Stays,
        }
    }

    /// Whether `object` belongs to the script.
    fn is_own(&self, object: &Expr, statement: &Statement) -> bool {
        match object {
            Expr::Attribute(it) => self.is_own(&it.value, statement),
            Expr::Subscript(it) => self.is_own(&it.value, statement),
            Expr::Name(it) => {
                let name = it.id.as_str();
                name == "self"
                    || self.is_fixture(name)
                    || self.progress.defined.contains(name)
                    || matches!(self.values.get(name), Some(Value::Built(_)))
                    || !statement.uses.contains(name)
            }
            _ => false,
        }
    }

    fn of_variable(&mut self, name: &str) -> Rewrite {
        let is_defined = self.progress.defined.contains(name);
        let Some(value) = self.values.get(name).filter(|_| !is_defined).cloned() else {
            return Rewrite::Stays;
        };
        // A literal can be varied, so it is better than a fixture. An object is better made by its fixture.
        let is_object = matches!(value, Value::Built(_));
        if !is_object && let Some(literal) = self.spelled(&value) {
            Rewrite::Becomes(literal)
        } else if self.is_fixture(name) {
            self.progress.provisions.fixtures.insert(name.to_owned());
            Rewrite::Stays
        } else if self.visit.function == TOP_LEVEL {
            Rewrite::Stays
        } else if is_object && !UNSHAREABLE.contains(&name) {
            self.define(name, &value).into()
        } else {
            Rewrite::Impossible
        }
    }

    /// Whether a new test of the file could ask for `name`, as this one has.
    fn is_fixture(&self, name: &str) -> bool {
        let visit = self.visit;
        let is_the_test = function_of(&visit.test).rsplit("::").next() == Some(&visit.function);
        self.home.style == Style::Pytest
            && (is_the_test || self.outline.fixture(visit).is_some())
            && visit.steps[0].variables.contains_key(name)
            && !UNSHAREABLE.contains(&name)
            && !self.outline.is_a_column(name, visit)
            && !self.progress.stands_in_for(name)
    }

    /// `self.cart` becomes the variable `cart`, or its value.
    fn of_the_test_case(&mut self, attribute: &ExprAttribute) -> Option<String> {
        let name = attribute.attr.as_str();
        let (path, variable) = (format!("self.{name}"), variable_name(name, self.home));
        if attribute.ctx.is_store() || self.progress.defined.contains(&path) {
            self.progress.defined.insert(path);
            return Some(variable);
        }
        // Django gives every test case one.
        if name == "client" && self.home.style == Style::Unittest {
            self.progress.provisions.fixtures.insert("self".into());
            return Some(path);
        }
        let value = self.values.get(&path)?.clone();
        if !matches!(value, Value::Built(_)) {
            return self.spelled(&value);
        }
        let variable = self.define(&variable, &value)?;
        self.progress.defined.insert(path);
        Some(variable)
    }

    /// An object gets a statement of its own, so that all later ones use the same.
    fn define(&mut self, variable: &str, object: &Value) -> Option<String> {
        let statement = Statement::parse(&format!("{variable} = {}", self.spelled(object)?))?;
        self.add(Move::new(statement, Default::default()));
        Some(variable.to_owned())
    }

    fn spelled(&mut self, value: &Value) -> Option<String> {
        let imports = &mut self.progress.provisions.imports;
        literal::of(value, imports).filter(|it| it.len() <= LONGEST_INPUT)
    }
}
