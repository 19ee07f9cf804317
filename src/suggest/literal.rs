//! Writes values as Python. Whatever a value holds, it comes out as a literal or not at all.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::python::top_package;
use crate::sandbox::observing::{Name, Value};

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

    pub fn statement(&self) -> String {
        match &self.from {
            Some(module) => format!("from {module} import {}", self.name),
            None => format!("import {}", self.name),
        }
    }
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
        Value::Made { class, arguments } => {
            format!("{}({})", name(class, imports)?, fields(class, arguments)?)
        }
        Value::Object { .. } | Value::Opaque | Value::Failed => return None,
    })
}

/// `None` for what is private.
pub fn name(name: &Name, imports: &mut Imports) -> Option<String> {
    let is_private = |path: &str| path.split('.').any(|part| part.starts_with('_'));
    let path = name.path.as_str();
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

/// The arguments of a date or the like, without the zeros that a person would leave out.
fn fields(class: &Name, arguments: &[Value]) -> Option<String> {
    let is_zero = |value: &Value| *value == Value::Int(0);
    let mut imports = Imports::new();
    if class.path.as_str().ends_with("timedelta") {
        let mut given = Vec::new();
        for (unit, value) in ["days", "seconds", "microseconds"].iter().zip(arguments) {
            if !is_zero(value) {
                given.push(format!("{unit}={}", of(value, &mut imports)?));
            }
        }
        return Some(given.join(", "));
    }
    let zeros = arguments.iter().rev().take_while(|it| is_zero(it)).count();
    let kept = (arguments.len() - zeros).max(arguments.len().min(2));
    items(&arguments[..kept], &mut imports)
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

/// Letters of any script stay as they are. Anything else that is not plain ASCII is escaped.
pub fn string(text: &str) -> String {
    quoted(text.chars(), char::is_alphanumeric)
}

pub fn bytes(data: &[u8]) -> String {
    format!("b{}", quoted(data.iter().map(|&it| it.into()), |_| false))
}

fn quoted(text: impl Iterator<Item = char> + Clone, stays: fn(char) -> bool) -> String {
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
