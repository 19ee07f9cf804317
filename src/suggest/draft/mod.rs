//! Writes a script and an expectation as a test.

mod naming;
mod writer;

use std::collections::BTreeSet;

pub use naming::snake_case;

use self::writer::Writer;
use super::conventions::Conventions;
use super::expectation::Expectation;
use super::fault::Fault;
use super::layout::Line;
use super::literal::{self, Import, Imports};
use super::script::Script;
use super::test_file::{Style, TestFile};

/// A test that lacks only its final name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draft {
    /// The name that it would like, without `test_`.
    pub name: String,
    /// What it is about, in snake case.
    pub topic: String,
    imports: Imports,
    /// Those of them that go within the test, since another test of the file has the name for something else,
    /// or since pytest would take it for a test.
    local_imports: Imports,
    fixtures: Vec<String>,
    /// Set if it is a method of a class of its own.
    base_class: Option<String>,
    body: Vec<Line>,
    conventions: Conventions,
}

impl Draft {
    /// `None` if it would need a name that means something else in `file`.
    pub fn new(
        script: &Script,
        expectation: &Expectation,
        fault: &Fault,
        file: &TestFile,
    ) -> Option<Self> {
        let is_method = file.style == Style::Unittest
            || (file.style == Style::Plain && expectation.needs_a_framework());
        let mut writer = Writer::new(script, file, is_method);
        writer.assert(expectation)?;
        // The runner asks for an import only where the file does not have the thing itself.
        let is_shadowing = |it: &Import| it.from.is_some() && file.globals.contains(&it.name);
        if writer.imports.iter().any(is_shadowing) {
            return None;
        }
        writer.imports.retain(|it| !file.globals.contains(&it.name));
        let mut draft = Self::of_body(writer.lines, is_method, file);
        draft.imports.extend(writer.imports);
        let looks_like_a_test = |it: &&Import| {
            it.from.is_some() && (it.name.starts_with("test") || it.name.starts_with("Test"))
        };
        draft.local_imports = draft
            .imports
            .iter()
            .filter(looks_like_a_test)
            .cloned()
            .collect();
        draft.fixtures = writer.fixtures;
        draft.name = naming::name(script, expectation, fault);
        draft.topic = snake_case(fault.topic());
        Some(draft)
    }

    /// The test from which the runner runs scripts, so that they meet all that a test of `file` would.
    pub fn host(file: &TestFile) -> Self {
        let (fixtures, getter) = match file.style {
            Style::Pytest => (vec!["request".into()], "request.getfixturevalue"),
            Style::Unittest => (Vec::new(), "{'self': self}.get"),
            Style::Plain => (Vec::new(), "{}.get"),
        };
        let text = format!("__claimcheck__.run_scripts(globals(), {getter})");
        let body = vec![Line { depth: 0, text }];
        Self {
            name: "claimcheck_scripts".into(),
            fixtures,
            ..Self::of_body(body, file.style == Style::Unittest, file)
        }
    }

    fn of_body(body: Vec<Line>, is_method: bool, file: &TestFile) -> Self {
        let lacks_unittest =
            is_method && file.base_class.is_none() && !file.globals.contains("unittest");
        let base_class = file.base_class.as_deref().unwrap_or("unittest.TestCase");
        Self {
            name: String::new(),
            topic: String::new(),
            imports: Imports::from_iter(lacks_unittest.then(|| Import::of_module("unittest"))),
            local_imports: Imports::new(),
            fixtures: Vec::new(),
            base_class: is_method.then(|| base_class.to_owned()),
            body,
            conventions: file.conventions.clone(),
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

    /// Keeps to itself each import that would take a name from one of the `earlier` tests of its file.
    pub fn beside(mut self, earlier: &[Self]) -> Self {
        let clashes = |own: &&Import| {
            let mut others = earlier.iter().flat_map(Self::top_imports);
            others.any(|it| it.name == own.name && it.from != own.from)
        };
        self.local_imports
            .extend(self.imports.iter().filter(clashes).cloned());
        self
    }

    fn top_imports(&self) -> impl Iterator<Item = &Import> {
        self.imports.difference(&self.local_imports)
    }

    /// That of its class, if it has one, and that of its function.
    pub fn names(&self) -> Vec<String> {
        let class = (self.base_class.iter()).map(|_| self.conventions.class_name(&self.name));
        class.chain([format!("test_{}", self.name)]).collect()
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        (&self.body, &self.imports) == (&other.body, &other.imports)
    }

    pub fn code(&self) -> String {
        let name = &self.name;
        let headers = match &self.base_class {
            Some(base) => vec![
                format!("class {}({base}):", self.conventions.class_name(name)),
                format!("def test_{name}(self):"),
            ],
            None => vec![format!("def test_{name}({}):", self.fixtures.join(", "))],
        };
        let levels = headers.len();
        let headers = (0..).zip(headers).map(|(depth, text)| Line { depth, text });
        let local_imports = literal::import_statements(&self.local_imports).into_iter();
        let local_imports = local_imports.map(|text| Line { depth: 0, text });
        let body = local_imports.chain(self.body.clone()).map(|line| Line {
            depth: levels + line.depth,
            text: line.text,
        });
        let imports = literal::import_statements(self.top_imports()).into_iter();
        let imports: String = imports.map(|it| it + "\n").collect();
        let gap = if imports.is_empty() { "" } else { "\n\n" };
        imports + gap + &self.conventions.write(headers.chain(body))
    }
}
