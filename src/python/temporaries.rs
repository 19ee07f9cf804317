//! Keeps objects alive to the end of an `assert`, as pytest's own rewriting does. claimcheck leaves that out because
//! it is slow, and `hash(C()) != hash(C())` would then fail: the second object takes the address of the first.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::edits::Edits;
use super::with_module;

const SHOW_ADDRESS: [&str; 4] = ["id", "hash", "repr", "str"];

/// `None` if no assertion in `test` needs it. No line moves.
pub fn kept(test: &str) -> Option<String> {
    let mut walk = Walk::default();
    with_module(test, |module| walk.visit_body(module.body)).ok()?;
    Some(walk.edits?.apply(test))
}

#[derive(Default)]
struct Walk {
    edits: Option<Edits>,
    /// The current assertion's.
    temporaries: Vec<TextRange>,
}

impl Visitor<'_> for Walk {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let Stmt::Assert(assertion) = statement else {
            return visitor::walk_stmt(self, statement);
        };
        self.temporaries.clear();
        self.visit_expr(&assertion.test);
        if self.temporaries.len() > 1 {
            let (edits, mut names) = (self.edits.get_or_insert_default(), String::new());
            for (number, temporary) in self.temporaries.iter().enumerate() {
                edits.insert(temporary.start(), format!("(__claimcheck_{number}__ := "));
                edits.insert(temporary.end(), ")");
                names += &format!("__claimcheck_{number}__ = ");
            }
            edits.insert(assertion.end(), format!("; {names}None"));
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Call(call)
                if call
                    .func
                    .as_name_expr()
                    .is_some_and(|name| SHOW_ADDRESS.contains(&&*name.id))
                    && let [object @ Expr::Call(_)] = &*call.arguments.args =>
            {
                self.temporaries.push(object.range());
            }
            // pytest looks no deeper than these.
            Expr::Compare(_)
            | Expr::BoolOp(_)
            | Expr::UnaryOp(_)
            | Expr::BinOp(_)
            | Expr::Call(_) => {
                visitor::walk_expr(self, expression);
            }
            _ => {}
        }
    }
}
