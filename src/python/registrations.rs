//! Finds the statements that change something in another package, such as `codecs.register(search)` or
//! `stripe.api_key = key`. What they leave there outlives the test that runs them.

use std::collections::BTreeMap;

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, Stmt};

use super::{Module, last_name, top_package};

/// A call whose result is dropped changes something if a word of its name starts with one of these.
const VERBS: [&str; 20] = [
    "activate", "add", "append", "clear", "config", "connect", "del", "disable", "enable",
    "extend", "init", "insert", "install", "patch", "pop", "remove", "reset", "set", "update",
    "use",
];

/// By the first line of each such statement, the package that it changes.
pub type Registrations = BTreeMap<u32, String>;

pub fn find(module: &Module<'_>) -> Registrations {
    let mut all = Statements::default();
    all.visit_body(module.body);
    let packages: BTreeMap<_, _> = all.0.iter().flat_map(|it| imported_by(it)).collect();
    let registration = |statement: &&Stmt| {
        let mut roots = changed_by(statement).into_iter().filter_map(root_name);
        let package = roots.find_map(|name| packages.get(name))?;
        Some((module.line(*statement), (*package).to_owned()))
    };
    all.0.iter().filter_map(registration).collect()
}

#[derive(Default)]
struct Statements<'a>(Vec<&'a Stmt>);

impl<'a> StatementVisitor<'a> for Statements<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.0.push(statement);
        walk_stmt(self, statement);
    }
}

/// Each name that an absolute import binds, with its package.
fn imported_by(statement: &Stmt) -> Vec<(&str, &str)> {
    let (aliases, source) = match statement {
        Stmt::Import(import) => (&import.names, None),
        Stmt::ImportFrom(import) if import.level == 0 => (&import.names, import.module.as_ref()),
        _ => return Vec::new(),
    };
    let mut names = Vec::new();
    for alias in aliases {
        let bound = top_package(alias.asname.as_ref().unwrap_or(&alias.name));
        names.push((bound, top_package(source.unwrap_or(&alias.name))));
    }
    names
}

/// The expressions that stand for what a statement changes.
fn changed_by(statement: &Stmt) -> Vec<&Expr> {
    let (targets, value): (Vec<&Expr>, Option<&Expr>) = match statement {
        Stmt::Assign(it) => (it.targets.iter().collect(), Some(&it.value)),
        Stmt::AugAssign(it) => (vec![&it.target], None),
        Stmt::Delete(it) => (it.targets.iter().collect(), None),
        Stmt::Return(it) => (Vec::new(), it.value.as_deref()),
        Stmt::Expr(it) => (
            Vec::from_iter(changed_by_a_call(&it.value)),
            Some(&it.value),
        ),
        Stmt::FunctionDef(it) => {
            return registering(it.decorator_list.iter().map(|it| &it.expression));
        }
        Stmt::ClassDef(it) => {
            return registering(it.decorator_list.iter().map(|it| &it.expression));
        }
        _ => return Vec::new(),
    };
    let is_rebound = |target: &&Expr| target.is_name_expr() && !statement.is_expr_stmt();
    let changed = targets.into_iter().filter(|target| !is_rebound(target));
    changed.chain(registering(value)).collect()
}

fn changed_by_a_call(expression: &Expr) -> Option<&Expr> {
    let call = expression.as_call_expr()?;
    let name = last_name(&call.func)?;
    if matches!(name, "setattr" | "delattr") && call.func.is_name_expr() {
        return call.arguments.args.first();
    }
    let is_verb = |word: &str| VERBS.iter().any(|verb| word.starts_with(verb));
    name.split('_').any(is_verb).then_some(&call.func)
}

/// A function that registers something counts whatever becomes of its result.
fn registering<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<&'a Expr> {
    let says_so = |part: &Expr| last_name(part).is_some_and(|name| name.contains("register"));
    let registers = |expression: &&Expr| any_over_expr(expression, &says_so);
    expressions.into_iter().filter(registers).collect()
}

/// The `a` of `a.b().c[0]`.
fn root_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => root_name(&attribute.value),
        Expr::Subscript(subscript) => root_name(&subscript.value),
        Expr::Call(call) => root_name(&call.func),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::with_module;

    fn changed_package(statement: &str) -> Option<String> {
        let text = format!(
            "import lib, other.deep as deep\nfrom kit.tools import table, add_rule\nfrom . import ours\n\
             def f(mine):\n    {statement}\n"
        );
        with_module(&text, find).unwrap().into_values().next()
    }

    #[test]
    fn a_store_or_a_call_for_its_effect_changes_the_package() {
        for (statement, package) in [
            ("lib.level = 2", "lib"),
            ("lib.count += 1", "lib"),
            ("table['a'] = 1", "kit"),
            ("del deep.KNOWN[0]", "other"),
            ("add_rule(mine)", "kit"),
            ("lib.get_registry().setLimit(3)", "lib"),
            ("setattr(lib.Box, 'size', 1)", "lib"),
            ("return lib.register_type(mine)", "lib"),
            ("@lib.show.register\n    def g(it: int): pass", "lib"),
            ("import late\n    late.configure(debug=True)", "late"),
        ] {
            assert_eq!(
                changed_package(statement).as_deref(),
                Some(package),
                "{statement}"
            );
        }
    }

    #[test]
    fn using_a_package_or_changing_ones_own_things_does_not() {
        for statement in [
            "lib.dump(mine, out)",
            "total = lib.add(1, 2)",
            "table = {}",
            "mine.level = lib.LEVEL",
            "mine.append(lib.make())",
            "ours.register(mine)",
        ] {
            assert_eq!(changed_package(statement), None, "{statement}");
        }
    }
}
