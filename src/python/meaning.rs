//! Fingerprints of code that ignore what cannot change its behaviour.

use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::{Expr, Parameter, Stmt, StmtAssign};

use super::{last_name, top_package};

/// Equal for statements that differ only in layout, comments, docstrings or typing.
pub fn fingerprint(body: &[Stmt]) -> u64 {
    let mut body = body.to_vec();
    Strip.strip(&mut body);
    Strip.visit_body(&mut body);
    super::fingerprint(&body)
}

pub fn is_type_checking(condition: &Expr) -> bool {
    last_name(condition) == Some("TYPE_CHECKING")
}

struct Strip;

impl Strip {
    fn strip(&self, body: &mut Vec<Stmt>) {
        let is_typing = |module: &str| {
            ["typing", "typing_extensions", "__future__"].contains(&top_package(module))
                || module == "collections.abc"
        };
        body.retain(|statement| match statement {
            Stmt::Import(it) => !it.names.iter().all(|alias| is_typing(&alias.name)),
            Stmt::ImportFrom(it) => !it.module.as_deref().is_some_and(is_typing),
            Stmt::If(it) => !is_type_checking(&it.test) || !it.elif_else_clauses.is_empty(),
            other => !is_docstring_stmt(other) && !other.is_pass_stmt(),
        });
    }
}

impl Transformer for Strip {
    fn visit_stmt(&self, statement: &mut Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                function.returns = None;
                self.strip(&mut function.body);
            }
            Stmt::ClassDef(class) => self.strip(&mut class.body),
            Stmt::AnnAssign(it) => {
                // A bare annotation declares a field of a dataclass, so its name stays.
                let value = it.value.take().unwrap_or_else(|| it.target.clone());
                let targets = vec![(*it.target).clone()];
                *statement = StmtAssign {
                    node_index: Default::default(),
                    range: it.range,
                    targets,
                    value,
                }
                .into();
            }
            _ => {}
        }
        transformer::walk_stmt(self, statement);
    }

    fn visit_parameter(&self, parameter: &mut Parameter) {
        parameter.annotation = None;
    }
}
