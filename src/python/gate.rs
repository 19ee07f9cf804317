//! The static gate: an early, clear refusal. The sandbox does not depend on it.

use std::collections::BTreeSet;

use super::Problem;
use super::names::Names;
use crate::sandbox::policy::Gate;

pub fn check_length(gate: &Gate, text: &str) -> Result<(), Problem> {
    let (length, most) = (text.chars().count(), gate.source_characters);
    if length <= most {
        return Ok(());
    }
    let message = format!(
        "has {length} characters, over the limit of {most}. Send only the part that the test needs"
    );
    Err(Problem {
        line: None,
        message,
    })
}

/// `inherited` holds the globals that the source starts with: for a test, those of the code.
pub fn check(gate: &Gate, names: &Names, inherited: &BTreeSet<String>) -> Result<(), Problem> {
    let imports = names
        .imports
        .iter()
        .filter(|(module, _)| is_refused_module(gate, module))
        .map(|(module, line)| (*line, format!("imports `{module}`")));
    let builtins = names
        .global_uses
        .iter()
        .filter(|(name, _)| !names.globals.contains(name) && !inherited.contains(name))
        .chain(&names.builtin_uses)
        .filter(|(name, _)| gate.builtins.contains(name))
        .map(|(name, line)| (*line, format!("uses the built-in `{name}`")));
    match imports.chain(builtins).min() {
        None => Ok(()),
        Some((line, what)) => Err(Problem {
            line: Some(line),
            message: format!(
                "{what}, which a snippet may not. Remove it, or pass in a stand-in for what it provides"
            ),
        }),
    }
}

/// Refusing `os` also refuses `os.path`, but not `ossaudiodev`.
fn is_refused_module(gate: &Gate, module: &str) -> bool {
    let mut rests = gate.modules.iter().filter_map(|it| module.strip_prefix(it));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::with_module;

    fn gate() -> Gate {
        Gate {
            modules: vec!["socket".into(), "os.path".into()],
            builtins: vec!["open".into()],
            source_characters: 3,
        }
    }

    fn refused_line(source: &str, inherited: &[&str]) -> Option<u32> {
        let inherited = inherited.iter().map(|&name| name.to_owned()).collect();
        with_module(source, |module| {
            check(&gate(), &Names::of(module), &inherited)
        })
        .unwrap()
        .err()?
        .line
    }

    #[test]
    fn length_is_counted_in_characters() {
        assert_eq!(
            ["ééé", "abcd"].map(|text| check_length(&gate(), text).is_ok()),
            [true, false]
        );
    }

    #[test]
    fn a_module_is_refused_with_all_beneath_it() {
        for (source, line) in [
            ("import socket", Some(1)),
            ("\nfrom socket.inner import x", Some(2)),
            ("import os.path as p", Some(1)),
            ("import socketserver, os", None),
            ("from .socket import x", None),
        ] {
            assert_eq!(refused_line(source, &[]), line, "{source}");
        }
    }

    #[test]
    fn a_builtin_is_refused_unless_its_name_means_something_else() {
        for (source, line) in [
            ("len([])\nopen()\nimport socket", Some(2)),
            ("def open(): pass\nopen()", None),
            ("def open(): pass\nbuiltins.open()", Some(2)),
            ("from builtins import open as o", Some(1)),
            ("door.open()", None),
        ] {
            assert_eq!(refused_line(source, &[]), line, "{source}");
        }
        assert_eq!(refused_line("open()", &["open"]), None);
    }
}
