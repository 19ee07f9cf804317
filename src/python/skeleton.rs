//! A source cut into the bodies of its functions and the rest, which is its *shape*. While the shape stays
//! the same, an edit can matter only to code that runs the edited functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ruff_python_ast::helpers::{any_over_expr, is_docstring_stmt, map_callable};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;
use serde::{Deserialize, Serialize};

use super::registrations::{self, Registrations};
use super::{Module, blocks, dotted, last_line};
use crate::common::digest;

/// Code with one of these words can learn about a source without running it or opening its file: from
/// the bytecode, or from a line number or a size.
const PRYING_WORDS: [&str; 9] = [
    "firstlineno",
    "co_code",
    "co_consts",
    "co_names",
    "co_lines",
    "co_varnames",
    "get_instructions",
    "getsize(",
    "st_size",
];
/// So can code in which a number follows one of these, as in the expected text of a log or a traceback.
const BEFORE_A_LINE_NUMBER: [&str; 2] = [".py:", ", line "];
/// Code with one of these learns the line numbers of whatever is running.
const FRAME_WORDS: [&str; 7] = [
    "lineno",
    "format_exc",
    "print_exc",
    "format_tb",
    "format_stack",
    "extract_tb",
    "extract_stack",
];

/// What some code may learn about a source, besides what that does. Reading it as text is not among
/// these, because the record sees the file being opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Prying {
    Nothing,
    /// Where the running functions are.
    Frames,
    Anything,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Skeleton {
    /// A digest of the text on `shape_lines`.
    pub shape: String,
    /// The lines outside `functions`, without blank lines and comments.
    shape_lines: Vec<u32>,
    pub shape_prying: Prying,
    holds_tests: bool,
    /// The outermost ones, by qualified name. Several of one name are told apart by a number.
    pub functions: BTreeMap<String, Function>,
    pub registrations: Registrations,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// From its first decorator.
    pub whole: RangeInclusive<u32>,
    /// The lines that run only when it is called.
    pub body: RangeInclusive<u32>,
    /// It is a test whose definition does nothing on import. Its header is then no part of the shape
    /// either, so that such tests can come and go.
    pub is_plain_test: bool,
    pub digest: String,
    pub prying: Prying,
}

impl Function {
    /// Those that are no part of the shape.
    fn lines(&self) -> RangeInclusive<u32> {
        match self.is_plain_test {
            true => self.whole.clone(),
            false => self.body.clone(),
        }
    }
}

/// A function as it is found in the tree.
struct Found<'a> {
    path: String,
    definition: &'a StmtFunctionDef,
    is_conditional: bool,
}

impl Skeleton {
    pub fn of(module: &Module<'_>, holds_tests: bool) -> Self {
        let mut found = Vec::new();
        find_functions(module.body, "", false, &mut found);
        let mut namesakes: BTreeMap<&str, usize> = BTreeMap::new();
        for function in &found {
            *namesakes.entry(&function.path).or_default() += 1;
        }
        let mut shape_lines = lines_with_code(module);
        let (mut functions, mut kinds) = (BTreeMap::new(), String::new());
        let mut others = 0;
        for found in &found {
            let is_unique = namesakes[found.path.as_str()] == 1;
            let may_be_test = holds_tests && is_unique && !found.is_conditional;
            let Some(function) = Function::of(module, found.definition, may_be_test) else {
                continue;
            };
            for line in function.lines() {
                shape_lines.remove(&line);
            }
            let mut key = found.path.clone();
            if !function.is_plain_test {
                others += 1;
                key += &format!(" {others}");
                // Callers and frameworks can tell a generator without running it.
                kinds += &format!("{key} {}\n", may_yield(module, found.definition));
            }
            functions.insert(key, function);
        }
        let shape_lines = Vec::from_iter(shape_lines);
        let shape: String = shape_lines
            .iter()
            .map(|&line| text_of(module, line..=line))
            .collect();
        for test in functions.values_mut().filter(|it| it.is_plain_test) {
            // Its marks see the names as they are at its place in the file.
            let place = shape_lines.partition_point(|&line| line < *test.whole.start());
            test.digest = digest::of_parts(&[&test.digest, &place.to_string()]);
            // Something may use it on import.
            if mentions(&shape, &test.name) {
                kinds += &test.digest;
            }
        }
        Self {
            holds_tests,
            shape: digest::of_parts(&[&shape, &kinds]),
            shape_lines,
            shape_prying: Prying::of(&shape),
            functions,
            registrations: registrations::find(module),
        }
    }

    /// What code that runs these lines may see of an edit that it does not run.
    pub fn prying_on(&self, lines: &BTreeSet<u32>) -> Prying {
        match self.shape_prying.max(self.prying_of_functions_on(lines)) {
            // A test may ask for the frames of an import, or of another process.
            Prying::Frames if self.holds_tests => Prying::Anything,
            prying => prying,
        }
    }

    pub fn prying_of_functions_on(&self, lines: &BTreeSet<u32>) -> Prying {
        let prying = self.functions_on(lines).map(|function| function.prying);
        prying.max().unwrap_or(Prying::Nothing)
    }

    /// Those whose bodies have any of `lines`.
    pub fn functions_on(&self, lines: &BTreeSet<u32>) -> impl Iterator<Item = &Function> {
        let is_run = |function: &&Function| lines.range(function.body.clone()).next().is_some();
        self.functions.values().filter(is_run)
    }

    /// Whether any of `lines` runs when the module is imported.
    pub fn has_shape_on(&self, lines: &BTreeSet<u32>) -> bool {
        lines
            .iter()
            .any(|it| self.shape_lines.binary_search(it).is_ok())
    }

    /// Where each line is in `new`, which must have the same shape. The lines of edited functions are missing.
    pub fn moves_to(&self, new: &Self) -> BTreeMap<u32, u32> {
        let of_shape = self.shape_lines.iter().zip(&new.shape_lines);
        // Python gives the start of an empty module as line 0.
        let mut moves: BTreeMap<_, _> = of_shape.map(|(a, b)| (*a, *b)).chain([(0, 0)]).collect();
        for (key, old) in &self.functions {
            if let Some(new) = new.functions.get(key).filter(|it| it.digest == old.digest) {
                moves.extend(old.lines().zip(new.lines()));
            }
        }
        moves
    }
}

impl Function {
    /// `None` unless it has a body on lines of its own. The docstring is not part of that.
    fn of(module: &Module<'_>, definition: &StmtFunctionDef, may_be_test: bool) -> Option<Self> {
        let has_docstring = definition.body.first().is_some_and(is_docstring_stmt);
        let first = definition.body.get(usize::from(has_docstring))?;
        let before = last_line(&module.text[..first.start().to_usize()]);
        if !before.trim().is_empty() {
            return None;
        }
        let body = module.line(first)..=module.line_at(definition.end());
        let is_plain_test = may_be_test && is_plain_test(module, definition);
        let whole = module.lines(definition);
        let text = text_of(module, if is_plain_test { &whole } else { &body }.clone());
        Some(Self {
            name: definition.name.to_string(),
            body,
            is_plain_test,
            whole,
            digest: digest::of_parts(&[text]),
            prying: Prying::of(text),
        })
    }
}

fn find_functions<'a>(
    body: &'a [Stmt],
    prefix: &str,
    is_conditional: bool,
    found: &mut Vec<Found<'a>>,
) {
    for statement in body {
        match statement {
            Stmt::FunctionDef(definition) => found.push(Found {
                path: format!("{prefix}{}", definition.name),
                definition,
                is_conditional,
            }),
            Stmt::ClassDef(class) => {
                let prefix = format!("{prefix}{}.", class.name);
                // A decorator may wrap or register each method.
                let is_conditional = is_conditional || !class.decorator_list.is_empty();
                find_functions(&class.body, &prefix, is_conditional, found);
            }
            other => {
                for block in blocks(other) {
                    find_functions(block, prefix, true, found);
                }
            }
        }
    }
}

/// It has no defaults and no doctest, and its only decorators are pytest's marks, with no calls in them.
fn is_plain_test(module: &Module<'_>, definition: &StmtFunctionDef) -> bool {
    let is_pytests = |expression: &Expr| {
        let name = dotted(map_callable(expression)).unwrap_or_default();
        matches!(name[..], ["pytest", "mark", _] | ["pytest", "param"])
    };
    let is_other_call = |expression: &Expr| {
        expression.is_named_expr() || (expression.is_call_expr() && !is_pytests(expression))
    };
    let mut decorators = definition.decorator_list.iter().map(|it| &it.expression);
    definition.name.starts_with("test")
        && decorators.all(|it| is_pytests(it) && !any_over_expr(it, &is_other_call))
        && definition
            .parameters
            .iter()
            .all(|it| it.default().is_none())
        && !module.slice(definition).contains(">>>")
}

/// A `yield` of a nested function counts too, which costs nothing but time.
fn may_yield(module: &Module<'_>, definition: &StmtFunctionDef) -> usize {
    let tokens = module.tokens.in_range(definition.range()).iter();
    tokens.filter(|it| it.kind() == TokenKind::Yield).count()
}

/// The first two lines count if they have a comment, which may name the encoding or the interpreter.
fn lines_with_code(module: &Module<'_>) -> BTreeSet<u32> {
    let mut lines = BTreeSet::new();
    for token in module.tokens.iter() {
        let counts = match token.kind() {
            TokenKind::Comment => module.line(token) <= 2,
            TokenKind::Newline | TokenKind::NonLogicalNewline => false,
            TokenKind::Indent | TokenKind::Dedent | TokenKind::EndOfFile => false,
            _ => true,
        };
        if counts {
            lines.extend(module.lines(token));
        }
    }
    lines
}

fn text_of<'a>(module: &Module<'a>, lines: RangeInclusive<u32>) -> &'a str {
    let start_of = |line: u32| match module.lines.line_starts().get(line as usize - 1) {
        Some(start) => start.to_usize(),
        None => module.text.len(),
    };
    &module.text[start_of(*lines.start())..start_of(lines.end() + 1)]
}

fn mentions(text: &str, name: &str) -> bool {
    text.contains(name)
        && text
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .any(|word| word == name)
}

impl Prying {
    fn of(text: &str) -> Self {
        let precedes_a_number = |words: &&str| {
            let mut following = text.split(words).skip(1);
            following.any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
        };
        let starts_a_word = |word: &&str| {
            let mut places = text.match_indices(word);
            places.any(|(at, _)| !text[..at].ends_with(char::is_alphabetic))
        };
        // The lines of a syntax tree are made up, or come from a source that was seen to be read.
        let is_about_trees =
            starts_a_word(&"ast.") && !text.contains("f_lineno") && !text.contains("tb_lineno");
        let mut frame_words = FRAME_WORDS
            .iter()
            .filter(|word| !is_about_trees || **word != "lineno");
        if PRYING_WORDS.iter().any(starts_a_word)
            || BEFORE_A_LINE_NUMBER.iter().any(precedes_a_number)
        {
            Self::Anything
        } else if frame_words.any(starts_a_word) {
            Self::Frames
        } else {
            Self::Nothing
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::with_module;

    const CODE: &str = "\
import os

LIMIT = 3

class Box:
    def size(self, extra=0):
        '''How large.'''
        return 1

def short(): return 2

def test_size():
    assert Box().size()
";

    fn skeleton(text: &str) -> Skeleton {
        with_module(text, |module| Skeleton::of(module, true)).unwrap()
    }

    fn keeps_the_shape(from: &str, to: &str) -> bool {
        assert!(CODE.contains(from));
        skeleton(CODE).shape == skeleton(&CODE.replace(from, to)).shape
    }

    #[test]
    fn bodies_comments_and_plain_tests_are_no_part_of_the_shape() {
        for (from, to) in [
            ("return 1", "n = 4\n        return n"),
            ("LIMIT", "# Why.\n\nLIMIT"),
            ("def test_size():", "def test_other(tmp_path):"),
            (
                "def test_",
                "@pytest.mark.skipif(LIMIT, reason='')\ndef test_",
            ),
            ("def short", "def test_new():\n    pass\n\ndef short"),
        ] {
            assert!(keeps_the_shape(from, to), "{to}");
        }
    }

    #[test]
    fn all_that_shows_without_a_call_is_part_of_the_shape() {
        for (from, to) in [
            ("LIMIT = 3", "LIMIT = 4"),
            ("extra=0", "extra=1"),
            ("How large.", "How small."),
            ("return 1", "yield 1"),
            ("return 2", "return 3"),
            ("import os", "# coding: latin-1\nimport os"),
            ("def test_size():", "def test_size(box=Box()):"),
            ("def test_", "@register\ndef test_"),
            (
                "def test_",
                "@pytest.mark.parametrize('n', sizes())\ndef test_",
            ),
            ("def short", "def test_size():\n    pass\n\ndef short"),
            ("def short", "def helper():\n    pass\n\ndef short"),
        ] {
            assert!(!keeps_the_shape(from, to), "{to}");
        }
    }

    #[test]
    fn lines_move_with_their_text() {
        let edited = CODE.replace("return 1", "n = 4\n        return n");
        let moves = skeleton(CODE).moves_to(&skeleton(&edited));
        let moved = [3, 6, 8, 10, 12, 13].map(|line| moves.get(&line).copied());
        assert_eq!(
            moved,
            [Some(3), Some(6), None, Some(11), Some(13), Some(14)]
        );
    }

    #[test]
    fn code_that_reads_bytecode_or_line_numbers_pries() {
        for (text, prying) in [
            ("f.__code__.co_firstlineno", Prying::Anything),
            ("'lib.py:12' in log", Prying::Anything),
            ("e.tb_lineno", Prying::Frames),
            (
                "for node in ast.walk(tree): node.lineno = 1",
                Prying::Nothing,
            ),
            ("run('lib.py::test', digest_size)", Prying::Nothing),
        ] {
            assert_eq!(Prying::of(text), prying, "{text}");
        }
    }
}
