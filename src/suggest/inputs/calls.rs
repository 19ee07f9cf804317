//! Other calls: with an argument more or less, or of the faulty function.

use ruff_python_ast::ExprCall;

use super::{Idea, Promise, Varier, guesses};
use crate::python::{Module, last_name};
use crate::suggest::fault::{Parameter, Signature};
use crate::suggest::literal::Import;
use crate::suggest::syntax::{self, Constant};

const MOST_PRECEDENTS: usize = 4;
const MOST_PIECES: usize = 4;
const MOST_NEIGHBOURS: usize = 20;
const REGEX_FLAGS: [&str; 6] = [
    "re.IGNORECASE",
    "re.MULTILINE",
    "re.DOTALL",
    "re.VERBOSE",
    "re.ASCII",
    "re.IGNORECASE | re.MULTILINE",
];

/// A call in a script.
struct Call<'a> {
    node: &'a ExprCall,
    /// What it calls, as it is written: `shop.Cart`.
    callee: &'a str,
    /// The last part of that.
    name: &'a str,
    /// The source of each argument.
    given: Vec<&'a str>,
    /// Those of the faulty file's functions that have its name.
    signatures: Vec<&'a Signature>,
}

impl Call<'_> {
    fn with(&self, arguments: &[&str]) -> String {
        format!("{}({})", self.callee, arguments.join(", "))
    }

    fn positions(&self) -> usize {
        self.node.arguments.args.len()
    }

    fn keyword_at(&self, at: usize) -> Option<&str> {
        let keyword = at.checked_sub(self.positions())?;
        self.node.arguments.keywords[keyword].arg.as_deref()
    }

    fn parameter_at(&self, at: usize) -> Option<&Parameter> {
        let mut all = self.signatures.iter().map(|it| &it.parameters);
        match self.keyword_at(at) {
            Some(keyword) => all.flatten().find(|it| it.name == keyword),
            None => all.find_map(|it| it.get(at)),
        }
    }

    fn passes(&self, name: &str) -> bool {
        let is_it = |at| {
            self.keyword_at(at)
                .or(self.parameter_at(at).map(|it| &*it.name))
                == Some(name)
        };
        (0..self.given.len()).any(is_it)
    }
}

impl Varier<'_> {
    pub(super) fn for_call(&self, node: &ExprCall, module: &Module<'_>) -> Vec<Idea> {
        let Some(name) = last_name(&node.func) else {
            return Vec::new();
        };
        let signatures = self.fault.signatures.iter();
        let call = Call {
            node,
            callee: module.slice(&*node.func),
            name,
            given: syntax::arguments(node, module),
            signatures: signatures.filter(|it| it.name == name).collect(),
        };
        let mut ideas = self.with_an_argument_less(&call);
        ideas.extend(self.with_an_argument_more(&call));
        ideas.extend(self.of_the_faulty_function(&call));
        ideas
    }

    /// Without a keyword, or without the last positional argument.
    fn with_an_argument_less(&self, call: &Call<'_>) -> Vec<Idea> {
        let mut ideas = Vec::new();
        let faulty = self.fault.parameter.as_deref();
        for at in call.positions().saturating_sub(1)..call.given.len() {
            let parameter = call.parameter_at(at);
            let name = call.keyword_at(at).or(parameter.map(|it| &*it.name));
            let (promise, oddness) = match (name, parameter) {
                (_, Some(it)) if !it.is_optional => continue,
                (Some(_), _) if name == faulty => (Promise::High, 0),
                (Some(_), _) => (Promise::Fair, 1),
                // `Decimal()` works, but says less than `Decimal(0)`.
                (None, _) => (Promise::Fair, 4),
            };
            let text = call.with(&syntax::without(&call.given, at));
            let twist = format!("without_{}", name.unwrap_or("argument"));
            ideas.push(Idea::new(text, promise, twist).odd(oddness));
        }
        if let Some(signature) = call.signatures.first().filter(|_| faulty.is_some()) {
            let required = &call.given[..signature.required().count().min(call.positions())];
            ideas.push(Idea::new(call.with(required), Promise::High, "by_default").odd(0));
        }
        ideas
    }

    fn with_an_argument_more(&self, call: &Call<'_>) -> Vec<Idea> {
        let mut keywords = Vec::new();
        // A wrapper or a subclass often hands its keywords on to the faulty function.
        let at_stake = self.fault.parameters_at_stake();
        for parameter in at_stake.filter(|_| !syntax::is_builtin(call.callee)) {
            let values = self.for_parameter(parameter).into_iter();
            let is_own = call.signatures.is_empty()
                || call.signatures.iter().any(|it| it.takes(&parameter.name));
            let ranked = |it: Idea| Idea {
                promise: it.promise.min(Promise::Fair).only_if(is_own),
                ..it
            };
            keywords.extend(values.map(|it| (&*parameter.name, ranked(it))));
        }
        let own = call.signatures.iter().flat_map(|it| &it.parameters);
        for parameter in own.filter(|it| it.is_optional) {
            let values = self.for_parameter(parameter).into_iter();
            let ranked = |it: Idea| Idea {
                promise: it.promise.lower(),
                ..it
            };
            keywords.extend(values.map(|it| (&*parameter.name, ranked(it))));
        }
        for (name, values) in self.precedents.keywords_of(call.name) {
            let promise = Promise::Fair.only_if(self.fault.clues.mentions(name));
            keywords.extend(
                values
                    .iter()
                    .take(2)
                    .map(|it| (name, Idea::new(it, promise, ""))),
            );
        }
        keywords.retain(|(name, _)| !name.starts_with('_') && !call.passes(name));
        let with_keyword = |(name, value): (&str, Idea)| Idea {
            text: call.with(&[&call.given[..], &[&format!("{name}={}", value.text)]].concat()),
            twist: format!("with_{name}"),
            ..value
        };
        keywords.into_iter().map(with_keyword).collect()
    }

    /// The same arguments go to the faulty function, in place of another of its file that takes the like.
    fn of_the_faulty_function(&self, call: &Call<'_>) -> Option<Idea> {
        let faulty = self.fault.public_function()?;
        let is_alike = faulty.class.is_none() || call.node.func.is_attribute_expr();
        let owner = call.callee.strip_suffix(call.name)?;
        let text = format!("{owner}{}({})", faulty.name, call.given.join(", "));
        let first_parameter = |it: &Signature| it.parameters.first().map(|it| it.name.clone());
        let takes_the_same = |it: &&Signature| first_parameter(it) == first_parameter(faulty);
        (is_alike && faulty.name != call.name && call.signatures.iter().any(takes_the_same))
            .then(|| Idea::new(text, Promise::Fair, "").odd(4))
    }

    /// Values for an optional parameter that a call does not pass.
    fn for_parameter(&self, parameter: &Parameter) -> Vec<Idea> {
        let precedents = self.precedents.values_of_keyword(&parameter.name);
        let precedents = precedents.take(MOST_PRECEDENTS);
        let mut ideas: Vec<_> = precedents
            .map(|it| Idea::new(it, Promise::High, ""))
            .collect();
        // People write these by name, so a number that happens to work would mean nothing to a reader.
        if parameter.name.ends_with("flags") {
            let by_name = REGEX_FLAGS.map(|it| Idea {
                import: Some(Import::of_module("re")),
                ..Idea::new(it, Promise::High, "")
            });
            ideas.extend(
                by_name
                    .into_iter()
                    .filter(|_| self.fault.code.contains("import re\n")),
            );
            return ideas;
        }
        let guesses = guesses::values(parameter).into_iter();
        let guesses: Vec<_> = guesses
            .map(|it| Idea::new(it, Promise::High, "").odd(2))
            .collect();
        let constant = |it: Constant, promise| Idea::new(it.source(), promise, "");
        match &parameter.default {
            Some(Constant::Bool(value)) => {
                ideas.push(constant(Constant::Bool(!value), Promise::High))
            }
            Some(Constant::Str(default)) => {
                let alike = self.pieces.like(default).take(MOST_PIECES);
                ideas.extend(
                    alike.map(|it| constant(Constant::Str(it.text.clone()), it.promise).odd(2)),
                );
                ideas.extend(guesses.into_iter().filter(|it| it.text.starts_with('"')));
                ideas.push(constant(Constant::Str(String::new()), Promise::Fair).odd(2));
                if self.fault.clues.nearby.contains(&Constant::None) {
                    ideas.push(constant(Constant::None, Promise::Fair).odd(4));
                }
            }
            Some(Constant::None) | None if guesses.is_empty() => {
                let words = self.pieces.like("word");
                let words = words
                    .filter(|it| it.text != parameter.name)
                    .take(MOST_PIECES);
                ideas.extend(
                    words.map(|it| constant(Constant::Str(it.text.clone()), Promise::Low).odd(5)),
                );
            }
            Some(Constant::None) | None => ideas.extend(guesses),
            Some(default) => {
                ideas.extend(self.for_constant(default).into_iter().take(MOST_NEIGHBOURS))
            }
        }
        ideas
    }
}
