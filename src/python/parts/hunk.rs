//! The smallest piece of a change: one statement, clause or header, or a run that replaces another.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::role::Role;
use super::scope::{Owner, Scope, Symbol, Symbols};
use super::signature::Signature;
use super::statement::{Clause, Statement};
use super::undo::Edit;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Version {
    Old,
    New,
}

impl Version {
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    pub fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }
}

/// A position in [`Change::hunks`].
pub type HunkId = usize;

#[derive(Default)]
pub struct Change {
    pub hunks: Vec<Hunk>,
    old: Unchanged,
    new: Unchanged,
}

/// What the code outside all hunks binds and uses, in one version.
#[derive(Default)]
pub struct Unchanged {
    /// With the first line that binds each.
    pub bound: HashMap<Symbol, u32>,
    pub used: HashSet<Symbol>,
    pub annotated: HashSet<Symbol>,
    /// The names that functions read.
    read_by_functions: HashSet<Rc<str>>,
    /// For each name, those that are given a value from it on import.
    derived: HashMap<Rc<str>, Vec<Rc<str>>>,
}

impl Unchanged {
    /// Whether a function reads the name, or a constant made from it such as `AGENT = f"app/{VERSION}"`.
    pub fn is_read_by_a_function(&self, name: &str) -> bool {
        let mut seen = HashSet::new();
        let mut waiting = vec![name];
        while let Some(name) = waiting.pop() {
            if self.read_by_functions.contains(name) {
                return true;
            }
            if seen.insert(name) {
                waiting.extend(self.derived.get(name).into_iter().flatten().map(|it| &**it));
            }
        }
        false
    }
}

impl Change {
    pub fn unchanged(&self, version: Version) -> &Unchanged {
        match version {
            Version::Old => &self.old,
            Version::New => &self.new,
        }
    }

    /// Records a header or simple statement that is in both versions.
    pub fn keep(&mut self, version: Version, clause: &Clause) {
        let unchanged = match version {
            Version::Old => &mut self.old,
            Version::New => &mut self.new,
        };
        let symbols = &clause.symbols;
        for symbol in &symbols.bound {
            unchanged
                .bound
                .entry(symbol.clone())
                .or_insert(*clause.header_lines.start());
        }
        unchanged.used.extend(symbols.used.iter().cloned());
        unchanged
            .annotated
            .extend(symbols.annotated.iter().cloned());
        if clause.scope.is_in_function() {
            unchanged
                .read_by_functions
                .extend(symbols.used.iter().map(|it| it.name.clone()));
        } else if clause.body.is_empty() {
            for used in &symbols.used {
                let derived = unchanged.derived.entry(used.name.clone()).or_default();
                derived.extend(symbols.bound.iter().map(|it| it.name.clone()));
            }
        }
    }

    pub fn keep_whole(&mut self, version: Version, statement: &Statement) {
        for clause in statement
            .descendants()
            .into_iter()
            .flat_map(|it| &it.clauses)
        {
            self.keep(version, clause);
        }
    }
}

pub struct Hunk {
    /// A position in the list of files.
    pub file: usize,
    pub scope: Rc<Scope>,
    pub role: Role,
    pub old: Side,
    pub new: Side,
    /// In the new text.
    pub lines: RangeInclusive<u32>,
    pub reached_at: BTreeSet<u32>,
    /// What undoes it.
    pub edits: Vec<Edit>,
}

impl Hunk {
    pub fn side(&self, version: Version) -> &Side {
        match version {
            Version::Old => &self.old,
            Version::New => &self.new,
        }
    }

    /// The symbols that it binds in this version only.
    pub fn introduced(&self, version: Version) -> impl Iterator<Item = &Symbol> {
        let other = &self.side(version.other()).symbols.bound;
        self.side(version).symbols.bound.difference(other)
    }

    /// The version that has it, if it is a plain addition or removal.
    pub fn only_in(&self) -> Option<Version> {
        Version::BOTH
            .into_iter()
            .find(|it| self.side(it.other()).line.is_none())
    }
}

/// A hunk's code in one version.
#[derive(Default)]
pub struct Side {
    /// Where it starts, or `None` if this version has no code here.
    pub line: Option<u32>,
    pub symbols: Symbols,
    /// The fingerprints of its outermost statements.
    pub outermost: HashSet<u64>,
    /// The fingerprints of all its statements.
    pub statements: HashSet<u64>,
    /// The names that its outermost statements define, other than by import.
    pub defined: BTreeSet<Rc<str>>,
    /// The qualified names of the functions and classes in it.
    pub entities: BTreeSet<String>,
    /// Of a changed function header.
    pub signature: Option<Signature>,
}

impl Side {
    pub fn of_statements(statements: &[&Statement]) -> Self {
        let mut side = Self::default();
        for statement in statements {
            side.outermost.insert(statement.fingerprint);
            side.add_statement(statement);
            if statement.is_ordered() && statement.role != Role::Behaviour {
                side.defined.extend(defined_by(statement.first()));
            }
        }
        side
    }

    pub fn of_clauses(clauses: &[Clause]) -> Self {
        let mut side = Self::default();
        for clause in clauses {
            side.add_header(clause);
            clause.body.iter().for_each(|it| side.add_statement(it));
        }
        side
    }

    pub fn of_header(statement: &Statement, clause: &Clause) -> Self {
        let mut side = Self {
            signature: clause.signature.clone(),
            ..Self::default()
        };
        side.add_header(clause);
        if statement.is_function_or_class() {
            side.entities.insert(clause.scope.name.clone());
        }
        side
    }

    fn add_statement(&mut self, statement: &Statement) {
        for inner in statement.descendants() {
            inner.clauses.iter().for_each(|it| self.add_header(it));
            if inner.role != Role::Inert {
                self.statements.insert(inner.fingerprint);
            }
            if inner.is_function_or_class() {
                self.entities.insert(inner.first().scope.name.clone());
            }
        }
    }

    fn add_header(&mut self, clause: &Clause) {
        self.line.get_or_insert(*clause.header_lines.start());
        self.symbols.extend(&clause.symbols);
    }
}

fn defined_by(clause: &Clause) -> impl Iterator<Item = Rc<str>> {
    let visible = clause
        .symbols
        .bound
        .iter()
        .filter(|it| it.owner == Owner::AnyObject);
    visible.map(|it| it.name.clone())
}
