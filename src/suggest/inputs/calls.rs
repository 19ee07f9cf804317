//! Other calls: with an argument more or less, of the faulty function, or of a further method.

use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::Ranged;

use super::{Change, Idea, Inputs, Promise, Variation};
use crate::python::{Module, last_name};
use crate::suggest::fault::{Parameter, Signature};
use crate::suggest::script::Script;
use crate::suggest::syntax::Constant;
use ruff_text_size::{TextRange, TextSize};

const MOST_METHODS: usize = 12;

impl Inputs<'_> {
    pub(super) fn for_call(&self, call: &ExprCall, module: &Module<'_>) -> Vec<Idea> {
        let Some(name) = last_name(&call.func) else {
            return Vec::new();
        };
        let keywords = call.arguments.keywords.iter();
        let given = call
            .arguments
            .args
            .iter()
            .map(Ranged::range)
            .chain(keywords.clone().map(Ranged::range));
        let given: Vec<_> = given.map(|it| module.slice(it)).collect();
        let function = module.slice(&*call.func);
        let calling = |arguments: &[&str]| format!("{function}({})", arguments.join(", "));
        let signatures: Vec<_> = self
            .fault
            .signatures
            .iter()
            .filter(|it| it.name == name)
            .collect();
        let positions = call.arguments.args.len();

        let mut ideas = Vec::new();
        for at in positions.saturating_sub(1)..given.len() {
            let parameter = match at.checked_sub(positions) {
                Some(keyword) => call.arguments.keywords[keyword].arg.as_deref(),
                None => signatures
                    .iter()
                    .find_map(|it| it.parameters.get(at))
                    .map(|it| it.name.as_str()),
            };
            let is_faulty = parameter.is_some() && parameter == self.fault.parameter.as_deref();
            let promise = if is_faulty {
                Promise::High
            } else {
                Promise::Fair
            };
            let rest = [&given[..at], &given[at + 1..]].concat();
            ideas.push(
                Idea::new(
                    calling(&rest),
                    promise,
                    format!("without_{}", parameter.unwrap_or("argument")),
                )
                .odd(0),
            );
        }
        if self.fault.parameter.is_some() && given.len() > 1 {
            ideas.push(Idea::new(calling(&[]), Promise::Fair, "by_default").odd(0));
        }

        // A wrapper often hands its keywords on to the faulty function.
        let handed_on = self.fault.function.iter().flat_map(|it| &it.parameters);
        let handed_on = handed_on.filter(|it| self.fault.words.contains(&it.name));
        let own = signatures
            .iter()
            .flat_map(|it| it.parameters.iter().skip(positions));
        for parameter in own
            .chain(handed_on)
            .filter(|it| it.is_optional && !it.name.starts_with('_'))
        {
            if keywords
                .clone()
                .all(|it| it.arg.as_deref() != Some(&parameter.name))
            {
                let is_named = self.fault.words.contains(&parameter.name);
                for value in self.for_parameter(parameter) {
                    let keyword = format!("{}={}", parameter.name, value.text);
                    let promise = if is_named {
                        value.promise.min(Promise::Fair)
                    } else {
                        value.promise.max(Promise::Fair)
                    };
                    let text = calling(&[&given[..], &[&keyword]].concat());
                    ideas.push(
                        Idea::new(text, promise, format!("with_{}", parameter.name))
                            .odd(value.oddness + 1),
                    );
                }
            }
        }

        if let Some(faulty) = self
            .public_function()
            .filter(|it| it.name != name && !signatures.is_empty())
        {
            let is_alike = faulty.class.is_none() || matches!(*call.func, Expr::Attribute(_));
            let other = format!(
                "{}{}",
                function.strip_suffix(name).unwrap_or_default(),
                faulty.name
            );
            ideas.extend(is_alike.then(|| {
                Idea::new(format!("{other}({})", given.join(", ")), Promise::Fair, "").odd(4)
            }));
        }
        ideas
    }

    /// The faulty function, if a test may call it by its name.
    fn public_function(&self) -> Option<&Signature> {
        self.fault
            .function
            .as_ref()
            .filter(|it| !it.name.starts_with('_'))
    }

    fn for_parameter(&self, parameter: &Parameter) -> Vec<Idea> {
        let idea = |constant: Constant, promise| Idea::new(constant.source(), promise, "");
        let elsewhere = self
            .arguments
            .iter()
            .filter(|((_, key), _)| *key == parameter.name);
        let mut ideas: Vec<_> = elsewhere
            .flat_map(|it| it.1)
            .take(4)
            .map(|it| Idea::new(it, Promise::Fair, ""))
            .collect();
        // People write these by name, so a number that happens to work would mean nothing to a reader.
        if parameter.name.ends_with("flags") {
            return ideas;
        }
        let pieces = self
            .strings
            .pieces()
            .take(4)
            .map(|(piece, promise)| idea(Constant::Str(piece.into()), promise));
        match &parameter.default {
            Some(Constant::Bool(value)) => ideas.push(idea(Constant::Bool(!value), Promise::High)),
            Some(Constant::Str(_)) => {
                ideas.extend(pieces);
                ideas.extend(["", "x"].map(|it| idea(Constant::Str(it.into()), Promise::Fair)));
                if self.fault.nearby.contains(&Constant::None) {
                    ideas.push(idea(Constant::None, Promise::Fair).odd(3));
                }
            }
            // Nothing says what it takes, so a value that happens to work may be of the wrong kind.
            Some(Constant::None) | None => {
                ideas.extend([1, 0, 2].map(|it| idea(Constant::Int(it), Promise::Low).odd(6)));
                ideas.extend(pieces.map(|it| {
                    Idea {
                        promise: Promise::Low,
                        ..it
                    }
                    .odd(6)
                }));
            }
            Some(default) => ideas.extend(self.for_constant(default).into_iter().take(20)),
        }
        ideas
    }

    /// The script goes on to call a method of one of its objects: the faulty one, or one that may show its effect.
    pub(super) fn continuations(&self, script: &Script) -> Vec<Variation> {
        let class = self
            .fault
            .function
            .as_ref()
            .map(|it| it.class.as_ref().unwrap_or(&it.name));
        let is_sibling = |it: &&Signature| {
            it.class.is_some() && it.class.as_ref() == class && !it.name.starts_with('_')
        };
        let siblings = self
            .fault
            .signatures
            .iter()
            .filter(is_sibling)
            .take(MOST_METHODS);
        let faulty = self.public_function().filter(|it| it.class.is_some());
        let methods = faulty
            .map(|it| (it, Promise::High))
            .into_iter()
            .chain(siblings.map(|it| (it, Promise::Low)));

        let (subject, end) = (script.subject(), script.statements.len());
        let mut found = Vec::new();
        for (method, promise) in methods {
            for access in self.accesses(method) {
                for variable in script.variables() {
                    let idea = Idea::new(format!("{variable}.{access}"), promise, "");
                    found.push(Variation {
                        idea,
                        change: Change::Insert(end),
                    });
                }
                if let Some(value) = &subject.value {
                    let idea = Idea::new(format!("{}.{access}", value.as_atom()), promise, "");
                    let whole = TextRange::up_to(TextSize::of(&subject.text));
                    found.push(Variation {
                        idea,
                        change: Change::Replace(end - 1, whole),
                    });
                }
            }
        }
        // What a statement such as `cache[1] = 2` has done may show only when it is read back.
        for earlier in script
            .set_up()
            .iter()
            .filter(|it| it.has_effects && it.binds.is_empty())
        {
            let idea = Idea::new(&earlier.text, Promise::Fair, "again");
            found.push(Variation {
                idea,
                change: Change::Insert(end),
            });
        }
        found
    }

    /// The ways to call `method`, with what the tests pass to it where it needs arguments.
    fn accesses(&self, method: &Signature) -> Vec<String> {
        let name = &method.name;
        match method
            .parameters
            .iter()
            .filter(|it| !it.is_optional)
            .count()
        {
            0 if method.is_property => vec![name.clone()],
            0 => vec![format!("{name}()")],
            1 => {
                let known = self
                    .arguments
                    .get(&(name.clone(), "0".into()))
                    .into_iter()
                    .flatten();
                known
                    .take(3)
                    .map(|value| format!("{name}({value})"))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}
