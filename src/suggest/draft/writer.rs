//! Writes the body of a test: a script's set-up, and then its subject with the assertion about it.

use crate::sandbox::observing::{Name, Value, View};
use crate::suggest::excerpt::Excerpt;
use crate::suggest::expectation::{Access, Expectation, Place, Root, Trouble};
use crate::suggest::layout::{LEVEL, Line};
use crate::suggest::literal::{self, Import, Imports};
use crate::suggest::script::{Expression, Script};
use crate::suggest::test_file::{Style, TestFile};

/// A float with more characters than this is the result of rounding.
const LONGEST_EXACT_FLOAT: usize = 14;

pub struct Writer<'a> {
    script: &'a Script,
    file: &'a TestFile,
    /// It is a method of a `TestCase`, and so uses that class's assertions.
    is_method: bool,
    pub imports: Imports,
    pub fixtures: Vec<String>,
    pub lines: Vec<Line>,
}

/// What a `with` block expects of its body.
#[derive(Clone, Copy)]
enum Expected {
    Error,
    Warning,
}

impl<'a> Writer<'a> {
    pub fn new(script: &'a Script, file: &'a TestFile, is_method: bool) -> Self {
        let mut writer = Self {
            script,
            file,
            is_method,
            imports: script.imports().cloned().collect(),
            fixtures: script.fixtures(),
            lines: Vec::new(),
        };
        for statement in script.set_up() {
            if let Some(imports) = Import::all_of(&statement.text)
                && imports.iter().all(|it| !file.globals.contains(&it.name))
            {
                let used = imports.into_iter().filter(|it| script.uses(&it.name));
                writer.imports.extend(used);
                continue;
            }
            let is_definition = statement.is_definition();
            if is_definition && writer.lines.last().is_some_and(|it| !it.text.is_empty()) {
                writer.add("");
            }
            let is_used = statement.binds.iter().any(|name| script.uses(name));
            writer.add(if is_used {
                &statement.text
            } else {
                statement.without_target()
            });
            if is_definition {
                writer.add("");
            }
        }
        writer
    }

    /// `None` if the expectation cannot be written.
    pub fn assert(&mut self, expectation: &Expectation) -> Option<()> {
        match expectation {
            Expectation::Equals(place, value) => {
                let expected = literal::of(value, &mut self.imports)?;
                let found = self.reach(place, &expected)?;
                self.equals(&found, value, &expected);
            }
            Expectation::Says(place, excerpt) => {
                let found = self.reach(place, &literal::string(excerpt.text()))?;
                self.says(&found.as_atom(), excerpt);
            }
            Expectation::IsA(place, class) => {
                let class = literal::name(class, &mut self.imports)?;
                let found = self.reach(place, &class)?.text;
                self.add(match self.is_method {
                    true => format!("self.assertIsInstance({found}, {class})"),
                    false => format!("assert isinstance({found}, {class})"),
                });
            }
            Expectation::Raises(trouble) => self.has_trouble(Expected::Error, trouble)?,
            Expectation::Warns(trouble) => self.has_trouble(Expected::Warning, trouble)?,
            Expectation::DoesNotWarn => {
                self.imports.insert(Import::of_module("warnings"));
                self.add("with warnings.catch_warnings():");
                self.add_within("warnings.simplefilter(\"error\")");
                self.add_within(self.script.subject().without_target());
            }
            Expectation::Prints(text) => {
                self.fixtures.push("capsys".into());
                self.add(self.script.subject().without_target());
                self.says("capsys.readouterr().out", text);
            }
            Expectation::Succeeds => {
                self.add("# This must not raise.");
                self.add(self.script.subject().without_target());
            }
        }
        Some(())
    }

    fn add(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.lines.push(Line { depth: 0, text });
    }

    /// Adds a line to the `with` block that has begun.
    fn add_within(&mut self, text: &str) {
        let text = text.to_owned();
        self.lines.push(Line { depth: 1, text });
    }

    /// The expression for `place`, after any statement that must come first. `beside` will share its line.
    fn reach(&mut self, place: &Place, beside: &str) -> Option<Expression> {
        let subject = self.script.subject();
        let mut found = match &place.root {
            Root::Result => self.result(8 * place.steps.len() + beside.len())?,
            Root::Variable(variable) => {
                self.add(subject.without_target());
                Expression::atom(variable)
            }
            Root::Error(class) => Expression::atom(self.catch(Expected::Error, class)?),
        };
        for step in &place.steps {
            found = Expression::atom(match step {
                Access::Attribute(name) => format!("{}.{name}", found.as_atom()),
                Access::Item(key) => {
                    let key = literal::of(key, &mut self.imports)?;
                    format!("{}[{key}]", found.as_atom())
                }
                Access::View(view) => format!("{}({})", view_name(*view), found.text),
            });
        }
        Some(found)
    }

    /// The subject's value. It gets a variable unless it fits on a line with `beside` more characters.
    fn result(&mut self, beside: usize) -> Option<Expression> {
        let value = self.script.subject().value.as_ref()?;
        let frame = match self.is_method {
            true => 2 * LEVEL + "self.assertEqual(, )".len(),
            false => LEVEL + "assert  == ".len(),
        };
        if frame + value.text.len() + beside <= self.file.conventions.width {
            return Some(value.clone());
        }
        let name = self.unused("result");
        self.add(format!("{name} = {}", value.text));
        Some(Expression::atom(name))
    }

    fn equals(&mut self, found: &Expression, value: &Value, expected: &str) {
        let (bare, atom) = (&found.text, found.as_atom());
        let is_inexact = matches!(value, Value::Float(text) if text.len() > LONGEST_EXACT_FLOAT);
        let line = match value {
            Value::None if self.is_method => format!("self.assertIsNone({bare})"),
            Value::Bool(_) if self.is_method => format!("self.assertIs({bare}, {expected})"),
            _ if self.is_method && is_inexact => {
                format!("self.assertAlmostEqual({bare}, {expected})")
            }
            _ if self.is_method => format!("self.assertEqual({bare}, {expected})"),
            Value::Bool(true) if !found.is_atom => format!("assert {bare}"),
            Value::Bool(false) if !found.is_atom => format!("assert {}", found.negated()),
            Value::None | Value::Bool(_) => format!("assert {atom} is {expected}"),
            _ if is_inexact && self.file.style == Style::Pytest => {
                self.imports.insert(Import::of_module("pytest"));
                format!("assert {atom} == pytest.approx({expected})")
            }
            _ => format!("assert {atom} == {expected}"),
        };
        self.add(line);
    }

    fn says(&mut self, found: &str, excerpt: &Excerpt) {
        let text = literal::string(excerpt.text());
        self.add(match (excerpt, self.is_method) {
            (Excerpt::Whole(_), true) => format!("self.assertEqual({found}, {text})"),
            (Excerpt::Start(_), true) => format!("self.assertTrue({found}.startswith({text}))"),
            (Excerpt::Part(_), true) => format!("self.assertIn({text}, {found})"),
            (Excerpt::Whole(_), false) => format!("assert {found} == {text}"),
            (Excerpt::Start(_), false) => format!("assert {found}.startswith({text})"),
            (Excerpt::Part(_), false) => format!("assert {text} in {found}"),
        });
    }

    fn has_trouble(&mut self, expected: Expected, trouble: &Trouble) -> Option<()> {
        let Some(message) = &trouble.message else {
            return self.with_block(expected, &trouble.class, "");
        };
        let caught = self.catch(expected, &trouble.class)?;
        self.says(&format!("str({caught})"), message);
        Some(())
    }

    /// Runs the subject in a `with` block, and gives the expression for the exception or the warning.
    fn catch(&mut self, expected: Expected, class: &Name) -> Option<String> {
        let caught = self.unused("caught");
        self.with_block(expected, class, &format!(" as {caught}"))?;
        let field = match (expected, self.is_method) {
            (Expected::Error, true) => ".exception",
            (Expected::Warning, true) => ".warning",
            (Expected::Error, false) => ".value",
            (Expected::Warning, false) => "[0].message",
        };
        Some(caught + field)
    }

    fn with_block(&mut self, expected: Expected, class: &Name, target: &str) -> Option<()> {
        let manager = match (expected, self.is_method) {
            (Expected::Error, true) => "self.assertRaises",
            (Expected::Warning, true) => "self.assertWarns",
            (Expected::Error, false) => "pytest.raises",
            (Expected::Warning, false) => "pytest.warns",
        };
        if !self.is_method {
            self.imports.insert(Import::of_module("pytest"));
        }
        let class = literal::name(class, &mut self.imports)?;
        self.add(format!("with {manager}({class}){target}:"));
        self.add_within(self.script.subject().without_target());
        Some(())
    }

    fn unused(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.script.uses(&name) && !self.script.binds(&name) {
            name.insert_str(0, "the_");
        }
        name
    }
}

fn view_name(view: View) -> &'static str {
    match view {
        View::Str => "str",
        View::Repr => "repr",
        View::Len => "len",
        View::Dict => "dict",
        View::List => "list",
    }
}
