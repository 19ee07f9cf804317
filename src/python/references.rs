//! The uses of a name whose owner the text alone shows.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::names::Names;
use super::{Module, dotted, last_name};

#[derive(Debug, PartialEq)]
pub struct Reference {
    pub owner: Owner,
    pub name: String,
    pub line: u32,
}

#[derive(Debug, PartialEq)]
pub enum Owner {
    /// A plain `name`.
    ThisModule,
    /// `self.name` or `cls.name`.
    ThisClass,
    /// `from a.module import name` or `module.name`. It holds the last piece of the module's name.
    Module(String),
}

/// A module with a star import may get a plain name from anywhere, so those are then left out.
pub fn find(module: &Module<'_>) -> Vec<Reference> {
    let names = Names::of(module);
    let mut walk = Walk {
        module,
        names: &names,
        found: Vec::new(),
    };
    walk.visit_body(module.body);
    let mut found = walk.found;
    if found.iter().all(|it| it.name != "*") {
        let plain = names.global_uses.into_iter();
        found.extend(plain.map(|(name, line)| Reference {
            owner: Owner::ThisModule,
            name,
            line,
        }));
    }
    found
}

struct Walk<'a> {
    module: &'a Module<'a>,
    names: &'a Names,
    found: Vec<Reference>,
}

impl Walk<'_> {
    fn owner(&self, value: &Expr) -> Option<Owner> {
        let name = last_name(value)?;
        match value {
            Expr::Name(_) if ["self", "cls"].contains(&name) => Some(Owner::ThisClass),
            // A local variable may have the name of a module.
            _ if self.names.uses(dotted(value)?[0]) => Some(Owner::Module(name.to_owned())),
            _ => None,
        }
    }
}

impl<'a> Visitor<'a> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::ImportFrom(import) = statement {
            let source = import.module.as_deref().unwrap_or_default();
            let source = source.rsplit('.').next().unwrap_or_default();
            self.found
                .extend(import.names.iter().map(|alias| Reference {
                    owner: Owner::Module(source.to_owned()),
                    name: alias.name.to_string(),
                    line: self.module.line(alias),
                }));
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Attribute(attribute) = expression
            && attribute.ctx.is_load()
            && let Some(owner) = self.owner(&attribute.value)
        {
            self.found.push(Reference {
                owner,
                name: attribute.attr.to_string(),
                line: self.module.line(&attribute.attr),
            });
        }
        visitor::walk_expr(self, expression);
    }
}
