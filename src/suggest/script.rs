//! A script is a few statements with no branch or loop. The last is its subject, which is observed.

use std::collections::BTreeSet;
use std::sync::Arc;

use ruff_python_ast::{CmpOp, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::literal::{self, Import, Imports};
use super::{layout, syntax};
use crate::python::names::Names;
use crate::python::{self, Module, last_name};
use crate::sandbox::observing::Program;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub text: String,
    pub binds: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    /// What it evaluates, if it is an expression or assigns to one name.
    pub value: Option<Expression>,
    /// Whether it may change an object that it uses.
    pub has_effects: bool,
    /// The name of the function that it calls last.
    pub callee: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expression {
    pub text: String,
    /// It needs no brackets before a dot or an operator.
    pub is_atom: bool,
    /// It is of the form `a == b`.
    pub is_equality: bool,
}

impl Statement {
    /// `None` unless `text` is one statement. A simple one is put on one line.
    pub fn parse(text: &str) -> Option<Arc<Self>> {
        let of_module = |module: &Module<'_>| match module.body {
            [Stmt::FunctionDef(_) | Stmt::ClassDef(_)] => Self::of(module),
            [only] if text.contains(['\n', '#']) && python::blocks(only).is_empty() => {
                python::with_module(&layout::on_one_line(module), Self::of).ok()?
            }
            _ => Self::of(module),
        };
        python::with_module(text, of_module).ok()?.map(Arc::new)
    }

    /// Whether it defines a function or a class.
    pub fn is_definition(&self) -> bool {
        self.text.contains('\n') && self.value.is_none()
    }

    /// `f(1)` for `x = f(1)`. Any other statement is as it is.
    pub fn without_target(&self) -> &str {
        self.value.as_ref().map_or(&self.text, |it| &it.text)
    }

    fn of(module: &Module<'_>) -> Option<Self> {
        let [statement] = module.body else {
            return None;
        };
        let value = match statement {
            Stmt::Expr(it) => Some(&*it.value),
            Stmt::Assign(it) if matches!(it.targets[..], [Expr::Name(_)]) => Some(&*it.value),
            _ => None,
        };
        let names = Names::of(module);
        let mut uses: BTreeSet<_> = names.global_uses.into_iter().map(|it| it.0).collect();
        if statement.is_aug_assign_stmt() || statement.is_delete_stmt() {
            uses.extend(names.globals.iter().cloned());
        }
        let all = syntax::expressions(module.body);
        let call = all.iter().find_map(|it| it.as_call_expr());
        Some(Self {
            text: module.text.to_owned(),
            binds: names.globals,
            uses,
            has_effects: value.is_none()
                || call.is_some()
                || all.iter().any(|it| it.is_subscript_expr()),
            callee: call.and_then(|it| last_name(&it.func)).map(str::to_owned),
            value: value.map(|value| Expression::of(value, module)),
        })
    }
}

/// `a.b()` for `len(a.b().c)`, say: what `outer` reads from or passes to a built-in function.
fn inner(outer: &Expr) -> Option<&Expr> {
    match outer {
        Expr::Attribute(it) => Some(&it.value),
        Expr::Subscript(it) => Some(&it.value),
        Expr::Call(it) => match &*it.func {
            Expr::Name(name) if syntax::is_builtin(&name.id) => it.arguments.args.first(),
            callee => Some(callee),
        },
        _ => None,
    }
}

impl Expression {
    /// The calls that it builds on, from the outermost: `a().b()` and `a()` for `len(a().b().c)`.
    pub fn inner_calls(&self) -> Vec<String> {
        let find = |module: &Module<'_>| {
            let whole = module.body.first().and_then(Stmt::as_expr_stmt);
            let chain =
                std::iter::successors(whole.and_then(|it| inner(&it.value)), |it| inner(it));
            let calls = chain.filter(|it| it.is_call_expr());
            calls.map(|it| module.slice(it).to_owned()).collect()
        };
        python::with_module(&self.text, find).unwrap_or_default()
    }

    fn of(expression: &Expr, module: &Module<'_>) -> Self {
        let is_atom = matches!(
            expression,
            Expr::Call(_)
                | Expr::Name(_)
                | Expr::Attribute(_)
                | Expr::Subscript(_)
                | Expr::List(_)
                | Expr::ListComp(_)
        );
        let text = module.slice(expression.range());
        let is_bare_tuple = expression
            .as_tuple_expr()
            .is_some_and(|it| !it.parenthesized);
        if is_bare_tuple {
            return Self::atom(format!("({text})"));
        }
        Self {
            text: text.to_owned(),
            is_atom,
            is_equality: (expression.as_compare_expr()).is_some_and(|it| it.ops[..] == [CmpOp::Eq]),
        }
    }

    pub fn atom(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_atom: true,
            is_equality: false,
        }
    }

    /// The source of its opposite. Any comparison but `in` keeps its operator, which may be what is tested.
    pub fn negated(&self) -> String {
        let turned = python::with_module(&self.text, |module| {
            let comparison = module
                .body
                .first()?
                .as_expr_stmt()?
                .value
                .as_compare_expr()?;
            let [operator @ (CmpOp::In | CmpOp::NotIn)] = comparison.ops[..] else {
                return None;
            };
            let between = TextRange::new(comparison.left.end(), comparison.comparators[0].start());
            let new = module
                .slice(between)
                .replace(operator.as_str(), operator.negate().as_str());
            Some(syntax::replaced(&self.text, vec![(between, new)]))
        });
        turned
            .ok()
            .flatten()
            .unwrap_or_else(|| format!("not {}", self.as_atom()))
    }

    pub fn as_atom(&self) -> String {
        match self.is_atom {
            true => self.text.clone(),
            false => format!("({})", self.text),
        }
    }
}

/// What statements may use besides the test file's globals.
#[derive(Debug, Clone, Default)]
pub struct Provisions {
    pub imports: Imports,
    pub fixtures: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct Script {
    /// Never empty.
    pub statements: Vec<Arc<Statement>>,
    pub provisions: Arc<Provisions>,
    /// How it differs from the test that it was taken from, for a name: "with_march".
    pub twist: Option<String>,
    /// How far its inputs are from any that a person wrote.
    pub oddness: u32,
}

impl Script {
    pub fn subject(&self) -> &Statement {
        &self.statements[self.statements.len() - 1]
    }

    pub fn set_up(&self) -> &[Arc<Statement>] {
        &self.statements[..self.statements.len() - 1]
    }

    pub fn text(&self) -> String {
        let lines: Vec<_> = self.statements.iter().map(|it| it.text.as_str()).collect();
        lines.join("\n")
    }

    pub fn with(&self, statements: Vec<Arc<Statement>>) -> Self {
        Self {
            statements,
            provisions: self.provisions.clone(),
            twist: self.twist.clone(),
            oddness: self.oddness,
        }
    }

    /// With `new` in place of one part of the statement at `position`. `None` if that does not parse.
    pub fn edited(&self, position: usize, part: TextRange, new: &str) -> Option<Self> {
        let mut statements = self.statements.clone();
        let text = syntax::replaced(&statements[position].text, vec![(part, new.to_owned())]);
        statements[position] = Statement::parse(&text)?;
        Some(self.with(statements))
    }

    pub fn uses(&self, name: &str) -> bool {
        self.statements.iter().any(|it| it.uses.contains(name))
    }

    pub fn binds(&self, name: &str) -> bool {
        self.statements.iter().any(|it| it.binds.contains(name))
    }

    pub fn fixtures(&self) -> Vec<String> {
        let fixtures = self.provisions.fixtures.iter();
        fixtures.filter(|it| self.uses(it)).cloned().collect()
    }

    pub fn imports(&self) -> impl Iterator<Item = &Import> {
        let imports = self.provisions.imports.iter();
        imports.filter(|it| self.uses(&it.name) && !self.binds(&it.name))
    }

    /// The variables that the subject may have changed.
    pub fn variables(&self) -> Vec<String> {
        let subject = self.subject();
        let is_set_up = |name: &&String| {
            self.set_up().iter().any(|it| it.binds.contains(*name))
                || (self.provisions.fixtures.contains(*name) && *name != "self")
        };
        let mut variables: BTreeSet<_> = subject.uses.iter().filter(is_set_up).collect();
        match subject.value {
            Some(_) => variables.retain(|it| !subject.binds.contains(*it)),
            None => variables.extend(&subject.binds),
        }
        // What a variable was made from may change through it, as a cache does through its function.
        for statement in self.set_up() {
            if statement.binds.iter().any(|it| variables.contains(it)) {
                variables.extend(statement.uses.iter().filter(is_set_up));
            }
        }
        variables.into_iter().cloned().collect()
    }

    pub fn program(&self) -> Program {
        let (subject, imports) = (self.subject(), literal::import_statements(self.imports()));
        let set_up = self.set_up().iter().map(|it| it.text.clone());
        Program {
            fixtures: self.fixtures(),
            set_up: imports.into_iter().chain(set_up).collect(),
            subject: subject.without_target().to_owned(),
            is_expression: subject.value.is_some(),
            variables: self.variables(),
        }
    }
}
