//! Turns what a test was seen to do into statements that can run without it.
//!
//! Loops and branches are gone, a parameter or a loop's variable has become its value, and an assertion
//! has become the expressions that it looked at.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange};

use super::literal;
use super::outline::Outline;
use super::script::{Provisions, Statement};
use super::syntax;
use super::test_file::{Style, TestFile};
use crate::judge::rows::function_of;
use crate::python::{self, Module, last_name};
use crate::sandbox::observing::{Value, Visit};
use crate::sandbox::results::Lines;

const SET_UP_NAMES: [&str; 3] = ["setUp", "setup_method", "setup"];
/// pytest's own fixtures that work only within its hooks, or undo things when the test ends.
const UNSHAREABLE: [&str; 9] = [
    "request",
    "capsys",
    "capfd",
    "caplog",
    "monkeypatch",
    "mocker",
    "recwarn",
    "subtests",
    "cls",
];
const LONGEST_INPUT: usize = 300;
const TOP_LEVEL: &str = "<module>";

/// The statements of one visit, in the order in which they ran.
#[derive(Debug, Default)]
pub struct Replay {
    pub moves: Vec<Move>,
    pub provisions: Arc<Provisions>,
}

#[derive(Debug, Clone)]
pub struct Move {
    pub statement: Arc<Statement>,
    /// The lines of the code that it ran.
    pub lines: Lines,
    /// It comes from an assertion, or from a loop's header.
    pub only_looks: bool,
    pub has_raised: bool,
}

/// The replays of `visits`, by test. `text_of` gives the text of a test file.
pub fn of(
    visits: &[Visit],
    home: &TestFile,
    text_of: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, Vec<Replay>> {
    let files: BTreeSet<_> = visits.iter().map(|visit| visit.file.as_str()).collect();
    let mut outlines = BTreeMap::new();
    for file in files {
        let text = text_of(file).unwrap_or_default().replace("\r\n", "\n");
        outlines.extend(python::with_module(&text, Outline::of).map(|it| (file, it)));
    }
    let mut replays: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for of_test in visits.chunk_by(|a, b| a.test == b.test) {
        let mut set_up = Replayer::new(home);
        for visit in of_test {
            let Some(outline) = outlines.get(visit.file.as_str()) else {
                continue;
            };
            if SET_UP_NAMES.contains(&visit.function.as_str()) {
                set_up.replay(visit, outline);
            } else if visit.steps.iter().any(|step| !step.lines.is_empty()) {
                let mut replayer = set_up.clone();
                replayer.replay(visit, outline);
                // A helper is reported before the test that has called it.
                set_up.note_result(visit, outline, &replayer);
                replays.entry(visit.test.clone()).or_default().push(Replay {
                    moves: replayer.moves,
                    provisions: Arc::new(replayer.provisions),
                });
            }
        }
    }
    replays
}

#[derive(Clone)]
struct Replayer<'a> {
    home: &'a TestFile,
    moves: Vec<Move>,
    provisions: Provisions,
    /// The variables that the moves so far define. An attribute of the test case is `self.name`.
    defined: BTreeSet<String>,
    /// For each helper that only returns an expression: that expression, in each call so far.
    results: BTreeMap<String, VecDeque<String>>,
}

/// What is known at one step of a visit.
struct Scene<'a> {
    visit: &'a Visit,
    outline: &'a Outline,
    variables: BTreeMap<&'a str, &'a Value>,
}

impl<'a> Replayer<'a> {
    fn new(home: &'a TestFile) -> Self {
        Self {
            home,
            moves: Vec::new(),
            provisions: Provisions::default(),
            defined: BTreeSet::new(),
            results: BTreeMap::new(),
        }
    }

    fn note_result(&mut self, visit: &Visit, outline: &Outline, helper: &Self) {
        let is_one_statement = outline
            .functions
            .get(&visit.line)
            .is_some_and(|it| it.iter().flat_map(|it| &it.texts).count() == 1);
        if let [only] = &helper.moves[self.moves.len()..]
            && let Some(value) = only.statement.value.as_ref().filter(|_| is_one_statement)
        {
            let results = self.results.entry(visit.function.clone()).or_default();
            results.push_back(value.as_atom());
            self.provisions
                .imports
                .extend(helper.provisions.imports.iter().cloned());
        }
    }

    /// What a call such as `self.make(2)` has come to. The last stands for any further calls.
    fn result_of(&mut self, call: &ExprCall) -> Option<String> {
        let ["self", helper] = python::dotted(&call.func)?[..] else {
            return None;
        };
        let results = self.results.get_mut(helper)?;
        if results.len() > 1 {
            results.pop_front()
        } else {
            results.front().cloned()
        }
    }

    fn replay(&mut self, visit: &Visit, outline: &Outline) {
        let line = if visit.function == TOP_LEVEL {
            0
        } else {
            visit.line
        };
        let Some(sources) = outline.functions.get(&line) else {
            return;
        };
        self.defined.retain(|name| name.starts_with("self."));
        let source_at = |line: u32| sources.iter().position(|it| it.lines.contains(&line));
        let mut scene = Scene {
            visit,
            outline,
            variables: BTreeMap::new(),
        };
        let mut just_bound = BTreeSet::new();
        for steps in visit
            .steps
            .chunk_by(|a, b| source_at(a.line) == source_at(b.line))
        {
            // What has changed without a replayed statement, as a loop's variable does, is known only by its value.
            for (name, value) in &steps[0].variables {
                if !just_bound.contains(name) && !name.starts_with("self.") {
                    self.defined.remove(name);
                }
                scene.variables.insert(name, value);
            }
            just_bound.clear();
            if let Some(source) = source_at(steps[0].line).map(|at| &sources[at]) {
                let mut lines = Lines::new();
                for (file, run) in steps.iter().flat_map(|step| &step.lines) {
                    lines.entry(file.clone()).or_default().extend(run);
                }
                for text in &source.texts {
                    let Some(statement) = self.standing_alone(text, &scene) else {
                        continue;
                    };
                    just_bound.extend(statement.binds.iter().cloned());
                    self.moves.push(Move {
                        statement,
                        lines: lines.clone(),
                        only_looks: source.only_looks,
                        has_raised: steps.iter().any(|step| step.has_raised),
                    });
                }
                self.defined.extend(just_bound.iter().cloned());
            }
            let later = steps[1..].iter().flat_map(|step| &step.variables);
            scene
                .variables
                .extend(later.map(|(name, value)| (name.as_str(), value)));
        }
    }

    /// `None` if it needs something that only the test has, or reaches for what is private.
    fn standing_alone(&mut self, text: &str, scene: &Scene<'_>) -> Option<Arc<Statement>> {
        let original = Statement::parse(text).or_else(|| Statement::parse(&format!("({text})")))?;
        let mut names = original.uses.iter().chain(&original.binds);
        if names.any(|name| scene.outline.checkers.contains(name)) {
            return None;
        }
        let edits = |module: &Module<'_>| self.substitutions(module, &original, scene);
        match python::with_module(&original.text, edits).ok()?? {
            edits if edits.is_empty() => Some(original),
            edits => Statement::parse(&syntax::without_splats(&syntax::replaced(
                &original.text,
                edits,
            ))),
        }
    }

    fn substitutions(
        &mut self,
        module: &Module<'_>,
        statement: &Statement,
        scene: &Scene<'_>,
    ) -> Option<Vec<(TextRange, String)>> {
        let mut edits: Vec<(TextRange, String)> = Vec::new();
        let all = syntax::expressions(module.body);
        let is_receiver = |range: TextRange| {
            let mut attributes = all.iter().filter_map(|it| it.as_attribute_expr());
            attributes.any(|it| it.value.range() == range)
        };
        for expression in &all {
            if edits
                .iter()
                .any(|(done, _)| done.contains_range(expression.range()))
            {
                continue;
            }
            let new = match expression {
                Expr::Call(call) if let Some(result) = self.result_of(call) => result,
                Expr::Attribute(it)
                    if last_name(&it.value) == Some("self") && statement.uses.contains("self") =>
                {
                    self.of_the_test_case(&it.attr, it.ctx.is_store(), scene)?
                }
                Expr::Attribute(it) if syntax::is_private(&it.attr) => return None,
                // To set something of a module or a class would outlast the test.
                Expr::Attribute(it)
                    if !it.ctx.is_load() && !self.is_own(&it.value, statement, scene) =>
                {
                    return None;
                }
                Expr::Subscript(it)
                    if !it.ctx.is_load() && !self.is_own(&it.value, statement, scene) =>
                {
                    return None;
                }
                Expr::Name(it) if it.ctx.is_load() && statement.uses.contains(it.id.as_str()) => {
                    self.of_variable(&it.id, scene)?
                }
                _ => continue,
            };
            let is_number = new.starts_with(|it: char| it == '-' || it.is_ascii_digit());
            if is_number && is_receiver(expression.range()) {
                edits.push((expression.range(), format!("({new})")));
            } else if new != module.slice(*expression) {
                edits.push((expression.range(), new));
            }
        }
        Some(edits)
    }

    /// Whether `object` belongs to the script.
    fn is_own(&self, object: &Expr, statement: &Statement, scene: &Scene<'_>) -> bool {
        match object {
            Expr::Attribute(it) => self.is_own(&it.value, statement, scene),
            Expr::Subscript(it) => self.is_own(&it.value, statement, scene),
            Expr::Name(it) => {
                it.id == "self"
                    || self.is_fixture(&it.id, scene)
                    || self.defined.contains(it.id.as_str())
                    || !statement.uses.contains(it.id.as_str())
            }
            _ => false,
        }
    }

    fn of_variable(&mut self, name: &str, scene: &Scene<'_>) -> Option<String> {
        let Some(value) = scene
            .variables
            .get(name)
            .filter(|_| !self.defined.contains(name))
        else {
            return Some(name.to_owned());
        };
        if let Some(spelled) = self.spelled(value) {
            return Some(spelled);
        }
        let is_fixture = self.is_fixture(name, scene);
        if is_fixture {
            self.provisions.fixtures.insert(name.to_owned());
        }
        (is_fixture || scene.visit.function == TOP_LEVEL).then(|| name.to_owned())
    }

    fn is_fixture(&self, name: &str, Scene { visit, .. }: &Scene<'_>) -> bool {
        let is_the_test = function_of(&visit.test).rsplit("::").next() == Some(&visit.function);
        self.home.style == Style::Pytest
            && is_the_test
            && visit.steps[0].variables.contains_key(name)
            && name != "self"
            && !UNSHAREABLE.contains(&name)
    }

    /// `self.cart` becomes the variable `cart` if the set-up that makes it is replayed too.
    fn of_the_test_case(
        &mut self,
        name: &str,
        is_assigned: bool,
        scene: &Scene<'_>,
    ) -> Option<String> {
        let attribute = format!("self.{name}");
        if is_assigned {
            self.defined.insert(attribute.clone());
        }
        if self.defined.contains(&attribute) {
            let is_taken = self.home.globals.contains(name);
            return Some(if is_taken {
                format!("the_{name}")
            } else {
                name.to_owned()
            });
        }
        // Django gives every test case one.
        if name == "client" && self.home.style == Style::Unittest {
            self.provisions.fixtures.insert("self".into());
            return Some(attribute);
        }
        self.spelled(scene.variables.get(attribute.as_str())?)
    }

    fn spelled(&mut self, value: &Value) -> Option<String> {
        literal::of(value, &mut self.provisions.imports).filter(|it| it.len() <= LONGEST_INPUT)
    }
}
