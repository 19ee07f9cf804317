//! What the text of a variant says about where to look: the lines to reach, and the values that may matter.

mod circles;
mod clues;
mod signature;

use std::collections::BTreeSet;

use ruff_text_size::TextSize;

pub use circles::{Circles, Closeness};
pub use clues::Clues;
pub use signature::{Parameter, Signature};

use self::signature::Function;
use crate::python::{self, Module, changes};
use crate::sandbox::results::Lines;

#[derive(Debug, Default)]
pub struct Fault {
    pub file: String,
    /// The text of that file, without the fault.
    pub code: String,
    pub line: u32,
    /// The name under which a project imports the file.
    pub module: Option<String>,
    pub circles: Circles,
    pub clues: Clues,
    /// The function that it is in.
    pub function: Option<Signature>,
    /// The source of that function. It is empty if there is none.
    pub function_text: String,
    /// The parameter whose default it is in.
    pub parameter: Option<String>,
    /// All the functions of its file.
    pub signatures: Vec<Signature>,
}

/// Where in the code a variant differs.
struct Spot<'a> {
    module: &'a Module<'a>,
    /// The first character that differs.
    offset: TextSize,
    /// All the lines of the statements that differ.
    lines: BTreeSet<u32>,
    /// The function that it is in.
    function: Option<Function<'a>>,
}

impl Fault {
    /// `None` if the two do not differ, or `code` does not parse.
    pub fn between(file: &str, code: &str, variant: &str) -> Option<Self> {
        if code == variant {
            return None;
        }
        let pairs = code.bytes().zip(variant.bytes());
        let same = pairs.take_while(|(a, b)| a == b).count();
        let offset = TextSize::try_from(code.floor_char_boundary(same)).ok()?;
        let changed = changes::changed_lines(variant, code);
        let mut fault =
            python::with_module(code, |module| Self::at(file, module, offset, &changed)).ok()?;
        fault.clues.add_constants_of_variant(code, variant);
        Some(fault)
    }

    fn at(file: &str, module: &Module<'_>, offset: TextSize, changed: &BTreeSet<u32>) -> Self {
        let line = module.line_at(offset);
        let functions = Function::all_in(module.body);
        let mut around = functions.iter().copied();
        let spot = Spot {
            module,
            offset,
            lines: whole_statements(module, changed.iter().copied().chain([line]).collect()),
            function: around.find(|it| module.lines(it.node).contains(&line)),
        };
        Self {
            file: file.to_owned(),
            code: module.text.to_owned(),
            line,
            module: None,
            circles: Circles::around(&spot, &functions),
            clues: Clues::around(&spot),
            function: spot.function.map(|it| it.signature(module)),
            function_text: spot.function.map(|it| it.text(module)).unwrap_or_default(),
            parameter: spot.function.and_then(|it| it.parameter_at(offset)),
            signatures: functions.iter().map(|it| it.signature(module)).collect(),
        }
    }

    /// `None` if `run` has no line of its file.
    pub fn closeness(&self, run: &Lines) -> Option<Closeness> {
        self.circles.closeness(run.get(&self.file)?)
    }

    /// The faulty function, if a test may call it by its name.
    pub fn public_function(&self) -> Option<&Signature> {
        self.function.as_ref().filter(|it| it.is_public())
    }

    /// The optional parameters on which the faulty statement depends: its function's, and its constructor's.
    pub fn parameters_at_stake(&self) -> impl Iterator<Item = &Parameter> {
        let class = self.function.as_ref().and_then(|it| it.class.as_ref());
        let constructor = self.signatures.iter().find(|it| Some(&it.name) == class);
        let all = self.function.iter().chain(constructor);
        all.flat_map(|it| &it.parameters)
            .filter(|it| it.is_optional && self.clues.mentions(&it.name))
    }

    /// What a test of it is about: its class, or else its function, or else its module.
    pub fn topic(&self) -> &str {
        match &self.function {
            Some(function) => function.class.as_ref().unwrap_or(&function.name),
            None => {
                let module = self.module.as_deref().unwrap_or("module");
                module.rsplit('.').next().unwrap_or(module)
            }
        }
    }
}

/// `lines`, with the other lines of the statements that they are in.
fn whole_statements(module: &Module<'_>, lines: BTreeSet<u32>) -> BTreeSet<u32> {
    let statements = changes::statement_lines(module).into_iter();
    let touched = statements.filter(|it| lines.range(it.clone()).next().is_some());
    touched.flatten().chain(lines.iter().copied()).collect()
}
