//! The definitions in a test file, each with a fingerprint and the names that it depends on.

use std::collections::{BTreeSet, HashMap};

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Decorator, Expr, ExprContext, Stmt, StmtExpr, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::chance::{self, Chance};
use super::{Module, last_name, meaning, statements_in_scope, top_package};
use crate::sandbox::policy::Luck;

/// Some code, without its own name.
#[derive(Debug, Clone, Default)]
pub struct Part {
    pub is_present: bool,
    pub fingerprint: u64,
    pub names: BTreeSet<String>,
    pub attributes: BTreeSet<String>,
    pub strings: BTreeSet<String>,
    pub chance: Chance,
}

#[derive(Debug, Clone, Default)]
pub struct Definition {
    pub code: Part,
    /// The decorators that make several tests of one.
    pub rows: Part,
    pub bases: Vec<String>,
    pub is_function_or_class: bool,
    pub line: u32,
    /// It is marked `# claimcheck: ignore`.
    pub ignored: bool,
}

#[derive(Debug, Clone)]
pub struct Import {
    /// The leading dots of a relative import.
    pub level: u32,
    pub module: String,
    /// `None` for the module itself.
    pub name: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// By qualified name: `helper`, `TestCache`, `TestCache.size`. Each statement that binds or alters the name.
    pub definitions: HashMap<String, Vec<Definition>>,
    /// By the name that they bind, which is `*` for all star imports.
    pub imports: Vec<(String, Import)>,
}

impl Outline {
    pub fn of(module: &Module<'_>, luck: &Luck) -> Self {
        let mut outline = Self::default();
        outline.add_scope(
            module,
            luck,
            &module.marked_lines(&["claimcheck: ignore"]),
            "",
            module.body,
        );
        outline
    }

    fn add_scope(
        &mut self,
        module: &Module<'_>,
        luck: &Luck,
        marks: &BTreeSet<u32>,
        prefix: &str,
        body: &[Stmt],
    ) {
        for statement in statements_in_scope(body) {
            let first = module.line(statement);
            let is_function_or_class =
                statement.is_function_def_stmt() || statement.is_class_def_stmt();
            let mut definition = Definition {
                line: first,
                is_function_or_class,
                ..Definition::default()
            };
            let is_marked = |last| {
                marks.range(first..=last).next().is_some()
                    || module.is_comment_line(first - 1, marks)
            };
            let names = match statement {
                Stmt::FunctionDef(function) => {
                    let (rows, others): (Vec<_>, _) = function
                        .decorator_list
                        .iter()
                        .cloned()
                        .partition(makes_rows);
                    let mut nameless = StmtFunctionDef {
                        decorator_list: others,
                        ..function.clone()
                    };
                    nameless.name.id = Default::default();
                    definition.code = Part::of(&[nameless.into()], luck);
                    definition.rows =
                        Part::of_expressions(rows.iter().map(|it| &it.expression), luck);
                    (definition.line, definition.ignored) = (
                        module.line(&function.name),
                        is_marked(module.line_at(function.end())),
                    );
                    vec![function.name.to_string()]
                }
                Stmt::ClassDef(class) => {
                    let (rows, others): (Vec<_>, Vec<_>) =
                        class.decorator_list.iter().partition(|it| makes_rows(it));
                    definition.code =
                        Part::of_expressions(others.iter().map(|it| &it.expression), luck);
                    definition.rows =
                        Part::of_expressions(rows.iter().map(|it| &it.expression), luck);
                    definition.bases = class
                        .bases()
                        .iter()
                        .map(|base| module.slice(base).to_owned())
                        .collect();
                    definition.ignored = is_marked(module.line(&class.name));
                    self.add_scope(
                        module,
                        luck,
                        marks,
                        &format!("{prefix}{}.", class.name),
                        &class.body,
                    );
                    // Used as a helper, a class is all of its body.
                    let whole = Definition {
                        code: Part::of(std::slice::from_ref(statement), luck),
                        is_function_or_class,
                        ..Definition::default()
                    };
                    self.definitions
                        .entry(format!("{prefix}{}()", class.name))
                        .or_default()
                        .push(whole);
                    vec![class.name.to_string()]
                }
                Stmt::Import(import) => {
                    self.imports.extend(import.names.iter().map(|alias| {
                        let bound = alias.asname.as_deref().unwrap_or(top_package(&alias.name));
                        (
                            bound.to_owned(),
                            Import {
                                level: 0,
                                module: alias.name.to_string(),
                                name: None,
                            },
                        )
                    }));
                    continue;
                }
                Stmt::ImportFrom(import) => {
                    self.imports.extend(import.names.iter().map(|alias| {
                        let module = import.module.as_deref().unwrap_or_default().to_owned();
                        let bound = alias.asname.as_ref().unwrap_or(&alias.name).to_string();
                        (
                            bound,
                            Import {
                                level: import.level,
                                module,
                                name: Some(alias.name.to_string()),
                            },
                        )
                    }));
                    continue;
                }
                Stmt::If(_) | Stmt::Try(_) => continue,
                other => {
                    definition.code = Part::of(std::slice::from_ref(other), luck);
                    Uses::of(std::slice::from_ref(other))
                        .altered
                        .into_iter()
                        .collect()
                }
            };
            for name in names {
                self.definitions
                    .entry(format!("{prefix}{name}"))
                    .or_default()
                    .push(definition.clone());
            }
        }
    }
}

fn makes_rows(decorator: &Decorator) -> bool {
    let has_params =
        |call: &ruff_python_ast::ExprCall| call.arguments.find_keyword("params").is_some();
    last_name(map_callable(&decorator.expression)) == Some("parametrize")
        || decorator.expression.as_call_expr().is_some_and(has_params)
}

impl Part {
    fn of(statements: &[Stmt], luck: &Luck) -> Self {
        let (fingerprint, chance) = (
            meaning::fingerprint(statements),
            chance::of(statements, luck),
        );
        Self {
            is_present: !statements.is_empty(),
            fingerprint,
            chance,
            ..Uses::of(statements).part
        }
    }

    fn of_expressions<'a>(expressions: impl Iterator<Item = &'a Expr>, luck: &Luck) -> Self {
        let statement = |it: &Expr| {
            StmtExpr {
                node_index: Default::default(),
                range: it.range(),
                value: it.clone().into(),
            }
            .into()
        };
        Self::of(&expressions.map(statement).collect::<Vec<_>>(), luck)
    }
}

#[derive(Default)]
struct Uses {
    part: Part,
    /// Names that are assigned, or whose value is changed as by `CASES.append(…)`.
    altered: BTreeSet<String>,
}

impl Uses {
    fn of(statements: &[Stmt]) -> Self {
        let mut uses = Self::default();
        uses.visit_body(statements);
        uses
    }

    fn alter(&mut self, target: &Expr) {
        match target {
            Expr::Name(name) => drop(self.altered.insert(name.id.to_string())),
            Expr::Attribute(it) => self.alter(&it.value),
            Expr::Subscript(it) => self.alter(&it.value),
            _ => {}
        }
    }
}

impl<'a> Visitor<'a> for Uses {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::Expr(it) = statement {
            match &*it.value {
                Expr::Call(call) if call.func.is_attribute_expr() => self.alter(&call.func),
                Expr::StringLiteral(_) => return,
                _ => {}
            }
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expression: &'a Expr) {
        let context = match expression {
            Expr::Name(name) => {
                self.part.names.insert(name.id.to_string());
                name.ctx
            }
            Expr::Attribute(attribute) => {
                self.part.attributes.insert(attribute.attr.to_string());
                attribute.ctx
            }
            Expr::Subscript(subscript) => subscript.ctx,
            Expr::StringLiteral(string) => {
                self.part.strings.insert(string.value.to_string());
                ExprContext::Load
            }
            Expr::FString(string) => {
                self.part.strings.extend(
                    string
                        .value
                        .elements()
                        .filter_map(|it| it.as_literal())
                        .map(|it| it.value.to_string()),
                );
                ExprContext::Load
            }
            _ => ExprContext::Load,
        };
        if context == ExprContext::Store {
            self.alter(expression);
        }
        visitor::walk_expr(self, expression);
    }
}
