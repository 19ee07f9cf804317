//! Mutants that leave a piece out of a call: a keyword argument, or one method of a chain.
//!
//! Most such edits only crash, which any test notices, or change nothing, which none can. So these are
//! made only where the result is likely to run and to be wrong.

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Expr, ExprCall, Keyword};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Fault, Walk, exempt, is_plain_value};
use crate::python::{dotted, last_name};

/// Methods that give another object of their own object's kind, so that the code runs on without them.
const REFINING_METHODS: [&str; 31] = [
    "strip",
    "lstrip",
    "rstrip",
    "lower",
    "upper",
    "casefold",
    "title",
    "capitalize",
    "replace",
    "removeprefix",
    "removesuffix",
    "zfill",
    "ljust",
    "rjust",
    "expandtabs",
    "resolve",
    "expanduser",
    "with_suffix",
    "astimezone",
    "quantize",
    "filter",
    "filter_by",
    "exclude",
    "where",
    "order_by",
    "distinct",
    "limit",
    "dropna",
    "fillna",
    "drop_duplicates",
    "sort_values",
];
/// Those of them that change nothing unless they are given an argument.
const IDLE_WITHOUT_ARGUMENTS: [&str; 4] = ["filter", "filter_by", "exclude", "replace"];
/// Their keywords are data, which has no default.
const TAKERS_OF_DATA: [&str; 3] = ["dict", "format", "substitute"];
/// They bear on speed or on another platform, so a test here sees no difference.
const UNSEEN_KEYWORDS: [&str; 8] = [
    "encoding",
    "timeout",
    "buffering",
    "bufsize",
    "chunk_size",
    "batch_size",
    "max_workers",
    "logger",
];

impl Walk<'_> {
    /// `text.strip().lower()` becomes `text.lower()`.
    pub(super) fn drop_method(&mut self, call: &ExprCall) {
        if let Expr::Attribute(method) = &*call.func
            && self.may_drop_method(call)
        {
            let before = self.module.tokens.before(method.attr.start());
            if let Some(dot) = before.iter().rfind(|it| it.kind() == TokenKind::Dot) {
                let range = TextRange::new(dot.start(), call.end());
                self.add(range, "", Fault::MissingMethod);
            }
        }
    }

    fn may_drop_method(&self, call: &ExprCall) -> bool {
        call.func.as_attribute_expr().is_some_and(|method| {
            REFINING_METHODS.contains(&method.attr.as_str())
                && !self.at.in_message
                && self.at.discarded != Some(call.range())
                && self.is_a_value(&method.value)
                // In `(text.strip)()` the edit would hold half of a pair of brackets.
                && method.start() == call.start()
        })
    }

    /// `os.replace(…)`, `self.filter(…)` and `super().resolve(…)` only share a name with such a method.
    fn is_a_value(&self, owner: &Expr) -> bool {
        let is_imported = |name| self.definitions.is_imported(name);
        match dotted(owner).as_deref() {
            Some(["self" | "cls" | "str" | "bytes"]) => false,
            Some([name]) => !is_imported(name),
            _ => last_name(map_callable(owner)) != Some("super"),
        }
    }

    /// `sorted(rows, key=age)` becomes `sorted(rows)`.
    pub(super) fn drop_keyword(&mut self, call: &ExprCall, keyword: &Keyword) {
        let Some(name) = keyword.arg.as_deref() else {
            return;
        };
        let callee = last_name(&call.func).unwrap_or_default();
        // `rows.filter()` is `rows`, which is a mutant already.
        let repeats_a_mutant = call.arguments.len() == 1
            && IDLE_WITHOUT_ARGUMENTS.contains(&callee)
            && self.may_drop_method(call);
        // Outside functions, keywords mostly declare things. A literal has a mutant of its own.
        let is_worth_dropping = self.at.function.is_some()
            && !self.at.in_message
            && !repeats_a_mutant
            && !is_plain_value(&keyword.value)
            && !UNSEEN_KEYWORDS.contains(&name)
            && !TAKERS_OF_DATA.contains(&callee)
            && !exempt::is_message(&keyword.value)
            && self.definitions.may_omit(callee, keyword);
        if is_worth_dropping {
            self.add(self.with_its_comma(keyword), "", Fault::MissingKeyword);
        }
    }

    fn with_its_comma(&self, keyword: &Keyword) -> TextRange {
        let text = self.module.text;
        let mut after = self.module.tokens.after(keyword.end()).iter();
        let next = after.find(|it| !it.kind().is_trivia());
        if let Some(comma) = next.filter(|it| it.kind() == TokenKind::Comma) {
            let rest = &text[comma.end().into()..];
            let spaces = TextSize::of(rest) - TextSize::of(rest.trim_start_matches(' '));
            return TextRange::new(keyword.start(), comma.end() + spaces);
        }
        let before = text[..keyword.start().into()].trim_end_matches(' ');
        let start = before
            .strip_suffix(',')
            .map_or(keyword.start(), TextSize::of);
        TextRange::new(start, keyword.end())
    }
}
