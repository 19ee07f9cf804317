//! The imports at the top of a test file, and where a person would add to them.

use std::collections::BTreeMap;

use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::conventions::Conventions;
use super::literal::{Import, Imports};
use crate::python::{Module, last_line};

#[derive(Debug, Default)]
pub struct Opening {
    statements: Vec<ImportStatement>,
    /// What the file calls each module that it may have imported whole: `cart` for `shop.cart`, say.
    pub modules: BTreeMap<String, String>,
}

#[derive(Debug)]
struct ImportStatement {
    /// The `a` of `from a import b`. `None` for `import b`.
    from: Option<String>,
    range: TextRange,
    /// With the rest of its first and last lines.
    lines: TextRange,
    /// How wide its line is, if another name could go at its end.
    extendable_width: Option<usize>,
}

impl Opening {
    /// The imports before the first function or class, and before `end`.
    pub fn of(module: &Module<'_>, end: TextSize) -> Self {
        let is_definition = |it: &&Stmt| it.is_function_def_stmt() || it.is_class_def_stmt();
        let mut opening = Self::default();
        for statement in module.body.iter().take_while(|it| !is_definition(it)) {
            let (from, names) = match statement {
                Stmt::Import(it) => (None, &it.names),
                Stmt::ImportFrom(it) => {
                    let module = it.module.as_deref().unwrap_or_default();
                    (Some(".".repeat(it.level as usize) + module), &it.names)
                }
                _ => continue,
            };
            for alias in names {
                let path = from.iter().map(String::as_str).chain([alias.name.as_str()]);
                let name = alias.asname.as_ref().unwrap_or(&alias.name);
                (opening.modules).insert(Vec::from_iter(path).join("."), name.to_string());
            }
            let lines = whole_lines(statement.range(), module.text);
            let is_extendable = !module.slice(statement).contains(['(', '*', '\n']);
            opening.statements.push(ImportStatement {
                from,
                range: statement.range(),
                lines,
                extendable_width: is_extendable.then(|| module.slice(lines).trim_end().len()),
            });
        }
        opening.statements.retain(|it| it.lines.end() <= end);
        opening
    }

    /// What to insert where, for a file to have each of `wanted`.
    /// With no import to go beside, they go at `otherwise`.
    pub fn additions(
        &self,
        wanted: &Imports,
        otherwise: TextSize,
        conventions: &Conventions,
    ) -> Vec<(TextSize, String)> {
        let end = (self.statements.last()).map_or(otherwise, |it| it.lines.end());
        let mut names_by_module: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut additions = Vec::new();
        for Import { from, name } in wanted {
            match from {
                Some(from) => names_by_module.entry(from).or_default().push(name),
                None => {
                    let at = self.place_for_a_module().unwrap_or(end);
                    additions.push((at, format!("import {name}\n")));
                }
            }
        }
        for (from, names) in names_by_module {
            let names = names.join(", ");
            let all = self.statements.iter();
            let alike: Vec<_> = all.filter(|it| it.from.as_deref() == Some(from)).collect();
            let has_room = |width| width + ", ".len() + names.len() <= conventions.width;
            additions.push(match alike[..] {
                [only] if only.extendable_width.is_some_and(has_room) => {
                    (only.range.end(), format!(", {names}"))
                }
                _ => {
                    let at = alike.last().map_or(end, |it| it.lines.end());
                    (at, format!("from {from} import {names}\n"))
                }
            });
        }
        additions
    }

    /// After the last plain `import`, or else before the first `from`.
    fn place_for_a_module(&self) -> Option<TextSize> {
        let mut all = self.statements.iter();
        match all.clone().rfind(|it| it.from.is_none()) {
            Some(last) => Some(last.lines.end()),
            None => {
                let first = all.find(|it| it.from.as_deref() != Some("__future__"))?;
                Some(first.lines.start())
            }
        }
    }
}

fn whole_lines(range: TextRange, text: &str) -> TextRange {
    // A byte-order mark must stay the first thing in the file.
    let before = last_line(&text[..range.start().into()]).trim_start_matches('\u{feff}');
    let after = text[range.end().into()..].split_inclusive('\n').next();
    let after = TextSize::of(after.unwrap_or_default());
    range.sub_start(TextSize::of(before)).add_end(after)
}
