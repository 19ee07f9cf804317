//! Names a test after what it calls, how, and what it expects: `parse_with_march`, `bump_raises_value_error`.

use crate::sandbox::observing::Name;
use crate::suggest::expectation::{Expectation, Trouble};
use crate::suggest::fault::Fault;
use crate::suggest::script::Script;
use crate::suggest::syntax;

const LONGEST_NAME: usize = 60;

pub fn name(script: &Script, expectation: &Expectation, fault: &Fault) -> String {
    let parts = [
        Some(called(script, fault).to_owned()),
        expected(script, expectation),
        script.twist.clone(),
    ];
    let mut name = snake_case(&Vec::from_iter(parts.into_iter().flatten()).join("_"));
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('_') {
        "" => "result".into(),
        name => name.into(),
    }
}

/// The faulty function or its class if the script names it, or else the last thing that it calls.
fn called<'a>(script: &'a Script, fault: &'a Fault) -> &'a str {
    let text = script.text();
    let function = fault.function.iter();
    let mut names = function
        .flat_map(|it| [Some(it.name.as_str()), it.class.as_deref()])
        .flatten();
    let faulty = names.find(|name| syntax::words(&text).any(|word| word == *name));
    let statements = script.statements.iter().rev();
    let mut callees = statements.filter_map(|it| it.callee.as_deref());
    let is_telling = |name: &&str| !syntax::is_builtin(name) && !script.binds(name);
    faulty
        .or_else(|| callees.find(is_telling))
        .unwrap_or(fault.topic())
}

fn expected(script: &Script, expectation: &Expectation) -> Option<String> {
    let last_word = |class: &Name| class.path.as_str().rsplit('.').next().map(str::to_owned);
    match expectation {
        Expectation::Raises(Trouble {
            class,
            message: None,
        }) => Some(format!("raises_{}", last_word(class)?)),
        Expectation::Raises(_) => Some("error_message".into()),
        Expectation::Warns(Trouble { message: None, .. }) => Some("warns".into()),
        Expectation::Warns(_) => Some("warning_message".into()),
        Expectation::DoesNotWarn => Some("does_not_warn".into()),
        Expectation::Prints(_) => Some("output".into()),
        Expectation::Succeeds => Some("succeeds".into()),
        _ if script.twist.is_some() => None,
        _ => expectation.place()?.attributes().last().map(str::to_owned),
    }
}

/// Only ASCII letters and digits, with single underscores between words.
pub fn snake_case(text: &str) -> String {
    let mut spaced = String::new();
    for (character, before) in text.chars().zip(" ".chars().chain(text.chars())) {
        if character.is_ascii_uppercase() && before.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().collect::<Vec<_>>().join("_")
}
