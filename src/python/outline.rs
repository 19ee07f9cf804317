//! The definitions in a test file, each with a fingerprint and the names that it depends on.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    Decorator, Expr, ExprContext, Stmt, StmtClassDef, StmtExpr, StmtFunctionDef, StmtImport,
    StmtImportFrom,
};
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
        let mut builder = Builder {
            module,
            luck,
            ignore_marks: module.marked_lines(&["claimcheck: ignore"]),
            outline: Self::default(),
        };
        builder.add_scope("", module.body);
        builder.outline
    }
}

struct Builder<'a> {
    module: &'a Module<'a>,
    luck: &'a Luck,
    /// The lines with a `# claimcheck: ignore` comment.
    ignore_marks: BTreeSet<u32>,
    outline: Outline,
}

impl Builder<'_> {
    /// `prefix` qualifies the names in `body`: it is empty at the top level, and `TestCache.` in that class.
    fn add_scope(&mut self, prefix: &str, body: &[Stmt]) {
        for statement in statements_in_scope(body) {
            match statement {
                Stmt::FunctionDef(function) => self.add_function(prefix, function),
                Stmt::ClassDef(class) => self.add_class(prefix, class, statement),
                Stmt::Import(import) => self.add_import(import),
                Stmt::ImportFrom(import) => self.add_import_from(import),
                // The statements in their blocks come next, each on its own.
                Stmt::If(_) | Stmt::Try(_) => {}
                other => self.add_statement(prefix, other),
            }
        }
    }

    fn define(&mut self, name: String, definition: Definition) {
        let definitions = self.outline.definitions.entry(name).or_default();
        definitions.push(definition);
    }

    /// Whether these lines carry the mark, or a comment on the line above them does.
    fn is_ignored(&self, lines: RangeInclusive<u32>) -> bool {
        let above = lines.start() - 1;
        self.ignore_marks.range(lines).next().is_some()
            || self.module.is_comment_line(above, &self.ignore_marks)
    }

    fn add_function(&mut self, prefix: &str, function: &StmtFunctionDef) {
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
        let definition = Definition {
            code: Part::of(&[nameless.into()], self.luck),
            rows: Part::of_decorators(&rows, self.luck),
            bases: Vec::new(),
            is_function_or_class: true,
            line: self.module.line(&function.name),
            ignored: self.is_ignored(self.module.lines(function)),
        };
        self.define(format!("{prefix}{}", function.name), definition);
    }

    fn add_class(&mut self, prefix: &str, class: &StmtClassDef, statement: &Stmt) {
        let name = format!("{prefix}{}", class.name);
        let (rows, others): (Vec<_>, _) =
            class.decorator_list.iter().cloned().partition(makes_rows);
        let line = self.module.line(class);
        let bases = class.bases().iter().map(|base| self.module.slice(base));
        let header = Definition {
            code: Part::of_decorators(&others, self.luck),
            rows: Part::of_decorators(&rows, self.luck),
            bases: bases.map(String::from).collect(),
            is_function_or_class: true,
            line,
            ignored: self.is_ignored(line..=self.module.line(&class.name)),
        };
        self.add_scope(&format!("{name}."), &class.body);
        // Used as a helper, a class is all of its body.
        let whole = Definition {
            code: Part::of(std::slice::from_ref(statement), self.luck),
            is_function_or_class: true,
            ..Definition::default()
        };
        self.define(format!("{name}()"), whole);
        self.define(name, header);
    }

    fn add_import(&mut self, statement: &StmtImport) {
        for alias in &statement.names {
            let bound = alias.asname.as_deref().unwrap_or(top_package(&alias.name));
            let import = Import {
                level: 0,
                module: alias.name.to_string(),
                name: None,
            };
            self.outline.imports.push((bound.to_owned(), import));
        }
    }

    fn add_import_from(&mut self, statement: &StmtImportFrom) {
        for alias in &statement.names {
            let bound = alias.asname.as_ref().unwrap_or(&alias.name);
            let import = Import {
                level: statement.level,
                module: statement.module.as_deref().unwrap_or_default().to_owned(),
                name: Some(alias.name.to_string()),
            };
            self.outline.imports.push((bound.to_string(), import));
        }
    }

    /// Any other statement counts as a definition of each name that it assigns or alters.
    fn add_statement(&mut self, prefix: &str, statement: &Stmt) {
        let code = std::slice::from_ref(statement);
        let definition = Definition {
            code: Part::of(code, self.luck),
            line: self.module.line(statement),
            ..Definition::default()
        };
        for name in Uses::of(code).altered {
            self.define(format!("{prefix}{name}"), definition.clone());
        }
    }
}

/// Whether the decorator makes several tests of one: `parametrize`, or a fixture's `params`.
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

    fn of_decorators(decorators: &[Decorator], luck: &Luck) -> Self {
        let statements: Vec<_> = decorators.iter().map(as_statement).collect();
        Self::of(&statements, luck)
    }
}

fn as_statement(decorator: &Decorator) -> Stmt {
    Stmt::Expr(StmtExpr {
        node_index: Default::default(),
        range: decorator.expression.range(),
        value: decorator.expression.clone().into(),
    })
}

/// Collects the names, attributes and strings that some code mentions.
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
