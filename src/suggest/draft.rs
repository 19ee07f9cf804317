//! Writes a script and an expectation as a test, and names it.

use std::collections::BTreeSet;

use super::excerpt::Excerpt;
use super::expectation::{Access, Expectation, Place, Trouble};
use super::fault::Fault;
use super::literal::{self, Import, Imports};
use super::script::{Expression, Script};
use super::syntax;
use super::test_file::{Style, TestFile};
use crate::sandbox::observing::{Value, View};

const WIDTH: usize = 88;
const LONGEST_NAME: usize = 60;

/// A test that lacks only its final name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draft {
    /// The name that it would like, without `test_`.
    pub name: String,
    imports: Imports,
    fixtures: Vec<String>,
    /// Set if it is a method of a class of its own.
    base_class: Option<String>,
    body: String,
    needs_ascii: bool,
}

impl Draft {
    /// `None` if it would need a name that means something else in `file`.
    pub fn new(
        script: &Script,
        expectation: &Expectation,
        fault: &Fault,
        file: &TestFile,
    ) -> Option<Self> {
        let needs_a_framework =
            matches!(expectation, Expectation::Raises(_) | Expectation::Warns(_));
        let is_method =
            file.style == Style::Unittest || (file.style == Style::Plain && needs_a_framework);
        let mut writer = Writer {
            script,
            file,
            is_method,
            imports: script.imports().cloned().collect(),
            fixtures: script.fixtures(),
            lines: script.set_up().iter().map(|it| it.text.clone()).collect(),
        };
        writer.assert(expectation)?;
        let mut draft = Self::of_body(writer.lines.join("\n"), is_method, file);
        // The runner asks for an import only where the file does not have the thing itself.
        let is_shadowing = |it: &Import| it.from.is_some() && file.globals.contains(&it.name);
        if writer.imports.iter().any(is_shadowing) {
            return None;
        }
        writer.imports.retain(|it| !file.globals.contains(&it.name));
        draft.imports.extend(writer.imports);
        draft.fixtures = writer.fixtures;
        draft.name = name(script, expectation, fault);
        Some(draft)
    }

    /// The test from which the runner runs scripts, so that they meet all that a test of `file` would.
    pub fn host(file: &TestFile) -> Self {
        let (fixtures, getter) = match file.style {
            Style::Pytest => (vec!["request".into()], "request.getfixturevalue"),
            Style::Unittest => (Vec::new(), "{'self': self}.get"),
            Style::Plain => (Vec::new(), "{}.get"),
        };
        let body = format!("__claimcheck__.run_scripts(globals(), {getter})");
        Self {
            name: "claimcheck_scripts".into(),
            fixtures,
            ..Self::of_body(body, file.style == Style::Unittest, file)
        }
    }

    fn of_body(body: String, is_method: bool, file: &TestFile) -> Self {
        let lacks_unittest =
            is_method && file.base_class.is_none() && !file.globals.contains("unittest");
        let base_class = || {
            file.base_class
                .clone()
                .unwrap_or("unittest.TestCase".into())
        };
        Self {
            name: String::new(),
            imports: lacks_unittest
                .then(|| Import::of_module("unittest"))
                .into_iter()
                .collect(),
            fixtures: Vec::new(),
            base_class: is_method.then(base_class),
            body,
            needs_ascii: file.needs_ascii,
        }
    }

    /// Numbers its name, if that or its class's is among `taken`.
    pub fn avoiding(mut self, taken: &BTreeSet<String>) -> Self {
        let wanted = self.name.clone();
        for number in 2.. {
            if !self.names().iter().any(|name| taken.contains(name)) {
                break;
            }
            self.name = format!("{wanted}_{number}");
        }
        self
    }

    /// That of its class, if it has one, and that of its function.
    pub fn names(&self) -> Vec<String> {
        let capitalised = |word: &str| {
            let (first, rest) = word.split_at(word.len().min(1));
            first.to_uppercase() + rest
        };
        let class = format!(
            "Test{}",
            self.name.split('_').map(capitalised).collect::<String>()
        );
        let class = self.base_class.as_ref().map(|_| class);
        class
            .into_iter()
            .chain([format!("test_{}", self.name)])
            .collect()
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        (&self.body, &self.imports) == (&other.body, &other.imports)
    }

    pub fn code(&self) -> String {
        let mut names = self.names();
        let function = names.pop().unwrap_or_default();
        let body = indented(&self.body);
        let test = match (names.pop(), &self.base_class) {
            (Some(class), Some(base)) => {
                let method = indented(&format!("def {function}(self):\n{body}"));
                format!("class {class}({base}):\n{method}\n")
            }
            _ => format!("def {function}({}):\n{body}\n", self.fixtures.join(", ")),
        };
        let imports: String = self
            .imports
            .iter()
            .map(|it| it.statement() + "\n")
            .collect();
        let code = if imports.is_empty() {
            test
        } else {
            format!("{imports}\n\n{test}")
        };
        let spelled = |it: char| match self.needs_ascii && !it.is_ascii() {
            true => literal::escaped(it),
            false => it.to_string(),
        };
        code.chars().map(spelled).collect()
    }
}

fn indented(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(|line| format!("    {line}").trim_end().to_owned())
        .collect();
    lines.join("\n")
}

/// Writes the subject of a script, with the assertion about it.
struct Writer<'a> {
    script: &'a Script,
    file: &'a TestFile,
    is_method: bool,
    imports: Imports,
    fixtures: Vec<String>,
    lines: Vec<String>,
}

impl Writer<'_> {
    fn assert(&mut self, expectation: &Expectation) -> Option<()> {
        match expectation {
            Expectation::Equals(place, value) => {
                let expected = literal::of(value, &mut self.imports)?;
                let found = self.reach(place, expected.len())?;
                self.equals(&found, value, &expected);
            }
            Expectation::Says(place, excerpt) => {
                let found = self.reach(place, excerpt.text().len())?.as_atom();
                self.says(&found, excerpt);
            }
            Expectation::Raises(trouble) if self.is_method => {
                self.expect("self.assertRaises", trouble, ".exception")?
            }
            Expectation::Warns(trouble) if self.is_method => {
                self.expect("self.assertWarns", trouble, ".warning")?
            }
            Expectation::Raises(trouble) => self.expect("pytest.raises", trouble, ".value")?,
            Expectation::Warns(trouble) => self.expect("pytest.warns", trouble, "[0].message")?,
            Expectation::Prints(text) => {
                self.fixtures.push("capsys".into());
                self.lines.push(self.subject_alone());
                self.says("capsys.readouterr().out", text);
            }
        }
        Some(())
    }

    fn subject_alone(&self) -> String {
        let subject = self.script.subject();
        subject
            .value
            .as_ref()
            .map_or(&subject.text, |it| &it.text)
            .clone()
    }

    /// The expression for `place`, after any statement that must come first. `beside` characters will share its line.
    fn reach(&mut self, place: &Place, beside: usize) -> Option<Expression> {
        let atom = |text: String| Expression {
            text,
            is_atom: true,
        };
        let mut found = match (&place.variable, &self.script.subject().value) {
            (Some(variable), _) => {
                self.lines.push(self.subject_alone());
                atom(variable.clone())
            }
            (None, Some(value)) => {
                let length =
                    "    assert  == ".len() + value.text.len() + 8 * place.steps.len() + beside;
                if length > WIDTH || value.text.contains('\n') {
                    let name = self.unused("result");
                    self.lines.push(format!("{name} = {}", value.text));
                    atom(name)
                } else {
                    value.clone()
                }
            }
            (None, None) => return None,
        };
        for step in &place.steps {
            found = atom(match step {
                Access::Attribute(name) => format!("{}.{name}", found.as_atom()),
                Access::Item(key) => format!(
                    "{}[{}]",
                    found.as_atom(),
                    literal::of(key, &mut self.imports)?
                ),
                Access::View(view) => format!("{}({})", view_name(*view), found.text),
            });
        }
        Some(found)
    }

    fn equals(&mut self, found: &Expression, value: &Value, expected: &str) {
        let (bare, atom) = (&found.text, found.as_atom());
        let is_inexact = matches!(value, Value::Float(text) if text.len() > 14);
        let line = match value {
            Value::None if self.is_method => format!("self.assertIsNone({bare})"),
            Value::Bool(_) if self.is_method => format!("self.assertIs({bare}, {expected})"),
            _ if self.is_method && is_inexact => {
                format!("self.assertAlmostEqual({bare}, {expected})")
            }
            _ if self.is_method => format!("self.assertEqual({bare}, {expected})"),
            Value::Bool(true) if !found.is_atom => format!("assert {bare}"),
            Value::Bool(false) if !found.is_atom => format!("assert not {atom}"),
            Value::None | Value::Bool(_) => format!("assert {atom} is {expected}"),
            _ if is_inexact && self.file.style == Style::Pytest => {
                self.imports.insert(Import::of_module("pytest"));
                format!("assert {atom} == pytest.approx({expected})")
            }
            _ => format!("assert {atom} == {expected}"),
        };
        self.lines.push(line);
    }

    fn says(&mut self, found: &str, excerpt: &Excerpt) {
        let text = literal::string(excerpt.text());
        self.lines.push(match (excerpt, self.is_method) {
            (Excerpt::Whole(_), true) => format!("self.assertEqual({found}, {text})"),
            (Excerpt::Start(_), true) => format!("self.assertTrue({found}.startswith({text}))"),
            (Excerpt::Part(_), true) => format!("self.assertIn({text}, {found})"),
            (Excerpt::Whole(_), false) => format!("assert {found} == {text}"),
            (Excerpt::Start(_), false) => format!("assert {found}.startswith({text})"),
            (Excerpt::Part(_), false) => format!("assert {text} in {found}"),
        });
    }

    /// `field` leads from what `manager` gives to the exception or the warning.
    fn expect(&mut self, manager: &str, trouble: &Trouble, field: &str) -> Option<()> {
        if !self.is_method {
            self.imports.insert(Import::of_module("pytest"));
        }
        let class = literal::name(&trouble.class, &mut self.imports)?;
        let (caught, subject) = (self.unused("caught"), indented(&self.subject_alone()));
        match &trouble.message {
            None => self
                .lines
                .push(format!("with {manager}({class}):\n{subject}")),
            Some(message) => {
                self.lines
                    .push(format!("with {manager}({class}) as {caught}:\n{subject}"));
                self.says(&format!("str({caught}{field})"), message);
            }
        }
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

/// What is called, how, and what is expected of it: `parse_with_march`, `bump_raises_value_error`.
fn name(script: &Script, expectation: &Expectation, fault: &Fault) -> String {
    let text = script.text();
    let own = fault.function.as_ref().map(|it| &it.name);
    let own = own.filter(|name| syntax::words(&text).any(|word| word == *name));
    let callees = script
        .statements
        .iter()
        .rev()
        .filter_map(|it| it.callee.as_ref());
    let is_telling = |name: &&String| {
        ![
            "list", "len", "str", "set", "tuple", "dict", "sorted", "next",
        ]
        .contains(&name.as_str())
    };
    let called = own
        .or(callees.clone().find(is_telling))
        .or(fault.function.as_ref().map(|it| &it.name));
    let class = |trouble: &Trouble| {
        trouble
            .class
            .path
            .as_str()
            .rsplit('.')
            .next()
            .map(str::to_owned)
    };
    let expected = match expectation {
        Expectation::Equals(..) | Expectation::Says(..) if script.twist.is_some() => None,
        Expectation::Equals(place, _) | Expectation::Says(place, _) => {
            place.steps.iter().rev().find_map(|step| match step {
                Access::Attribute(name) => Some(name.clone()),
                _ => None,
            })
        }
        Expectation::Raises(trouble) | Expectation::Warns(trouble) if trouble.message.is_some() => {
            class(trouble).map(|class| format!("{class}_message"))
        }
        Expectation::Raises(trouble) => class(trouble).map(|class| format!("raises_{class}")),
        Expectation::Warns(_) => Some("warns".into()),
        Expectation::Prints(_) => Some("output".into()),
    };
    let subject = script.subject().uses.first();
    let parts = [called.or(subject).cloned(), expected, script.twist.clone()];
    let mut name = snake_case(&parts.into_iter().flatten().collect::<Vec<_>>().join("_"));
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('_') {
        "" => "result".into(),
        name => name.into(),
    }
}

/// Only ASCII letters and digits, with single underscores between words.
fn snake_case(text: &str) -> String {
    let mut spaced = String::new();
    for (character, before) in text.chars().zip(" ".chars().chain(text.chars())) {
        if character.is_ascii_uppercase() && before.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().collect::<Vec<_>>().join("_")
}
