//! Which statements a change touches.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_text_size::Ranged;

use super::names::Names;
use super::{Module, blocks};

/// The lines of `new` that `old` does not have.
pub fn changed_lines(old: &str, new: &str) -> BTreeSet<u32> {
    fn without_trailing_space(text: &str) -> String {
        text.lines().flat_map(|it| [it.trim_end(), "\n"]).collect()
    }
    let (old, new) = (without_trailing_space(old), without_trailing_space(new));
    let mut options = diffy::DiffOptions::new();
    // With no context, a hunk's new lines are exactly those that were inserted.
    let patch = options.set_context_len(0).create_patch(&old, &new);
    let inserted = patch.hunks().iter().flat_map(|it| it.new_range().range());
    inserted.map(|line| line as u32).collect()
}

/// The lines of a statement or, for a compound one, of its header.
pub fn header_lines(module: &Module<'_>, statement: &Stmt) -> RangeInclusive<u32> {
    let inner = match statement {
        Stmt::FunctionDef(it) => it.body.first(),
        Stmt::ClassDef(it) => it.body.first(),
        _ => blocks(statement).first().and_then(|block| block.first()),
    };
    let first = module.line(statement);
    first..=inner.map_or(module.line_at(statement.end()), |inner| {
        first.max(module.line(inner) - 1)
    })
}

/// The text of the innermost of `statements` that holds `line`.
pub fn statement_at(text: &str, statements: &[RangeInclusive<u32>], line: u32) -> Option<String> {
    let lines = statements.iter().rfind(|lines| lines.contains(&line))?;
    let text: Vec<_> = text
        .lines()
        .skip(*lines.start() as usize - 1)
        .take(lines.clone().count())
        .collect();
    Some(text.join("\n").trim().trim_end_matches(':').to_owned())
}

/// The lines of each statement that does something when it runs.
pub fn statement_lines(module: &Module<'_>) -> Vec<RangeInclusive<u32>> {
    struct Walk<'a>(&'a Module<'a>, Vec<RangeInclusive<u32>>);

    impl<'a> StatementVisitor<'a> for Walk<'_> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            let is_inert = match statement {
                Stmt::Expr(it) => it.value.is_literal_expr(),
                Stmt::AnnAssign(it) => it.value.is_none(),
                Stmt::Global(_) | Stmt::Nonlocal(_) | Stmt::Pass(_) | Stmt::Try(_) => true,
                _ => false,
            };
            if !is_inert {
                self.1.push(header_lines(self.0, statement));
            }
            if let Stmt::If(it) = statement {
                let conditions = it
                    .elif_else_clauses
                    .iter()
                    .filter_map(|clause| clause.test.as_ref());
                self.1
                    .extend(conditions.map(|test| self.0.line(test)..=self.0.line_at(test.end())));
            }
            statement_visitor::walk_stmt(self, statement);
        }
    }

    let mut walk = Walk(module, Vec::new());
    walk.visit_body(module.body);
    walk.1
}

/// The globals that the top-level statement at `line` defines.
pub fn bound_at(module: &Module<'_>, line: u32) -> BTreeSet<String> {
    let Some(statement) = module
        .body
        .iter()
        .find(|statement| module.lines(statement).contains(&line))
    else {
        return BTreeSet::new();
    };
    let alone = Module {
        body: std::slice::from_ref(statement),
        lines: module.lines.clone(),
        ..*module
    };
    Names::of(&alone).globals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_inserted_lines_are_changed() {
        let changed = changed_lines("a\nb\nc\nd\ne", "x\na  \nc\ny\nz\ne\nw");
        assert_eq!(Vec::from_iter(changed), [1, 4, 5, 7]);
    }
}
