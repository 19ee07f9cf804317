//! The module names under which a test expects to find the code.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprCall, Stmt, StmtImportFrom};
use ruff_text_size::{Ranged, TextRange};

use super::edits::Edits;
use super::names::Names;
use super::{Module, dotted, last_name, top_package};

/// Relative imports are turned into imports from this package.
const PARENT: &str = "_parent_package";

/// Modules that the test takes the code's names from, with those names. The runner lets each stand
/// for the code unless a real module of that name supplies them all.
pub type Candidates = BTreeMap<String, BTreeSet<String>>;

pub fn candidates(
    test: &Module<'_>,
    names: &Names,
    code_names: &BTreeSet<String>,
    edits: &mut Edits,
) -> Candidates {
    let (modules, paths, found, taken) = Default::default();
    let mut walk = Walk {
        code_names,
        edits,
        modules,
        paths,
        found,
        taken,
    };
    walk.visit_body(test.body);
    let mut unused: BTreeSet<_> = names.plain_imports.iter().map(String::as_str).collect();
    for (path, is_reflection) in std::mem::take(&mut walk.paths) {
        unused.remove(path[0]);
        if let Some(module) = walk.modules.get(path[0]) {
            let full = format!("{module}.{}", path[1..].join("."));
            let noted = walk.note_path(&full, module.split('.').count());
            walk.taken.extend(noted.filter(|_| !is_reflection));
        }
    }
    // A module that is only imported, or passed around whole, has nothing else that it could be.
    for module in unused {
        walk.found.entry(module.to_owned()).or_default();
    }
    // A test that uses both `softmax` and `scipy.special.softmax` compares two things, and one is not the code.
    for (module, name) in &walk.taken {
        if names.uses(name) && !names.globals.contains(name) {
            walk.found.remove(module);
        }
    }
    walk.found
}

struct Walk<'a> {
    code_names: &'a BTreeSet<String>,
    edits: &'a mut Edits,
    /// What each imported name refers to.
    modules: BTreeMap<&'a str, String>,
    /// Every `a.b.c` in the test, to be resolved once all imports are known, and whether it is only being patched.
    paths: Vec<(Vec<&'a str>, bool)>,
    found: Candidates,
    /// Each module and name that the test uses for its value, rather than to patch it.
    taken: Vec<(String, String)>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, module: &str, name: &str) {
        if module != "__main__" && module != "builtins" {
            self.found
                .entry(module.to_owned())
                .or_default()
                .insert(name.to_owned());
        }
    }

    /// In `shop.pricing.rate`, whatever stands before the first of the code's names is the module.
    fn note_path(&mut self, path: &str, known_module_parts: usize) -> Option<(String, String)> {
        let parts: Vec<_> = path.split('.').collect();
        let at =
            (known_module_parts..parts.len()).find(|&at| self.code_names.contains(parts[at]))?;
        let module = parts[..at].join(".");
        self.note(&module, parts[at]);
        Some((module, parts[at].to_owned()))
    }

    fn import_from(&mut self, import: &'a StmtImportFrom) {
        let written = import.module.as_deref();
        let mut module = written.unwrap_or_default().to_owned();
        if let (1.., Some(first)) = (import.level, import.names.first()) {
            module = written.map_or(PARENT.to_owned(), |written| format!("{PARENT}.{written}"));
            let names: Vec<_> = (import.names.iter())
                .map(|it| {
                    it.asname.as_ref().map_or(it.name.to_string(), |alias| {
                        format!("{} as {alias}", it.name)
                    })
                })
                .collect();
            let open = if &first.name == "*" { "" } else { "(" };
            self.edits.replace(
                import.range(),
                format!("from {module} import {open}{}", names.join(", ")),
            );
            self.edits
                .replace(TextRange::empty(import.end()), open.replace('(', ")"));
        }
        if import
            .names
            .iter()
            .any(|alias| self.code_names.contains(alias.name.as_str()))
        {
            self.edits
                .insert(import.end(), "; __claimcheck__.unbind_missing()");
        }
        for alias in &import.names {
            if &alias.name == "*" {
                self.found.entry(module.clone()).or_default();
            } else if self.code_names.contains(alias.name.as_str()) {
                self.note(&module, &alias.name);
                self.taken.push((module.clone(), alias.name.to_string()));
            } else {
                self.modules.insert(
                    alias.asname.as_ref().unwrap_or(&alias.name),
                    format!("{module}.{}", alias.name),
                );
            }
        }
    }

    /// `patch("shop.rate")`, `patch.object(shop, "rate")`, `monkeypatch.setattr(shop, "rate", 3)`.
    fn reflection(&mut self, call: &'a ExprCall) {
        let text = |index| {
            call.arguments
                .args
                .get(index)
                .and_then(Expr::as_string_literal_expr)
                .map(|it| it.value.to_str())
        };
        let function = last_name(&call.func).unwrap_or_default();
        if ![
            "patch", "object", "dict", "setattr", "getattr", "hasattr", "delattr",
        ]
        .contains(&function)
        {
            return;
        }
        match (
            text(0),
            call.arguments.args.first().and_then(dotted),
            text(1),
        ) {
            (Some(target), ..) => drop(self.note_path(target, 1)),
            (None, Some(owner), Some(name)) => {
                self.paths.push(([owner, vec![name]].concat(), true))
            }
            _ => {}
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let (package, whole) = (top_package(&alias.name), alias.name.as_str());
                    let (name, module) = alias
                        .asname
                        .as_deref()
                        .map_or((package, package), |name| (name, whole));
                    self.modules.insert(name, module.to_owned());
                }
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match (expression, dotted(expression)) {
            (Expr::Attribute(_), Some(path)) => return self.paths.push((path, false)),
            (Expr::Call(call), _) => self.reflection(call),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}
