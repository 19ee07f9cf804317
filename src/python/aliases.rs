//! The module names under which a test expects to find the code.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprCall, Stmt, StmtImportFrom};
use ruff_text_size::Ranged;

use super::edits::Edits;
use super::names::Names;
use super::{Module, dotted, last_name, top_package};

/// Relative imports are turned into imports from this package.
const PARENT: &str = "_parent_package";
/// Functions that reach an attribute through its name in a string.
const REFLECTION: [&str; 7] = [
    "patch", "object", "dict", "setattr", "getattr", "hasattr", "delattr",
];

/// Modules that the test takes the code's names from, with those names. The runner lets each stand
/// for the code unless a real module of that name supplies them all.
pub type Candidates = BTreeMap<String, BTreeSet<String>>;

pub fn candidates(
    test: &Module<'_>,
    names: &Names,
    code_names: &BTreeSet<String>,
    edits: &mut Edits,
) -> Candidates {
    let mut walk = Walk {
        code_names,
        edits,
        modules: BTreeMap::new(),
        paths: Vec::new(),
        found: Candidates::new(),
        taken: Vec::new(),
    };
    walk.visit_body(test.body);
    let mut unused: BTreeSet<_> = names.plain_imports.iter().map(String::as_str).collect();
    for DottedPath { parts, usage } in std::mem::take(&mut walk.paths) {
        unused.remove(parts[0]);
        let Some(module) = walk.modules.get(parts[0]) else {
            continue;
        };
        let full = format!("{module}.{}", parts[1..].join("."));
        let member = walk.note_path(&full, module.split('.').count());
        if usage == Usage::Value {
            walk.taken.extend(member);
        }
    }
    // A module that is only imported, or passed around whole, can only be meant as the code.
    for module in unused {
        walk.found.entry(module.to_owned()).or_default();
    }
    // A test that uses both `softmax` and `scipy.special.softmax` compares two things, and one is not the code.
    for Member { module, name } in &walk.taken {
        if names.uses(name) && !names.globals.contains(name) {
            walk.found.remove(module);
        }
    }
    walk.found
}

/// An `a.b.c` in the test.
struct DottedPath<'a> {
    parts: Vec<&'a str>,
    usage: Usage,
}

#[derive(PartialEq)]
enum Usage {
    Value,
    /// It is named to a function such as `patch` or `getattr`.
    Reflection,
}

/// One of the code's names, and the module in which the test looks for it.
struct Member {
    module: String,
    name: String,
}

struct Walk<'a> {
    code_names: &'a BTreeSet<String>,
    edits: &'a mut Edits,
    /// What each imported name refers to.
    modules: BTreeMap<&'a str, String>,
    /// Every `a.b.c` in the test, to be resolved once all imports are known.
    paths: Vec<DottedPath<'a>>,
    found: Candidates,
    /// Each module and name that the test uses for its value, rather than to patch it.
    taken: Vec<Member>,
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
    fn note_path(&mut self, path: &str, known_module_parts: usize) -> Option<Member> {
        let parts: Vec<_> = path.split('.').collect();
        let at =
            (known_module_parts..parts.len()).find(|&at| self.code_names.contains(parts[at]))?;
        let module = parts[..at].join(".");
        self.note(&module, parts[at]);
        Some(Member {
            module,
            name: parts[at].to_owned(),
        })
    }

    /// Rewrites `from .shop import rate` as an import from [`PARENT`], and returns the new module.
    fn make_absolute(&mut self, import: &StmtImportFrom) -> String {
        let module = match &import.module {
            Some(written) => format!("{PARENT}.{written}"),
            None => PARENT.to_owned(),
        };
        let mut names = Vec::new();
        for alias in &import.names {
            names.push(match &alias.asname {
                Some(new_name) => format!("{} as {new_name}", alias.name),
                None => alias.name.to_string(),
            });
        }
        // The statement's line breaks are kept after the names, so they need brackets around them.
        let (open, close) = if names.first().is_some_and(|it| it == "*") {
            ("", "")
        } else {
            ("(", ")")
        };
        let statement = format!("from {module} import {open}{}", names.join(", "));
        self.edits.replace(import.range(), statement);
        self.edits.insert(import.end(), close);
        module
    }

    fn import_from(&mut self, import: &'a StmtImportFrom) {
        let module = match import.level {
            0 => import.module.as_deref().unwrap_or_default().to_owned(),
            _ => self.make_absolute(import),
        };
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
                self.taken.push(Member {
                    module: module.clone(),
                    name: alias.name.to_string(),
                });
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
        if !last_name(&call.func).is_some_and(|name| REFLECTION.contains(&name)) {
            return;
        }
        match &*call.arguments.args {
            [Expr::StringLiteral(target), ..] => {
                self.note_path(target.value.to_str(), 1);
            }
            [owner, Expr::StringLiteral(name), ..] if let Some(mut parts) = dotted(owner) => {
                parts.push(name.value.to_str());
                self.paths.push(DottedPath {
                    parts,
                    usage: Usage::Reflection,
                });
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
            (Expr::Attribute(_), Some(parts)) => {
                return self.paths.push(DottedPath {
                    parts,
                    usage: Usage::Value,
                });
            }
            (Expr::Call(call), _) => self.reflection(call),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}
