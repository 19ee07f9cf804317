//! What is there only for a type checker.

use ruff_python_ast::helpers::{is_docstring_stmt, map_subscript};
use ruff_python_ast::{Alias, CmpOp, Decorator, Expr, ExprCall, Stmt, StmtClassDef};

use crate::python::mutants::exempt;
use crate::python::{dotted, last_name, meaning};

const TYPING_MODULES: [&str; 2] = ["typing", "typing_extensions"];

/// Which names a module takes from `typing`. Other libraries have a `cast` that converts its value, and a
/// `Protocol` whose empty methods override real ones.
pub struct Typing {
    has_cast: bool,
    has_protocol: bool,
}

impl Typing {
    pub fn of(module: &[Stmt]) -> Self {
        let has = |name: &str| {
            let mut imports = module.iter().filter_map(Stmt::as_import_from_stmt);
            let is_it = |it: &Alias| &it.name == name && it.asname.is_none();
            let last = imports.rfind(|it| it.names.iter().any(is_it));
            last.and_then(|it| it.module.as_deref())
                .is_some_and(|it| TYPING_MODULES.contains(&it))
        };
        Self {
            has_cast: has("cast"),
            has_protocol: has("Protocol"),
        }
    }

    /// Whether the call only tells a type checker what its value is.
    pub fn is_cast(&self, call: &ExprCall) -> bool {
        let is_bare = call.func.as_name_expr().is_some_and(|it| it.id == "cast");
        meaning::call_is_cast(call) || (self.has_cast && is_bare && call.arguments.args.len() == 2)
    }

    pub fn only_describes(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::Assign(it) => exempt::is_type(&it.value),
            Stmt::Assert(it) => rules_out_none(&it.test),
            Stmt::ClassDef(it) => self.is_a_bare_protocol(it),
            _ => false,
        }
    }

    /// A protocol in which no method has a body. A `TypedDict` is not such a class, since validators read its fields.
    fn is_a_bare_protocol(&self, class: &StmtClassDef) -> bool {
        let mut bases = Vec::from_iter(class.bases().iter().map(map_subscript));
        bases.retain(|it| last_name(it) != Some("Generic"));
        // With `@runtime_checkable`, `isinstance` goes by the names of the methods.
        matches!(bases[..], [base] if self.is_protocol(base))
            && class.decorator_list.is_empty()
            && class.body.iter().all(is_a_stub)
    }

    fn is_protocol(&self, base: &Expr) -> bool {
        match dotted(base).as_deref() {
            Some(["Protocol"]) => self.has_protocol,
            Some([module, "Protocol"]) => *module == "t" || TYPING_MODULES.contains(module),
            _ => false,
        }
    }
}

/// `assert value is not None`.
fn rules_out_none(condition: &Expr) -> bool {
    condition.as_compare_expr().is_some_and(|it| {
        matches!(
            (&it.ops[..], &it.comparators[..]),
            ([CmpOp::IsNot], [Expr::NoneLiteral(_)])
        )
    })
}

fn is_a_stub(statement: &Stmt) -> bool {
    // `@abstractmethod` binds a subclass, and `@property` stops it from setting the attribute.
    let is_overload = |it: &Decorator| last_name(&it.expression) == Some("overload");
    match statement {
        Stmt::FunctionDef(it) => {
            it.decorator_list.iter().all(is_overload) && it.body.iter().all(is_a_stub)
        }
        Stmt::AnnAssign(it) => it.value.is_none(),
        Stmt::Expr(it) if it.value.is_ellipsis_literal_expr() => true,
        other => other.is_pass_stmt() || is_docstring_stmt(other),
    }
}
