//! Writes values as Python. Whatever a value holds, it comes out as a literal or not at all.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::syntax;
use crate::python::top_package;
use crate::sandbox::observing::{Arguments, Call, Name, Value};

/// An import that a suggested test may need.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Import {
    /// The `a` of `from a import b`. `None` for `import b`.
    pub from: Option<String>,
    pub name: String,
}

pub type Imports = BTreeSet<Import>;

impl Import {
    pub fn of_module(name: &str) -> Self {
        Self {
            from: None,
            name: name.to_owned(),
        }
    }

    /// `None` unless `statement` is an import that gives each thing its own name.
    pub fn all_of(statement: &str) -> Option<Vec<Self>> {
        let (from, names) = match statement.strip_prefix("from ") {
            Some(rest) => rest
                .split_once(" import ")
                .map(|(from, names)| (Some(from), names))?,
            None => (None, statement.strip_prefix("import ")?),
        };
        let import = |name: &str| {
            syntax::words(name).eq([name]).then(|| Self {
                from: from.map(str::to_owned),
                name: name.to_owned(),
            })
        };
        names
            .trim_matches(['(', ')'])
            .split(", ")
            .map(import)
            .collect()
    }
}

/// One for each module: first those that are imported whole.
pub fn import_statements<'a>(imports: impl IntoIterator<Item = &'a Import>) -> Vec<String> {
    let imports = Vec::from_iter(BTreeSet::from_iter(imports));
    let groups = imports.chunk_by(|a, b| a.from.is_some() && a.from == b.from);
    let statement = |group: &[&Import]| {
        let names = Vec::from_iter(group.iter().map(|it| it.name.as_str())).join(", ");
        match &group[0].from {
            Some(module) => format!("from {module} import {names}"),
            None => format!("import {names}"),
        }
    };
    groups.map(statement).collect()
}

/// `None` if the value has no spelling. Adds what the spelling needs to `imports`.
pub fn of(value: &Value, imports: &mut Imports) -> Option<String> {
    Some(match value {
        Value::None => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Int(number) => number.to_string(),
        Value::Float(text) => float(text.parse().ok()?)?,
        Value::Str(text) => string(text),
        Value::Bytes(data) => bytes(data),
        Value::List(all) => format!("[{}]", items(all, imports)?),
        Value::Tuple(all) if all.len() == 1 => format!("({},)", items(all, imports)?),
        Value::Tuple(all) => format!("({})", items(all, imports)?),
        Value::Set(all) if all.is_empty() => "set()".into(),
        Value::Frozenset(all) if all.is_empty() => "frozenset()".into(),
        Value::Set(all) => format!("{{{}}}", items(all, imports)?),
        Value::Frozenset(all) => format!("frozenset({{{}}})", items(all, imports)?),
        Value::Dict(pairs) => {
            let mut entries = Vec::new();
            for (key, item) in pairs {
                entries.push(format!("{}: {}", of(key, imports)?, of(item, imports)?));
            }
            format!("{{{}}}", entries.join(", "))
        }
        Value::Named(it) => name(it, imports)?,
        Value::Made(it) => format!("{}({})", name(&it.callee, imports)?, fields(it, imports)?),
        Value::Built(it) => {
            format!(
                "{}({})",
                name(&it.callee, imports)?,
                arguments(&it.arguments, imports)?
            )
        }
        Value::Object { .. } | Value::Opaque | Value::Failed => return None,
    })
}

/// `None` for what is private.
pub fn name(name: &Name, imports: &mut Imports) -> Option<String> {
    let is_private = |path: &str| path.split('.').any(|part| part.starts_with('_'));
    let path = name.path.as_str();
    // The first part may be the test file's own.
    if path
        .split_once('.')
        .is_some_and(|(_, rest)| is_private(rest))
    {
        return None;
    }
    if let Some(origin) = &name.import {
        let from = origin.module.as_ref().map(|it| it.as_str().to_owned());
        if is_private(path) || from.as_deref().is_some_and(is_private) {
            return None;
        }
        let name = top_package(path).to_owned();
        imports.insert(Import { from, name });
    }
    Some(path.to_owned())
}

fn items(all: &[Value], imports: &mut Imports) -> Option<String> {
    let spelled: Option<Vec<_>> = all.iter().map(|item| of(item, imports)).collect();
    Some(spelled?.join(", "))
}

/// What goes between the brackets of a call.
pub fn arguments(arguments: &Arguments, imports: &mut Imports) -> Option<String> {
    let mut given = Vec::new();
    for value in &arguments.positional {
        given.push(of(value, imports)?);
    }
    for (keyword, value) in &arguments.keywords {
        given.push(format!("{}={}", keyword.as_str(), of(value, imports)?));
    }
    Some(given.join(", "))
}

/// The arguments of a date or the like, without the zeros that a person would leave out.
fn fields(call: &Call, imports: &mut Imports) -> Option<String> {
    let is_zero = |value: &Value| *value == Value::Int(0);
    let mut shorter = call.arguments.clone();
    if call.callee.path.as_str().ends_with("timedelta") {
        let units = ["days", "seconds", "microseconds"].into_iter();
        for (unit, value) in units
            .zip(shorter.positional.drain(..))
            .filter(|it| !is_zero(&it.1))
        {
            shorter
                .keywords
                .push((unit.to_owned().try_into().ok()?, value));
        }
    }
    while shorter.positional.len() > 2 && shorter.positional.last().is_some_and(is_zero) {
        shorter.positional.pop();
    }
    arguments(&shorter, imports)
}

/// `None` for NaN, which equals nothing.
pub fn float(number: f64) -> Option<String> {
    match number {
        _ if number.is_nan() => None,
        f64::INFINITY => Some("float(\"inf\")".into()),
        f64::NEG_INFINITY => Some("float(\"-inf\")".into()),
        _ => Some(format!("{number:?}")),
    }
}

/// Letters of any script and common signs stay as they are. Anything else that is not plain ASCII is escaped.
pub fn string(text: &str) -> String {
    let is_sign = |it| matches!(it, '¡'..='¬' | '®'..='÷' | '–'..='…' | '€' | '🌀'..='🫿');
    quoted(text.chars(), |it| it.is_alphanumeric() || is_sign(it))
}

pub fn bytes(data: &[u8]) -> String {
    format!("b{}", quoted(data.iter().map(|&it| it.into()), |_| false))
}

fn quoted(text: impl Iterator<Item = char> + Clone, stays: impl Fn(char) -> bool) -> String {
    let has = |wanted| text.clone().any(|it| it == wanted);
    let quote = if has('"') && !has('\'') { '\'' } else { '"' };
    let mut written = String::from(quote);
    for character in text {
        match character {
            '\n' => written += "\\n",
            '\r' => written += "\\r",
            '\t' => written += "\\t",
            _ if character == '\\' || character == quote => written.extend(['\\', character]),
            ' '..='~' => written.push(character),
            _ if stays(character) => written.push(character),
            _ => written += &escaped(character),
        }
    }
    written + &quote.to_string()
}

/// As a Python string has it.
pub fn escaped(character: char) -> String {
    let mut written = String::new();
    let _ = match u32::from(character) {
        code @ ..0x100 => write!(written, "\\x{code:02x}"),
        code @ ..0x10000 => write!(written, "\\u{code:04x}"),
        code => write!(written, "\\U{code:08x}"),
    };
    written
}
