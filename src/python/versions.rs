//! Version constants. Raising one for a release changes no behaviour, unless the code reads it.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Expr, Stmt};

use super::{Module, last_name, meaning};

const NAMES: [&str; 3] = ["__version__", "__version_info__", "VERSION"];

/// Fingerprints of a module, with its version constants kept apart.
#[derive(Debug)]
pub struct Meaning {
    pub apart_from_versions: u64,
    versions: BTreeMap<String, u64>,
}

impl Meaning {
    pub fn of(module: &Module<'_>) -> Self {
        let mut others = Vec::new();
        let mut versions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for statement in module.body {
            match version_set_by(statement) {
                Some(name) => versions.entry(name).or_default().push(statement.clone()),
                None => others.push(statement.clone()),
            }
        }
        let versions = versions.into_iter();
        Self {
            apart_from_versions: meaning::fingerprint(&others),
            versions: versions
                .map(|(name, statements)| (name.to_owned(), meaning::fingerprint(&statements)))
                .collect(),
        }
    }
}

/// The version constants that were added, removed or given another value.
pub fn changed(old: &Meaning, new: &Meaning) -> BTreeSet<String> {
    let differs = |name: &&str| old.versions.get(*name) != new.versions.get(*name);
    NAMES
        .into_iter()
        .filter(differs)
        .map(String::from)
        .collect()
}

fn version_set_by(statement: &Stmt) -> Option<&str> {
    let target = match statement {
        Stmt::Assign(it) if it.targets.len() == 1 => &it.targets[0],
        Stmt::AnnAssign(it) => &it.target,
        _ => return None,
    };
    let name = target.as_name_expr()?.id.as_str();
    NAMES.contains(&name).then_some(name)
}

/// How a module uses some constants.
#[derive(Debug, Default)]
pub struct Reads {
    /// Decorators and default values count as part of their function.
    pub in_a_function: bool,
    /// The names that get their value from one of the constants, as in `AGENT = f"app/{VERSION}"`.
    pub derived: BTreeSet<String>,
}

impl Reads {
    pub fn of(module: &Module<'_>, constants: &BTreeSet<String>) -> Self {
        let mut walk = Walk {
            constants,
            functions_entered: 0,
            reads_seen: 0,
            reads: Self::default(),
        };
        walk.visit_body(module.body);
        walk.reads
    }
}

struct Walk<'a> {
    constants: &'a BTreeSet<String>,
    functions_entered: usize,
    reads_seen: usize,
    reads: Reads,
}

impl<'a> Visitor<'a> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let is_function = usize::from(statement.is_function_def_stmt());
        let reads_before = self.reads_seen;
        self.functions_entered += is_function;
        visitor::walk_stmt(self, statement);
        self.functions_entered -= is_function;
        if self.reads_seen > reads_before {
            let names = assigned_by(statement).into_iter().map(str::to_owned);
            self.reads.derived.extend(names);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if name_read_by(expression).is_some_and(|name| self.constants.contains(name)) {
            self.reads_seen += 1;
            self.reads.in_a_function |= self.functions_entered > 0;
        }
        let is_function = usize::from(expression.is_lambda_expr());
        self.functions_entered += is_function;
        visitor::walk_expr(self, expression);
        self.functions_entered -= is_function;
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        if self.constants.contains(alias.name.as_str()) {
            let other_name = alias.asname.as_ref().map(ToString::to_string);
            self.reads.derived.extend(other_name);
        }
    }
}

fn name_read_by(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(it) if it.ctx.is_load() => Some(it.id.as_str()),
        Expr::Attribute(it) if it.ctx.is_load() => Some(it.attr.as_str()),
        _ => None,
    }
}

fn assigned_by(statement: &Stmt) -> Vec<&str> {
    match statement {
        Stmt::Assign(it) => it.targets.iter().flat_map(names_in).collect(),
        Stmt::AnnAssign(it) => names_in(&it.target),
        Stmt::AugAssign(it) => names_in(&it.target),
        _ => Vec::new(),
    }
}

fn names_in(target: &Expr) -> Vec<&str> {
    match target {
        Expr::Tuple(it) => it.elts.iter().flat_map(names_in).collect(),
        Expr::Subscript(it) => names_in(&it.value),
        other => last_name(other).into_iter().collect(),
    }
}
