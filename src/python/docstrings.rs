//! Moves doctests from one version of a file to another. They are tests, though they live in the code.

use std::collections::HashMap;

use ruff_python_ast::Stmt;
use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_text_size::{Ranged, TextRange};

use super::{Module, last_line, statements_in_scope, with_module};

const PROMPT: &str = ">>>";

/// The start of the body of a module, class or function.
struct Opening {
    /// Its docstring, or the empty range where one would go.
    range: TextRange,
    indent: String,
}

/// `code`, with the docstrings that `examples` has wherever either has a doctest. `None` if that changes nothing.
pub fn with_doctests_of(code: &str, examples: &str) -> Option<String> {
    let (ours, theirs) = (
        with_module(code, openings).ok()?,
        with_module(examples, openings).ok()?,
    );
    let mut edits = Vec::new();
    for (name, our) in &ours {
        let Some(their) = theirs.get(name) else {
            continue;
        };
        let (old, new) = (&code[our.range], &examples[their.range]);
        let replacement = match (old, new) {
            _ if old == new || !(old.contains(PROMPT) || new.contains(PROMPT)) => continue,
            (_, "") => "''".to_owned(),
            ("", _) if our.indent.trim().is_empty() => format!("{new}\n{}", our.indent),
            // The body is on the line of its `def`.
            ("", _) => format!("{new}; "),
            _ => new.to_owned(),
        };
        edits.push((our.range, replacement));
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start()));
    let mut text = code.to_owned();
    for (range, replacement) in &edits {
        text.replace_range(std::ops::Range::<usize>::from(*range), replacement);
    }
    (!edits.is_empty()).then_some(text)
}

/// By qualified name, which is empty for the module.
fn openings(module: &Module<'_>) -> HashMap<String, Opening> {
    let mut found = HashMap::new();
    let mut pending = vec![(String::new(), module.body)];
    while let Some((name, body)) = pending.pop() {
        for statement in statements_in_scope(body) {
            match statement {
                Stmt::FunctionDef(it) => pending.push((format!("{name}.{}", it.name), &it.body)),
                Stmt::ClassDef(it) => pending.push((format!("{name}.{}", it.name), &it.body)),
                _ => {}
            }
        }
        if let Some(first) = body.first() {
            let range = if is_docstring_stmt(first) {
                first.range()
            } else {
                TextRange::empty(first.start())
            };
            let indent = last_line(&module.text[..first.start().into()]).to_owned();
            found.entry(name).or_insert(Opening { range, indent });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::with_doctests_of;

    #[test]
    fn the_code_stays_and_the_examples_move() {
        let examples =
            "class A:\n  def f(self):\n    '>>> new'\n    return 2\ndef g():\n  'Prose.'\n";
        for (code, wanted) in [
            (
                "class A:\n  def f(self):\n    return 1\n",
                Some("class A:\n  def f(self):\n    '>>> new'\n    return 1\n"),
            ),
            (
                "class A:\n  def f(self): return 1\n",
                Some("class A:\n  def f(self): '>>> new'; return 1\n"),
            ),
            ("def g():\n  '>>> old'\n", Some("def g():\n  'Prose.'\n")),
            ("def g():\n  'Other prose.'\ndef h():\n  '>>> gone'\n", None),
        ] {
            assert_eq!(with_doctests_of(code, examples).as_deref(), wanted);
        }
    }
}
