//! The static gate: an early, clear refusal. The sandbox does not depend on it.

use std::collections::BTreeSet;

use super::Problem;
use super::names::Names;
use crate::policy::Gate;

pub fn check_length(gate: &Gate, text: &str) -> Result<(), Problem> {
    let (length, most) = (text.chars().count(), gate.source_characters);
    if length <= most {
        return Ok(());
    }
    let message = format!("has {length} characters, over the limit of {most}. Send only the part that the test needs");
    Err(Problem { line: None, message })
}

/// `inherited` holds the globals that the source starts with: for a test, those of the code.
pub fn check(gate: &Gate, names: &Names, inherited: &BTreeSet<String>) -> Result<(), Problem> {
    let is_within = |module: &str, refused: &String| {
        module.strip_prefix(refused).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let imports = (names.imports.iter())
        .filter(|(module, _)| gate.modules.iter().any(|refused| is_within(module, refused)))
        .map(|(module, line)| (*line, format!("imports `{module}`")));
    let builtins = (names.global_uses.iter())
        .filter(|(name, _)| !names.globals.contains(name) && !inherited.contains(name))
        .chain(&names.builtin_uses)
        .filter(|(name, _)| gate.builtins.contains(name))
        .map(|(name, line)| (*line, format!("uses the built-in `{name}`")));
    match imports.chain(builtins).min() {
        None => Ok(()),
        Some((line, what)) => Err(Problem {
            line: Some(line),
            message: format!("{what}, which a snippet may not. Remove it, or pass in a stand-in for what it provides"),
        }),
    }
}
