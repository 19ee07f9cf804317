//! Whether a call fits a function's parameters.

use ruff_python_ast::{ExprCall, ParameterWithDefault, Parameters};

use crate::python::last_name;

/// How a call passes its arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub callee: String,
    positional: usize,
    keywords: Vec<String>,
}

impl Call {
    pub fn of(call: &ExprCall) -> Option<Self> {
        let keywords = call.arguments.keywords.iter();
        Some(Self {
            callee: last_name(&call.func)?.to_owned(),
            positional: call.arguments.args.len(),
            keywords: keywords
                .filter_map(|it| it.arg.as_deref().map(str::to_owned))
                .collect(),
        })
    }
}

/// How a function takes its arguments, without `self` or `cls`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// What its callers name: the function, and for `__init__` the class too.
    pub called_as: Vec<String>,
    positional: Vec<String>,
    keyword_only: Vec<String>,
    required: Vec<String>,
}

impl Signature {
    pub fn of(parameters: &Parameters, called_as: Vec<String>) -> Self {
        fn names<'a>(parameters: impl Iterator<Item = &'a ParameterWithDefault>) -> Vec<String> {
            let names = parameters.map(|it| it.name().to_string());
            names.filter(|it| it != "self" && it != "cls").collect()
        }
        let all = parameters.iter_non_variadic_params();
        Self {
            called_as,
            positional: names(parameters.posonlyargs.iter().chain(&parameters.args)),
            keyword_only: names(parameters.kwonlyargs.iter()),
            required: names(all.filter(|it| it.default.is_none())),
        }
    }

    /// Whether a call written for this signature would fail, or fill other parameters, with `other`.
    pub fn is_needed_by(&self, call: &Call, other: &Self) -> bool {
        let filled = self.filled_by(call);
        let lacks = |name: &String| other.required.contains(name) && !self.required.contains(name);
        let is_left_out = |name: &String| lacks(name) && !filled.contains(&name);
        filled != other.filled_by(call) || other.required.iter().any(is_left_out)
    }

    /// Whether a parameter that both have is at another position in `other`.
    pub fn reorders(&self, other: &Self) -> bool {
        let mut pairs = self.positional.iter().zip(&other.positional);
        pairs.any(|(own, others)| own != others && other.positional.contains(own))
    }

    fn filled_by<'a>(&'a self, call: &'a Call) -> Vec<&'a String> {
        let takes =
            |name: &&String| self.positional.contains(name) || self.keyword_only.contains(name);
        let by_position = self.positional.iter().take(call.positional);
        by_position
            .chain(call.keywords.iter().filter(takes))
            .collect()
    }
}
