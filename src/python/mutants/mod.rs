//! Mutants: small edits to a source, each of which a test should notice. Every one compiles.

pub mod accepted;
mod dead_stores;
mod definitions;
mod equivalents;
pub mod exempt;
mod fault;
mod omissions;
mod operators;
pub mod pieces;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::ops::{Range, RangeInclusive};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    Comprehension, DictItem, Expr, ExprCall, Pattern, Stmt, StmtClassDef, StmtFunctionDef,
    TypeParams,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

pub use fault::Fault;

use super::{Module, blocks, changes, last_line, last_name};
use accepted::Acceptance;
use definitions::Definitions;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutant {
    pub range: Range<usize>,
    pub to: String,
    pub line: u32,
    pub fault: Fault,
    /// The lines of its statement or, for a compound one, of the header.
    pub statement: RangeInclusive<u32>,
    /// The qualified name of the outermost function around it, else of its class or of what its statement assigns.
    pub scope: String,
    pub function: Option<Function>,
    /// Set if it is in a literal default of a function that no other is around.
    pub default_of: Option<Parameter>,
    is_statement: bool,
}

/// The outermost function around a mutant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// From the start of its first line.
    range: Range<usize>,
    pub lines: RangeInclusive<u32>,
    /// What must stand before it for it to compile inside its classes.
    headers: std::sync::Arc<str>,
}

/// A parameter that has a default.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    default: Range<usize>,
    /// The lines of its function.
    pub function: RangeInclusive<u32>,
}

#[derive(Debug, Clone, Default)]
pub struct Mutants {
    pub all: Vec<Mutant>,
    /// The lines of each `while` loop.
    pub loops: Vec<RangeInclusive<u32>>,
    pub acceptances: Vec<Acceptance>,
}

impl Mutant {
    /// The replacement, padded so that no later line moves.
    fn padded(&self, source: &str) -> String {
        let breaks = |text: &str| text.matches('\n').count();
        match "\n".repeat(breaks(&source[self.range.clone()]).saturating_sub(breaks(&self.to))) {
            padding if padding.is_empty() => self.to.clone(),
            padding if self.is_statement => format!("(None{padding})"),
            // The space keeps the last backslash from meeting the end of the file.
            padding if self.to.trim().is_empty() => padding.replace('\n', "\\\n") + " ",
            padding if ["in", "is", "not in", "is not"].contains(&self.to.trim()) => {
                format!("{} {}", self.to, padding.replace('\n', "\\\n"))
            }
            padding => format!("({}{padding})", self.to),
        }
    }
}

impl Parameter {
    /// The source of its default, with `mutant` in it.
    pub fn default_with(&self, source: &str, mutant: &Mutant) -> String {
        apply_within(source, self.default.clone(), mutant)
    }
}

impl Function {
    /// The function with `mutant` in it, as a source of its own.
    pub fn with(&self, source: &str, mutant: &Mutant) -> String {
        // Each line keeps its number.
        let lines_above = *self.lines.start() as usize - 1;
        let padding = "\n".repeat(lines_above.saturating_sub(self.headers.lines().count()));
        let text = apply_within(source, self.range.clone(), mutant);
        format!("{}{padding}{text}\n", self.headers)
    }
}

/// `source` with `mutant` in it.
pub fn apply(source: &str, mutant: &Mutant) -> String {
    apply_within(source, 0..source.len(), mutant)
}

fn apply_within(source: &str, part: Range<usize>, mutant: &Mutant) -> String {
    let (before, after) = (part.start..mutant.range.start, mutant.range.end..part.end);
    [&source[before], &mutant.padded(source), &source[after]].concat()
}

pub fn of(module: &Module<'_>) -> Mutants {
    let marks = module.marked_lines(&["claimcheck: ignore", "pragma: no mutate"]);
    let mut walk = Walk {
        module,
        marks,
        found: Mutants::default(),
        at: Surroundings::default(),
        bound: HashSet::new(),
        dead_stores: HashSet::new(),
        equivalents: HashSet::new(),
        character_sets: HashSet::new(),
        definitions: Definitions::of(module.body),
    };
    walk.found.acceptances = accepted::of(module);
    walk.visit_body(module.body);
    walk.found
        .all
        .sort_by_key(|mutant| (mutant.range.start, mutant.range.end));
    walk.found
}

/// Working it out runs no code and cannot fail, with any mutant in it.
fn is_plain_value(value: &Expr) -> bool {
    match value {
        Expr::UnaryOp(signed) => signed.operand.is_number_literal_expr(),
        Expr::Tuple(tuple) => tuple.iter().all(is_plain_value),
        Expr::List(list) => list.iter().all(is_plain_value),
        other => other.is_literal_expr(),
    }
}

/// What is around the node that is being visited.
#[derive(Clone, Default)]
struct Surroundings {
    statement: Option<RangeInclusive<u32>>,
    scope: String,
    /// The `class` lines around the node, without their bases.
    class_headers: String,
    function: Option<Function>,
    default_of: Option<Parameter>,
    /// Strings here are wording, which nobody should test.
    in_message: bool,
    /// The call that is the whole of its statement.
    discarded: Option<TextRange>,
}

struct Walk<'a> {
    module: &'a Module<'a>,
    marks: BTreeSet<u32>,
    found: Mutants,
    at: Surroundings,
    /// The current function's names that already have a value, so that an assignment to one can be removed.
    bound: HashSet<&'a str>,
    /// Where the assignments start whose value is never read.
    dead_stores: HashSet<TextSize>,
    /// The expressions whose own mutant would change nothing.
    equivalents: HashSet<TextRange>,
    /// The places where a string is taken character by character.
    character_sets: HashSet<TextRange>,
    definitions: Definitions<'a>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, range: TextRange, to: impl Into<String>, fault: Fault) {
        let (text, mut to, line) = (
            self.module.text,
            to.into(),
            self.module.line_at(range.start()),
        );
        let range = Range::<usize>::from(range);
        // `return[1]` must not become `returnNone`.
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let next = to.chars().chain(text[range.end..].chars()).next();
        if text[..range.start].ends_with(is_word) && next.is_some_and(is_word) {
            to.insert(0, ' ');
        }
        if text[range.end..].starts_with(is_word) && to.ends_with(is_word) {
            to.push(' ');
        }
        if !self.marks.contains(&line) {
            let Surroundings {
                statement,
                scope,
                function,
                default_of,
                ..
            } = self.at.clone();
            let (statement, is_statement) = (statement.unwrap_or(line..=line), to == "pass");
            self.found.all.push(Mutant {
                range,
                to,
                line,
                fault,
                statement,
                scope,
                function,
                default_of,
                is_statement,
            });
        }
    }

    fn indent(&self, node: impl Ranged) -> &'a str {
        last_line(&self.module.text[..node.start().into()])
    }

    /// Adds `name` to the scope, unless we are already inside a function.
    fn enter(&mut self, name: &str) {
        if self.at.function.is_none() {
            self.at.scope = [&self.at.scope, name]
                .join(".")
                .trim_start_matches('.')
                .to_owned();
        }
    }

    fn function(&mut self, function: &'a StmtFunctionDef) {
        self.enter(&function.name);
        function
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        for parameter in function.parameters.iter_non_variadic_params() {
            let Some(default) = parameter.default() else {
                continue;
            };
            if self.definitions.always_passes(function, parameter.name()) {
                continue;
            }
            let can_swap = self.at.function.is_none() && is_plain_value(default);
            self.at.default_of = can_swap.then(|| Parameter {
                name: parameter.name().to_string(),
                default: default.range().into(),
                function: self.module.lines(function),
            });
            self.visit_expr(default);
        }
        self.at.default_of = None;
        if self.at.function.is_none() {
            self.at.function = Some(self.standalone(function));
        }
        let parameters = function
            .parameters
            .iter()
            .map(|parameter| parameter.name().as_str());
        let outer = std::mem::replace(&mut self.bound, parameters.collect());
        self.dead_stores.extend(dead_stores::of(&function.body));
        self.visit_body(&function.body);
        self.bound = outer;
    }

    /// What must open the source before a definition with this indent: the enclosing classes, or
    /// else `if 1:` for one that is indented in some other block.
    fn headers(&self, indent: &str) -> &str {
        if self.at.class_headers.is_empty() && !indent.is_empty() {
            "if 1:\n"
        } else {
            &self.at.class_headers
        }
    }

    /// How to compile `function` apart from its module.
    fn standalone(&self, function: &StmtFunctionDef) -> Function {
        let indent = self.indent(function);
        Function {
            range: usize::from(function.start()) - indent.len()..function.end().into(),
            lines: self.module.lines(function),
            headers: self.headers(indent).into(),
        }
    }

    fn class(&mut self, class: &'a StmtClassDef) {
        self.enter(&class.name);
        let indent = self.indent(class);
        self.at.class_headers = format!("{}{indent}class {}:\n", self.headers(indent), class.name);
        for decorator in &class.decorator_list {
            self.visit_decorator(decorator);
        }
        for statement in &class.body {
            if !exempt::is_a_listing(class, statement) {
                self.visit_stmt(statement);
            }
        }
    }

    /// One clause of an `if`. An `else` has no condition.
    fn clause(&mut self, condition: Option<&'a Expr>, body: &'a [Stmt]) {
        if let Some(condition) = condition {
            if exempt::is_guard(condition) {
                return;
            }
            self.at.statement = Some(self.module.lines(condition));
            self.negate(condition);
            self.visit_expr(condition);
        }
        self.visit_body(body);
    }

    fn call(&mut self, call: &'a ExprCall) {
        if last_name(&call.func) == Some("cast") {
            // The first argument is a type.
            for value in call.arguments.args.iter().skip(1) {
                self.visit_expr(value);
            }
            return;
        }
        self.drop_method(call);
        self.visit_expr(&call.func);
        let in_message = self.at.in_message || exempt::makes_message(&call.func);
        let labels = usize::from(exempt::starts_with_a_label(call));
        let message_from = exempt::arguments_before_the_message(&call.func);
        for (position, value) in call.arguments.args.iter().enumerate().skip(labels) {
            self.at.in_message = in_message && position >= message_from;
            self.visit_expr(value);
        }
        for keyword in &call.arguments.keywords {
            if exempt::is_tuning(call, keyword) || exempt::describes_a_field(call, keyword) {
                continue;
            }
            self.at.in_message =
                in_message || keyword.arg.as_deref().is_some_and(exempt::is_message_name);
            self.drop_keyword(call, keyword);
            self.visit_expr(&keyword.value);
        }
    }

    fn entry(&mut self, DictItem { key, value }: &'a DictItem) {
        key.iter().for_each(|key| self.visit_expr(key));
        if !key
            .as_ref()
            .is_some_and(|key| exempt::is_message_entry(key, value))
        {
            self.visit_expr(value);
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => return self.function(function),
            Stmt::ClassDef(class) => return self.class(class),
            Stmt::If(branch) => {
                self.equivalents.extend(equivalents::boundaries(branch));
                self.clause(Some(&branch.test), &branch.body);
                for clause in &branch.elif_else_clauses {
                    self.clause(clause.test.as_ref(), &clause.body);
                }
                return;
            }
            Stmt::While(it) => {
                self.found.loops.push(self.module.lines(it));
                self.negate(&it.test);
            }
            Stmt::For(it) => self.character_sets.extend([it.iter.range()]),
            Stmt::Assert(assertion) => return self.visit_expr(&assertion.test),
            Stmt::Expr(it) => self.at.discarded = Some(it.value.range()),
            Stmt::Raise(_) => self.at.in_message = true,
            Stmt::Global(it) => self.bound.extend(it.names.iter().map(|name| name.as_str())),
            Stmt::Nonlocal(it) => self.bound.extend(it.names.iter().map(|name| name.as_str())),
            _ => {}
        }
        let target = match statement {
            Stmt::Assign(it) => it.targets.first(),
            Stmt::AnnAssign(it) if it.value.is_some() => Some(&*it.target),
            _ => None,
        };
        if let Some(name) = target.and_then(last_name) {
            self.enter(name);
            self.at.in_message |= exempt::is_message_name(name);
        }
        // Removing a name's first assignment only gives a NameError, which any test notices.
        let overwrites = target.is_some_and(|target| match target {
            Expr::Name(name) => {
                self.at.function.is_some() && !self.bound.insert(&name.id) && !self.at.in_message
            }
            other => other.is_attribute_expr() || other.is_subscript_expr(),
        });
        if overwrites {
            self.remove_assignment(statement);
        }
        self.mutate_statement(statement);
        visitor::walk_stmt(self, statement);
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let header = changes::header_lines(self.module, statement);
        let is_definition = statement.is_function_def_stmt() || statement.is_class_def_stmt();
        let is_marked = is_definition && self.marks.range(header.clone()).next().is_some()
            || blocks(statement).is_empty()
                && (self.marks.contains(header.start()) || self.marks.contains(header.end()));
        let is_dead = self.dead_stores.contains(&statement.start());
        let is_exempt = exempt::is_idle(statement) || exempt::styles_a_widget(statement);
        if !is_marked && !is_dead && !is_exempt {
            let outer = self.at.clone();
            self.at.statement = Some(header);
            self.statement(statement);
            self.at = outer;
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if exempt::is_opaque(expression) {
            return;
        }
        self.equivalents.extend(equivalents::within(expression));
        let characters = operators::character_set(expression);
        self.character_sets.extend(characters.map(Ranged::range));
        if !self.equivalents.contains(&expression.range()) {
            self.mutate_expression(expression);
        }
        let outer = self.at.in_message;
        match expression {
            Expr::Call(call) => self.call(call),
            Expr::Dict(entries) => entries.iter().for_each(|it| self.entry(it)),
            _ => visitor::walk_expr(self, expression),
        }
        self.at.in_message = outer;
    }

    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        self.character_sets.insert(comprehension.iter.range());
        comprehension
            .ifs
            .iter()
            .for_each(|condition| self.negate(condition));
        visitor::walk_comprehension(self, comprehension);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_type_params(&mut self, _: &'a TypeParams) {}

    // A pattern allows few expressions.
    fn visit_pattern(&mut self, _: &'a Pattern) {}
}
