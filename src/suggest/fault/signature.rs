//! How the functions of the faulty file can be called.

use ruff_python_ast::{Expr, ExprCall, Stmt, StmtClassDef, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use crate::python::{self, Module, last_name};
use crate::suggest::syntax::{self, Constant};

#[derive(Debug, Clone)]
pub struct Signature {
    /// What a call names: for a constructor, its class.
    pub name: String,
    /// Set for a method other than a constructor.
    pub class: Option<String>,
    pub is_property: bool,
    pub returns_a_value: bool,
    /// Without `self`, and with those that the function takes out of its `**kwargs`.
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: String,
    pub is_optional: bool,
    /// Its annotation, or else the type that the function's body treats it as.
    pub kind: Option<String>,
    pub default: Option<Constant>,
}

impl Signature {
    pub fn is_public(&self) -> bool {
        !self.name.starts_with('_')
    }

    pub fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|it| it.name == name)
    }

    pub fn required(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|it| !it.is_optional)
    }
}

/// A function, with the class that it is a method of.
#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub node: &'a StmtFunctionDef,
    pub class: Option<&'a StmtClassDef>,
}

impl<'a> Function<'a> {
    /// Those that no other function is around.
    pub fn all_in(body: &'a [Stmt]) -> Vec<Self> {
        Self::all_of(None, body)
    }

    fn all_of(class: Option<&'a StmtClassDef>, body: &'a [Stmt]) -> Vec<Self> {
        let of_statement = |statement: &'a Stmt| match statement {
            Stmt::FunctionDef(node) => vec![Self { node, class }],
            Stmt::ClassDef(inner) => Self::all_of(Some(inner), &inner.body),
            _ => Vec::new(),
        };
        let statements = python::statements_in_scope(body).into_iter();
        statements.flat_map(of_statement).collect()
    }

    pub fn called_as(&self) -> &'a str {
        match self.class {
            Some(class) if self.is_constructor() => &class.name,
            _ => &self.node.name,
        }
    }

    /// Its source from `def` on, which parses whatever its indent.
    pub fn text(&self, module: &Module<'_>) -> String {
        let from_its_name = TextRange::new(self.node.name.start(), self.node.end());
        format!("def {}", module.slice(from_its_name))
    }

    pub fn parameter_at(&self, offset: TextSize) -> Option<String> {
        let mut parameters = self.node.parameters.iter_non_variadic_params();
        let parameter = parameters.find(|it| it.range().contains_inclusive(offset))?;
        Some(parameter.name().to_string())
    }

    pub fn signature(&self, module: &Module<'_>) -> Signature {
        let takes_self = self.class.is_some() && !self.has_decorator("staticmethod");
        let body = syntax::expressions(&self.node.body);
        let declared = self.node.parameters.iter_non_variadic_params();
        let declared = declared.skip(usize::from(takes_self)).map(|it| Parameter {
            name: it.name().to_string(),
            is_optional: it.default().is_some(),
            kind: match it.annotation() {
                Some(annotation) => Some(module.slice(annotation).to_owned()),
                None => is_counted_with(it.name(), &body).then(|| "int".into()),
            },
            default: it.default().and_then(Constant::of),
        });
        let class = self.class.filter(|_| !self.is_constructor());
        let statements = python::statements_in_scope(&self.node.body).into_iter();
        let mut returns = statements.filter_map(Stmt::as_return_stmt);
        Signature {
            name: self.called_as().to_owned(),
            class: class.map(|it| it.name.to_string()),
            is_property: self.has_decorator("property"),
            returns_a_value: returns.any(|it| it.value.is_some()),
            parameters: declared.chain(self.undeclared_parameters()).collect(),
        }
    }

    /// Those that it reads as in `kwargs.pop("fill", 0)`.
    fn undeclared_parameters(&self) -> Vec<Parameter> {
        let Some(kwargs) = &self.node.parameters.kwarg else {
            return Vec::new();
        };
        let read_by = |call: &ExprCall| {
            let [owner, "pop" | "get" | "setdefault"] = python::dotted(&call.func)?[..] else {
                return None;
            };
            let key = call.arguments.args.first()?.as_string_literal_expr()?;
            (owner == kwargs.name.as_str()).then(|| Parameter {
                name: key.value.to_str().to_owned(),
                is_optional: true,
                kind: None,
                default: call.arguments.args.get(1).and_then(Constant::of),
            })
        };
        let calls = syntax::calls(&self.node.body);
        calls.into_iter().filter_map(read_by).collect()
    }

    fn is_constructor(&self) -> bool {
        matches!(self.node.name.as_str(), "__init__" | "__new__")
    }

    fn has_decorator(&self, ending: &str) -> bool {
        let decorators = self.node.decorator_list.iter();
        let mut names = decorators.filter_map(|it| last_name(&it.expression));
        names.any(|name| name.ends_with(ending))
    }
}

/// Whether `name` meets a whole number or a length in a sum or a comparison, as in `len(items) > name`.
fn is_counted_with(name: &str, body: &[&Expr]) -> bool {
    let is_count = |it: &Expr| match it {
        Expr::Call(call) => last_name(&call.func) == Some("len"),
        _ => matches!(Constant::of(it), Some(Constant::Int(_))),
    };
    let is_it = |it: &Expr| it.as_name_expr().is_some_and(|it| it.id == name);
    let mut pairs = body.iter().filter_map(|it| match it {
        Expr::BinOp(it) if it.op.is_add() || it.op.is_sub() => Some((&*it.left, &*it.right)),
        Expr::Compare(it) => Some((&*it.left, it.comparators.first()?)),
        _ => None,
    });
    pairs.any(|(a, b)| (is_it(a) && is_count(b)) || (is_count(a) && is_it(b)))
}
