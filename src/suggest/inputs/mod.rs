//! Which inputs to try: each variation is a script with one thing changed.
//!
//! Each file here has the ideas for one kind of thing. An idea says how likely it is to show the fault,
//! which orders the search, and how odd it would look, which decides between the tests that are found.

mod calls;
mod collections;
pub mod guesses;
mod numbers;
mod patterns;
mod pieces;
mod precedents;
mod statements;
mod strings;

use std::sync::Arc;

use ruff_python_ast::Expr;
use ruff_text_size::{Ranged, TextRange};

use self::numbers::Boundaries;
use self::pieces::Pieces;
use self::precedents::Precedents;
use super::fault::Fault;
use super::literal::Import;
use super::script::{Script, Statement};
use super::syntax::{self, Constant};
use super::test_file::TestFile;
use crate::python::{self, Module};

/// How likely an idea is to show the fault, from the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// The faulty statement itself suggests it.
    High,
    Fair,
    Low,
}

impl Promise {
    /// One step less likely.
    fn lower(self) -> Self {
        match self {
            Self::High => Self::Fair,
            Self::Fair | Self::Low => Self::Low,
        }
    }

    /// `self` if the code around the fault gives a reason for the idea, and otherwise one step less.
    fn only_if(self, has_reason: bool) -> Self {
        if has_reason { self } else { self.lower() }
    }
}

/// Another text for a statement, or for one part of it.
#[derive(Debug, Clone)]
pub struct Idea {
    text: String,
    pub promise: Promise,
    /// For the test's name.
    twist: String,
    /// How unlikely a person is to write it: 1 for an everyday value, 3 for an edge case, and 5 or more for
    /// one that may make no sense.
    oddness: u32,
    import: Option<Import>,
}

impl Idea {
    fn new(text: impl Into<String>, promise: Promise, twist: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            promise,
            twist: twist.into(),
            oddness: 1,
            import: None,
        }
    }

    fn odd(self, oddness: u32) -> Self {
        Self { oddness, ..self }
    }

    fn applied_as(self, change: Change) -> Variation {
        Variation { idea: self, change }
    }
}

#[derive(Debug, Clone)]
pub struct Variation {
    pub idea: Idea,
    change: Change,
}

/// What is done with an idea. A statement is given by its position in the script.
#[derive(Debug, Clone, Copy)]
enum Change {
    Replace {
        statement: usize,
        part: TextRange,
    },
    /// The idea is a statement of its own.
    Insert {
        before: usize,
    },
    Remove {
        statement: usize,
    },
}

impl Variation {
    /// `None` if the result does not parse.
    pub fn of(&self, script: &Script) -> Option<Script> {
        let (idea, mut statements) = (&self.idea, script.statements.clone());
        let mut varied = match self.change {
            Change::Replace { statement, part } => script.edited(statement, part, &idea.text)?,
            Change::Insert { before } => {
                statements.insert(before, Statement::parse(&idea.text)?);
                script.with(statements)
            }
            Change::Remove { statement } => {
                statements.remove(statement);
                script.with(statements)
            }
        };
        if let Some(import) = idea.import.clone() {
            Arc::make_mut(&mut varied.provisions).imports.insert(import);
        }
        if !idea.twist.is_empty() {
            varied.twist = Some(idea.twist.clone());
        }
        varied.oddness += idea.oddness;
        Some(varied)
    }
}

/// What the variations of all the scripts of one search are made from.
pub struct Inputs<'a> {
    fault: &'a Fault,
    pieces: Pieces,
    precedents: Precedents,
}

/// What those of one script are made from.
struct Varier<'a> {
    script: &'a Script,
    fault: &'a Fault,
    pieces: &'a Pieces,
    precedents: &'a Precedents,
    boundaries: Boundaries,
}

impl<'a> Inputs<'a> {
    pub fn new(fault: &'a Fault, file: &TestFile, seeds: &[Script]) -> Self {
        Self {
            fault,
            pieces: Pieces::of(&fault.clues),
            precedents: Precedents::of(seeds, file),
        }
    }

    /// The most promising first, and within that, one for each place before a second for any.
    pub fn variations(&self, script: &Script) -> Vec<Variation> {
        let varier = Varier {
            script,
            fault: self.fault,
            pieces: &self.pieces,
            precedents: &self.precedents,
            boundaries: Boundaries::of(&self.fault.clues, script),
        };
        let mut ranked = Vec::new();
        for mut of_place in varier.by_place() {
            of_place.sort_by_key(|it| it.idea.promise);
            let mut times_met = [0; 3];
            for variation in of_place {
                let times = &mut times_met[variation.idea.promise as usize];
                ranked.push((*times, variation));
                *times += 1;
            }
        }
        ranked.sort_by_key(|(rank, it)| (it.idea.promise, *rank));
        ranked.into_iter().map(|(_, it)| it).collect()
    }
}

impl Varier<'_> {
    /// The variations of each thing that can change, from the end of the script.
    fn by_place(&self) -> Vec<Vec<Variation>> {
        let mut found = vec![self.beginnings(), self.continuations(), self.borrowings()];
        for (position, statement) in self.script.statements.iter().enumerate().rev() {
            let within = python::with_module(&statement.text, |it| self.within(it, position));
            found.extend(within.into_iter().flatten());
        }
        found.push(self.repeats_and_omissions());
        found
    }

    /// The variations of each part of one statement.
    fn within(&self, module: &Module<'_>, statement: usize) -> Vec<Vec<Variation>> {
        let mut found = Vec::new();
        let mut add = |part: TextRange, mut ideas: Vec<Idea>| {
            ideas.retain(|idea| idea.text != module.slice(part));
            let change = Change::Replace { statement, part };
            found.push(ideas.into_iter().map(|it| it.applied_as(change)).collect());
        };
        let all = syntax::expressions(module.body);
        for expression in &all {
            let mut ideas = self.for_expression(expression, module);
            // `{1: "a", 1: "b"}` runs, but nobody writes it.
            let rivals = collections::other_keys(expression, &all);
            ideas.retain(|idea| !rivals.contains(&idea.text));
            add(expression.range(), ideas);
            for (argument, value) in expression
                .as_call_expr()
                .iter()
                .flat_map(|it| precedents::arguments_of(it))
            {
                let elsewhere = self.precedents.values_of(&argument);
                let ideas = elsewhere.map(|text| Idea::new(text, Promise::Low, "").odd(2));
                add(value.range(), ideas.collect());
            }
        }
        found
    }

    fn for_expression(&self, expression: &Expr, module: &Module<'_>) -> Vec<Idea> {
        match expression {
            _ if let Some(constant) = Constant::of(expression) => self.for_constant(&constant),
            Expr::List(it) if it.ctx.is_load() => self.for_sequence(expression, module),
            Expr::Tuple(it) if it.ctx.is_load() => self.for_sequence(expression, module),
            Expr::Dict(_) => self.for_dict(expression, module),
            Expr::Set(_) => collections::with_fewer_items(expression, module),
            Expr::Compare(it) => numbers::for_comparison(it, module),
            Expr::Call(call) => self.for_call(call, module),
            _ => Vec::new(),
        }
    }

    fn for_constant(&self, constant: &Constant) -> Vec<Idea> {
        let mut ideas = match constant {
            Constant::Bool(value) => {
                let other = Constant::Bool(!value).source();
                return vec![Idea::new(&other, Promise::Fair, format!("with_{other}"))];
            }
            // Nothing says what else it could be. What other tests pass in its place is tried anyway.
            Constant::None => return Vec::new(),
            Constant::Int(number) => self.for_int(*number),
            Constant::Float(number) => self.for_float(*number),
            Constant::Str(text) => self.for_string(text, strings::Spelling::Text),
            Constant::Bytes(data) => match std::str::from_utf8(data) {
                Ok(text) => self.for_string(text, strings::Spelling::Bytes),
                Err(_) => Vec::new(),
            },
        };
        if self.fault.clues.nearest.contains(&Constant::None) {
            ideas.push(Idea::new("None", Promise::Fair, "with_none").odd(4));
        }
        ideas
    }
}
