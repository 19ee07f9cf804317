//! Takes the idle statements out of a block, and flattens what need not be nested.

use ruff_python_ast::{Alias, CmpOp, ExceptHandler, Expr, Stmt, StmtIf, UnaryOp};

use super::{conditions, may_act};
use crate::python::last_name;
use crate::python::mutants::exempt;

/// All the blocks that are directly in a statement.
pub fn of(statement: &mut Stmt) -> Vec<&mut Vec<Stmt>> {
    match statement {
        Stmt::FunctionDef(it) => vec![&mut it.body],
        Stmt::ClassDef(it) => vec![&mut it.body],
        Stmt::If(it) => {
            let others = it.elif_else_clauses.iter_mut().map(|it| &mut it.body);
            others.chain([&mut it.body]).collect()
        }
        Stmt::For(it) => vec![&mut it.body, &mut it.orelse],
        Stmt::While(it) => vec![&mut it.body, &mut it.orelse],
        Stmt::With(it) => vec![&mut it.body],
        Stmt::Match(it) => it.cases.iter_mut().map(|it| &mut it.body).collect(),
        Stmt::Try(it) => {
            let handlers = it.handlers.iter_mut();
            let handlers = handlers.map(|ExceptHandler::ExceptHandler(it)| &mut it.body);
            let others = [&mut it.body, &mut it.orelse, &mut it.finalbody];
            handlers.chain(others).collect()
        }
        _ => Vec::new(),
    }
}

/// The blocks inside `block` must have been simplified already.
pub fn simplify(block: &mut Vec<Stmt>) {
    for statement in std::mem::take(block) {
        push(block, statement);
    }
}

fn push(block: &mut Vec<Stmt>, statement: Stmt) {
    match statement {
        Stmt::If(branch) => push_branch(block, branch),
        // All that it tried was to import something.
        Stmt::Try(it) if it.body.is_empty() => block.extend([it.orelse, it.finalbody].concat()),
        Stmt::Return(_) => push_return(block, statement),
        other if is_idle(&other) => {}
        other => block.push(other),
    }
}

/// It joins any `if` before it that only returns something else.
fn push_return(block: &mut Vec<Stmt>, mut last: Stmt) {
    while let Some(Stmt::If(branch)) = block.last()
        && branch.elif_else_clauses.is_empty()
        && let Some(both) =
            conditions::as_one_statement(&branch.test, &branch.body, std::slice::from_ref(&last))
    {
        block.pop();
        last = both;
    }
    block.push(last);
}

/// `elif` becomes an `if` inside `else`, and an `else` after `return` or the like becomes what follows.
fn push_branch(block: &mut Vec<Stmt>, mut branch: StmtIf) {
    let mut clauses = std::mem::take(&mut branch.elif_else_clauses);
    let mut otherwise = Vec::new();
    let next = (!clauses.is_empty()).then(|| clauses.remove(0));
    let mut next = next.map(|mut clause| {
        let body = std::mem::take(&mut clause.body);
        match clause.test.take() {
            Some(test) => {
                let inner = StmtIf {
                    node_index: Default::default(),
                    range: clause.range,
                    test: test.into(),
                    body,
                    elif_else_clauses: clauses,
                };
                push_branch(&mut otherwise, inner);
            }
            None => otherwise = body,
        }
        clause
    });
    match holds_on_the_newest_python(&branch.test) {
        Some(true) => block.extend(branch.body),
        Some(false) => block.extend(otherwise),
        None if branch.body.is_empty() && otherwise.is_empty() && !may_act(&branch.test) => {}
        None if otherwise.is_empty() || branch.body.last().is_some_and(jumps) => {
            conditions::merge_nested(&mut branch);
            block.push(branch.into());
            otherwise.into_iter().for_each(|it| push(block, it));
        }
        None => {
            if let Some(both) = conditions::as_one_statement(&branch.test, &branch.body, &otherwise)
            {
                return block.push(both);
            }
            if let Some(clause) = &mut next {
                clause.body = otherwise;
            }
            branch.elif_else_clauses.extend(next);
            block.push(branch.into());
        }
    }
}

fn jumps(statement: &Stmt) -> bool {
    matches!(
        statement,
        Stmt::Return(_) | Stmt::Raise(_) | Stmt::Break(_) | Stmt::Continue(_)
    )
}

/// `None` unless the condition plainly sets old versions of Python apart from new ones.
fn holds_on_the_newest_python(condition: &Expr) -> Option<bool> {
    if !exempt::is_version_test(condition) {
        return None;
    }
    match condition {
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => {
            holds_on_the_newest_python(&it.operand).map(|it| !it)
        }
        Expr::Compare(it) if exempt::is_python_version(&it.left) => match it.ops[..] {
            [CmpOp::Gt | CmpOp::GtE] => Some(true),
            [CmpOp::Lt | CmpOp::LtE] => Some(false),
            _ => None,
        },
        other => match last_name(other)? {
            "PY2" => Some(false),
            "PY3" => Some(true),
            _ => None,
        },
    }
}

fn is_idle(statement: &Stmt) -> bool {
    // `import ujson as json` changes what the code that uses the name does.
    let keeps_its_name = |it: &Alias| it.asname.as_ref().is_none_or(|name| name.id == it.name.id);
    match statement {
        Stmt::Import(it) => it.names.iter().all(keeps_its_name),
        Stmt::ImportFrom(it) => it.names.iter().all(keeps_its_name),
        Stmt::Pass(_) => true,
        Stmt::Raise(_) => false,
        other => exempt::is_idle(other),
    }
}
