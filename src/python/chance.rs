//! Whether a source could give different results from one run to the next.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Expr, Operator, Stmt};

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

/// What the source's own text shows. Whether its imports are steady is for the caller to decide,
/// who knows which of them stand for the code under test.
pub fn of(body: &[Stmt], luck: &Luck) -> Chance {
    let mut walk = Walk {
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

struct Walk<'a> {
    luck: &'a Luck,
    found: Chance,
    /// A dict's keys can reach a set operator through any number of variables.
    takes_keys: bool,
    has_set_operator: bool,
}

impl Walk<'_> {
    fn note(&mut self, chance: Chance) {
        self.found = self.found.max(chance);
    }

    fn name(&mut self, name: &str) {
        if self
            .luck
            .chance_names
            .iter()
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

impl<'a> Visitor<'a> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => import
                .names
                .iter()
                .for_each(|alias| self.import(&alias.name)),
            Stmt::ImportFrom(import) if import.level == 0 => {
                import.module.iter().for_each(|module| self.import(module));
                for Alias { name, .. } in &import.names {
                    self.name(name);
                    // After `from time import *`, any bare name could be a clock.
                    if name == "*"
                        && import
                            .module
                            .as_deref()
                            .is_some_and(|it| it.contains("time") || it == "numpy")
                    {
                        self.note(Chance::Runtime);
                    }
                }
            }
            // Libraries build a field's value from its annotation.
            Stmt::ClassDef(class) => {
                let mut fields = class.body.iter().filter_map(Stmt::as_ann_assign_stmt);
                let is_set = |it: &Expr| {
                    last_name(it).is_some_and(|name| name.to_ascii_lowercase().ends_with("set"))
                };
                if fields.any(|field| any_over_expr(&field.annotation, &is_set)) {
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
        self.has_set_operator |= matches!(
            operator,
            Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::Sub
        );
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
                if matches!(
                    it.op,
                    Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::Sub
                ) && (is_dict_view(&it.left) || is_dict_view(&it.right)) =>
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
