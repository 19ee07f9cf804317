//! Whether a source could give different results from one run to the next.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Expr, Operator, Stmt, StmtImportFrom};

use super::{last_name, top_package};
use crate::sandbox::policy::Luck;

/// Each level includes the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chance {
    #[default]
    None,
    /// Randomness, the clock or threads.
    Runtime,
    /// The hash seed or the memory layout, which only a new interpreter changes.
    HashOrder,
}

/// The chance that the source's own text shows. The caller must judge the modules that it imports,
/// since only the caller knows which of them stand for the code under test.
pub fn of(body: &[Stmt], luck: &Luck) -> Chance {
    let mut walk = ChanceFinder {
        luck,
        found: Chance::None,
        takes_keys: false,
        has_set_operator: false,
    };
    walk.visit_body(body);
    if walk.takes_keys && walk.has_set_operator {
        Chance::HashOrder
    } else {
        walk.found
    }
}

struct ChanceFinder<'a> {
    luck: &'a Luck,
    found: Chance,
    /// `a.keys() & b` is a set. The keys may pass through variables first, so it is enough that the
    /// source has both `.keys` and a set operator anywhere.
    takes_keys: bool,
    has_set_operator: bool,
}

impl ChanceFinder<'_> {
    fn note(&mut self, chance: Chance) {
        self.found = self.found.max(chance);
    }

    fn name(&mut self, name: &str) {
        if self
            .luck
            .chance_names
            .iter()
            .chain(&self.luck.clock_names)
            .any(|risky| risky.eq_ignore_ascii_case(name))
        {
            self.note(Chance::Runtime);
        }
    }

    fn module(&mut self, name: &str) {
        if self.luck.chance_modules.iter().any(|risky| risky == name) {
            self.note(Chance::Runtime);
        }
    }

    fn import(&mut self, module: &str) {
        self.module(top_package(module));
        module.split('.').skip(1).for_each(|part| self.name(part));
    }

    fn import_from(&mut self, import: &StmtImportFrom) {
        let module = import.module.as_deref().unwrap_or_default();
        self.import(module);
        for Alias { name, .. } in &import.names {
            self.name(name);
            // After `from time import *`, any bare name could be a clock.
            if name == "*" && (module.contains("time") || module == "numpy") {
                self.note(Chance::Runtime);
            }
        }
    }
}

fn names_a_set_type(expression: &Expr) -> bool {
    last_name(expression).is_some_and(|name| name.to_ascii_lowercase().ends_with("set"))
}

fn is_set_operator(operator: Operator) -> bool {
    matches!(
        operator,
        Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::Sub
    )
}

/// Set operators on the keys or items of a dict give a set.
fn is_dict_view(expression: &Expr) -> bool {
    expression
        .as_call_expr()
        .is_some_and(|call| matches!(last_name(&call.func), Some("keys" | "items")))
}

/// The operands of a comparison or a call whose result is the same whatever order a set has.
fn order_blind_operands(expression: &Expr) -> Option<Vec<&Expr>> {
    const BLIND: [&str; 8] = [
        "len",
        "sorted",
        "bool",
        "assertEqual",
        "assertNotEqual",
        "assertSetEqual",
        "assertIn",
        "assertNotIn",
    ];
    match expression {
        Expr::Compare(compare) => Some(
            std::iter::once(&*compare.left)
                .chain(&compare.comparators)
                .collect(),
        ),
        Expr::Call(call)
            if call.arguments.keywords.is_empty()
                && last_name(&call.func).is_some_and(|it| BLIND.contains(&it)) =>
        {
            Some(
                call.arguments
                    .args
                    .iter()
                    .chain(call.func.as_attribute_expr().map(|method| &*method.value))
                    .collect(),
            )
        }
        _ => None,
    }
}

/// What a set is made from, or else the expression itself.
fn inside_set(expression: &Expr) -> Vec<&Expr> {
    match expression {
        Expr::Set(set) => set.elts.iter().collect(),
        Expr::Call(call)
            if matches!(
                call.func.as_name_expr().map(|it| it.id.as_str()),
                Some("set" | "frozenset")
            ) =>
        {
            call.arguments.args.iter().collect()
        }
        other => vec![other],
    }
}

impl<'a> Visitor<'a> for ChanceFinder<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => import
                .names
                .iter()
                .for_each(|alias| self.import(&alias.name)),
            Stmt::ImportFrom(import) if import.level == 0 => self.import_from(import),
            // Libraries such as pydantic turn a field's value into the type that it is annotated with.
            Stmt::ClassDef(class) => {
                let mut fields = class.body.iter().filter_map(Stmt::as_ann_assign_stmt);
                if fields.any(|field| any_over_expr(&field.annotation, &names_a_set_type)) {
                    self.note(Chance::HashOrder);
                }
                visitor::walk_stmt(self, statement);
            }
            // A docstring is prose.
            Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_operator(&mut self, operator: &'a Operator) {
        self.has_set_operator |= is_set_operator(*operator);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Some(operands) = order_blind_operands(expression) {
            return operands
                .into_iter()
                .flat_map(inside_set)
                .for_each(|operand| self.visit_expr(operand));
        }
        self.takes_keys |= last_name(expression) == Some("keys");
        let is_hashed = |name: &str| self.luck.hash_names.iter().any(|hashed| hashed == name);
        match expression {
            Expr::Set(_) | Expr::SetComp(_) => self.note(Chance::HashOrder),
            Expr::BinOp(it)
                if is_set_operator(it.op)
                    && (is_dict_view(&it.left) || is_dict_view(&it.right)) =>
            {
                self.note(Chance::HashOrder);
            }
            Expr::Name(name) if is_hashed(&name.id) => self.note(Chance::HashOrder),
            Expr::Name(name) if name.id.starts_with("tmp") => self.name(&name.id),
            Expr::Name(name) => self.module(&name.id),
            Expr::Attribute(it) if it.attr.contains('_') && is_hashed(&it.attr) => {
                self.note(Chance::HashOrder)
            }
            Expr::Attribute(attribute) => self.name(&attribute.attr),
            Expr::StringLiteral(string) => {
                string
                    .value
                    .to_str()
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .for_each(|word| self.name(word));
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}
