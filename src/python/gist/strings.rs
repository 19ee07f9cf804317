//! Gives one form to f-strings, `format` and `%`, and takes the wording out of messages.

use std::sync::LazyLock;

use regex_lite::Regex;
use ruff_python_ast::{
    Expr, ExprCall, ExprFString, FStringPart, InterpolatedStringElement, Operator,
};

use super::{Caution, made_of, token};

/// A string with holes in it.
#[derive(Default)]
struct Template {
    /// With a NUL for each hole.
    text: String,
    /// How each hole is formatted, and then its value.
    holes: Vec<Expr>,
}

pub fn simplify(expression: &mut Expr, in_message: bool, caution: Caution) {
    let Some(Template { text, holes }) = Template::of(expression, caution) else {
        return;
    };
    // A single word may be a code or a key, which a caller goes by.
    let is_wording = in_message && text.contains(' ');
    let text = if is_wording {
        "'…'".into()
    } else {
        format!("'{text}'")
    };
    *expression = made_of(&text, holes);
}

/// What [`simplify`] makes of a literal that is no wording.
pub fn plain(text: &str) -> Expr {
    made_of(&format!("'{text}'"), [])
}

impl Template {
    fn of(expression: &Expr, caution: Caution) -> Option<Self> {
        match expression {
            Expr::StringLiteral(it) => Some(Self {
                text: it.value.to_string(),
                holes: Vec::new(),
            }),
            Expr::FString(it) => Self::of_f_string(it),
            Expr::Call(call) => Self::of_format(call),
            Expr::BinOp(it) if it.op == Operator::Mod => {
                let text = it.left.as_string_literal_expr()?.value.to_str();
                match (&*it.right, caution) {
                    (Expr::Tuple(values), _) => Self::of_percent(text, &values.elts),
                    (_, Caution::Strict) => None,
                    (value, Caution::Lenient) => {
                        Self::of_percent(text, std::slice::from_ref(value))
                    }
                }
            }
            _ => None,
        }
    }

    fn add_hole(&mut self, conversion: &str, format: &str, value: &Expr) {
        let conversion = if conversion == "s" && format.is_empty() {
            ""
        } else {
            conversion
        };
        self.text.push('\0');
        self.holes
            .extend([token(&format!("!{conversion}:{format}")), value.clone()]);
    }

    fn of_f_string(string: &ExprFString) -> Option<Self> {
        let mut template = Self::default();
        for part in &string.value {
            match part {
                FStringPart::Literal(it) => template.text += &it.value,
                FStringPart::FString(it) => {
                    for element in &it.elements {
                        template.add_element(element)?;
                    }
                }
            }
        }
        Some(template)
    }

    fn add_element(&mut self, element: &InterpolatedStringElement) -> Option<()> {
        match element {
            InterpolatedStringElement::Literal(it) => self.text += &it.value,
            InterpolatedStringElement::Interpolation(it) if it.debug_text.is_none() => {
                let pieces = it.format_spec.iter().flat_map(|it| it.elements.iter());
                let format: Option<String> =
                    pieces.map(|it| Some(&*it.as_literal()?.value)).collect();
                let conversion = String::from_iter(it.conversion.to_char());
                self.add_hole(&conversion, &format?, &it.expression);
            }
            InterpolatedStringElement::Interpolation(_) => return None,
        }
        Some(())
    }

    fn of_format(call: &ExprCall) -> Option<Self> {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{|\}\}|\{(\w*)(?:!(\w))?(?::([^{}]*))?\}|[^{}]+|.")
                .expect("it is valid")
        });
        let method = call
            .func
            .as_attribute_expr()
            .filter(|it| &it.attr == "format")?;
        let text = method.value.as_string_literal_expr()?.value.to_str();
        let (mut template, mut in_order) = (Self::default(), call.arguments.args.iter());
        for piece in PIECE.captures_iter(text) {
            let group = |number| piece.get(number).map_or("", |it| it.as_str());
            match (group(0), piece.get(1).map(|it| it.as_str())) {
                ("{" | "}", _) => return None,
                ("{{" | "}}", _) => template.text += &group(0)[1..],
                (words, None) => template.text += words,
                (_, Some(field)) => {
                    let value = match field.parse::<usize>() {
                        Ok(position) => call.arguments.args.get(position)?,
                        Err(_) if field.is_empty() => in_order.next()?,
                        Err(_) => &call.arguments.find_keyword(field)?.value,
                    };
                    template.add_hole(group(2), group(3), value);
                }
            }
        }
        Some(template)
    }

    fn of_percent(text: &str, values: &[Expr]) -> Option<Self> {
        let (mut template, mut values) = (Self::default(), values.iter());
        let mut pieces = text.split('%');
        template.text += pieces.next()?;
        for piece in pieces {
            let (conversion, words) = piece.split_at_checked(1)?;
            if !["s", "r"].contains(&conversion) {
                return None;
            }
            template.add_hole(conversion, "", values.next()?);
            template.text += words;
        }
        values.next().is_none().then_some(template)
    }
}
