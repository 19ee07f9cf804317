//! What the names in a statement refer to, in terms that hold across versions and files.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use ruff_python_ast::{Alias, ExprAttribute, Stmt, StmtClassDef, StmtFunctionDef};

use super::header;
use super::mentions::{Mentions, bound_by};
use super::signature::Call;
use crate::python::{last_name, statements_in_scope};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// A file, by its path.
    Module(Rc<str>),
    /// A class, by its path and qualified name. It owns what its methods set on `self`.
    Class(Rc<str>),
    Function(Rc<str>),
    /// A module as other files see it, by the last part of its name.
    Imported(Rc<str>),
    /// The `x` of `x.name`, whose type is not known.
    AnyObject,
    /// The symbol is a module itself.
    Project,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    pub owner: Owner,
    pub name: Rc<str>,
}

impl Owner {
    pub fn symbol(&self, name: &str) -> Symbol {
        Symbol {
            owner: self.clone(),
            name: name.into(),
        }
    }
}

/// What some code gives to other code, and needs from it.
#[derive(Debug, Clone, Default)]
pub struct Symbols {
    pub bound: BTreeSet<Symbol>,
    pub used: BTreeSet<Symbol>,
    /// Used for typing. These must exist, but their values do not matter.
    pub annotated: BTreeSet<Symbol>,
    pub calls: Vec<Call>,
}

impl Symbols {
    pub fn extend(&mut self, other: &Self) {
        self.bound.extend(other.bound.iter().cloned());
        self.used.extend(other.used.iter().cloned());
        self.annotated.extend(other.annotated.iter().cloned());
        self.calls.extend(other.calls.iter().cloned());
    }
}

#[derive(Debug)]
pub struct Scope {
    pub owner: Owner,
    /// Such as `Cart.total`. Empty for a module.
    pub name: String,
    /// It is a class in which `size: int` may declare a field, as in a dataclass.
    pub may_have_fields: bool,
    path: Rc<str>,
    parent: Option<Rc<Scope>>,
    bound: HashSet<String>,
    /// Declared `global` or `nonlocal`.
    declared: HashSet<String>,
}

/// The `cart` of `shop/cart.py` or of `shop/cart/__init__.py`.
pub fn module_name(path: &str) -> &str {
    let mut steps = path.trim_end_matches(".py").rsplit('/');
    steps.find(|&step| step != "__init__").unwrap_or_default()
}

impl Scope {
    pub fn of_module(path: &str, body: &[Stmt]) -> Rc<Self> {
        Rc::new(Self::new(Owner::Module(path.into()), path.into(), body))
    }

    pub fn of_function(self: &Rc<Self>, function: &StmtFunctionDef) -> Rc<Self> {
        let name = self.qualify(&function.name);
        let key = format!("{}:{name}:{}", self.path, accessor(function));
        let mut scope = Self::new(
            Owner::Function(key.into()),
            self.path.clone(),
            &function.body,
        );
        scope
            .bound
            .extend(function.parameters.iter().map(|it| it.name().to_string()));
        Rc::new(Self {
            name,
            parent: Some(self.clone()),
            ..scope
        })
    }

    pub fn of_class(self: &Rc<Self>, class: &StmtClassDef) -> Rc<Self> {
        let name = self.qualify(&class.name);
        let owner = Owner::Class(format!("{}:{name}", self.path).into());
        let scope = Self::new(owner, self.path.clone(), &class.body);
        let may_have_fields = !class.decorator_list.is_empty()
            || (!class.bases().is_empty() && !scope.bound.contains("__init__"));
        Rc::new(Self {
            name,
            may_have_fields,
            parent: Some(self.clone()),
            ..scope
        })
    }

    fn new(owner: Owner, path: Rc<str>, body: &[Stmt]) -> Self {
        let (mut bound, mut declared) = (HashSet::new(), HashSet::new());
        for statement in statements_in_scope(body) {
            let mut all: Vec<_> = header::clauses(statement)
                .iter()
                .map(|it| it.header.mentions())
                .collect();
            if all.is_empty() {
                all.push(Mentions::of(std::slice::from_ref(statement)));
            }
            for mentions in all {
                bound.extend(mentions.bound.into_iter().map(str::to_owned));
                declared.extend(mentions.declared.into_iter().map(str::to_owned));
            }
        }
        let name = String::new();
        Self {
            owner,
            name,
            may_have_fields: false,
            path,
            parent: None,
            bound,
            declared,
        }
    }

    pub fn qualify(&self, name: &str) -> String {
        match self.name.as_str() {
            "" => name.to_owned(),
            outer => format!("{outer}.{name}"),
        }
    }

    /// Whether its statements wait for a call, and so do not run on import.
    pub fn is_in_function(&self) -> bool {
        self.outwards().any(Self::is_function)
    }

    fn is_function(&self) -> bool {
        matches!(self.owner, Owner::Function(_))
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    fn binder_of(&self, name: &str) -> Option<&Self> {
        // What a class binds is hidden from the functions inside it.
        let outer = self
            .outwards()
            .skip(1)
            .filter(|it| !matches!(it.owner, Owner::Class(_)));
        std::iter::once(self)
            .chain(outer)
            .find(|scope| scope.bound.contains(name) && !scope.declared.contains(name))
    }

    fn resolve(&self, name: &str) -> Symbol {
        match self.binder_of(name) {
            Some(scope) => scope.owner.symbol(name),
            None => Owner::Module(self.path.clone()).symbol(name),
        }
    }

    /// Stands for `global name` itself, which each mention of the name in this scope relies on.
    fn declaration(&self, name: &str) -> Symbol {
        self.owner.symbol(&format!("global {name}"))
    }

    pub fn symbols(&self, mentions: Mentions<'_>) -> Symbols {
        let mut symbols = Symbols {
            calls: mentions.calls,
            ..Symbols::default()
        };
        for &name in &mentions.bound {
            let symbol = self.resolve(name);
            if matches!(symbol.owner, Owner::Module(_)) {
                symbols.bound.insert(self.export(name));
            }
            if !matches!(symbol.owner, Owner::Function(_)) {
                symbols.bound.insert(Owner::AnyObject.symbol(name));
            }
            symbols.bound.insert(symbol);
        }
        for &name in &mentions.read {
            symbols.used.insert(self.resolve(name));
            if matches!(self.owner, Owner::Class(_)) {
                // In a class, `size = size` reads the global.
                symbols
                    .used
                    .extend(self.parent.iter().map(|outer| outer.resolve(name)));
            }
            if self.binder_of(name).is_none() && self.binder_of("*").is_some() {
                symbols.used.insert(Owner::AnyObject.symbol(name));
            }
        }
        for &name in mentions.bound.iter().chain(&mentions.read) {
            if self.declared.contains(name) {
                symbols.used.insert(self.declaration(name));
            }
        }
        for name in mentions.declared {
            symbols.bound.insert(self.declaration(name));
            symbols.used.insert(self.resolve(name));
        }
        symbols
            .annotated
            .extend(mentions.annotated.iter().map(|name| self.resolve(name)));
        for attribute in mentions.attributes {
            self.add_attribute(attribute, &mut symbols);
        }
        symbols
    }

    fn add_attribute(&self, attribute: &ExprAttribute, symbols: &mut Symbols) {
        let class = self
            .outwards()
            .find(|it| matches!(it.owner, Owner::Class(_)));
        let owner = match (last_name(&attribute.value), class) {
            (Some("self" | "cls"), Some(class)) => Some(class.owner.clone()),
            (Some(module), _) if attribute.ctx.is_load() => Some(Owner::Imported(module.into())),
            _ => None,
        };
        let is_definition = attribute.ctx.is_store() && owner.is_some();
        let set = if is_definition {
            &mut symbols.bound
        } else {
            &mut symbols.used
        };
        set.extend(owner.map(|owner| owner.symbol(&attribute.attr)));
        set.insert(Owner::AnyObject.symbol(&attribute.attr));
    }

    fn export(&self, name: &str) -> Symbol {
        Owner::Imported(module_name(&self.path).into()).symbol(name)
    }

    /// The symbols of one name in an import statement.
    pub fn import_symbols(&self, statement: &Stmt, alias: &Alias) -> Symbols {
        let mut mentions = Mentions::default();
        mentions.bound.push(bound_by(alias));
        let mut symbols = self.symbols(mentions);
        symbols.bound.retain(|it| it.owner != Owner::AnyObject);
        let mut steps: Vec<_> = alias.name.split('.').collect();
        if let Stmt::ImportFrom(import) = statement {
            let package = self.path.rsplit('/').nth(import.level as usize);
            let module = import.module.as_deref().or(package).unwrap_or_default();
            let last = module.rsplit('.').next().unwrap_or_default();
            symbols
                .used
                .insert(Owner::Imported(last.into()).symbol(&alias.name));
            steps.extend(module.split('.'));
        }
        symbols
            .used
            .extend(steps.into_iter().map(|it| Owner::Project.symbol(it)));
        symbols
    }
}

/// Tells a property's setter and deleter from its getter, which has the same name.
pub fn accessor(function: &StmtFunctionDef) -> &str {
    let mut decorators = function
        .decorator_list
        .iter()
        .filter_map(|it| last_name(&it.expression));
    decorators
        .find(|it| ["setter", "deleter"].contains(it))
        .unwrap_or_default()
}
