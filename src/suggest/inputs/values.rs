//! Other values for a number, a flag, a list or a comparison.

use ruff_python_ast::{Expr, ExprCompare};
use ruff_text_size::Ranged;

use super::{Idea, Inputs, Promise};
use crate::python::Module;
use crate::suggest::syntax::Constant;

/// Lists and strings are stretched to the lengths that the code names, up to this.
pub const LONGEST_STRETCH: i64 = 40;

impl Inputs<'_> {
    pub(super) fn for_constant(&self, constant: &Constant) -> Vec<Idea> {
        match constant {
            Constant::Bool(value) => {
                let other = Constant::Bool(!value).source();
                vec![Idea::new(&other, Promise::Fair, format!("with_{other}"))]
            }
            Constant::None => vec![int(0, Promise::Low), int(1, Promise::Low)],
            Constant::Int(number) => self.for_int(*number),
            Constant::Float(number) => self.for_float(*number),
            Constant::Str(text) => self.for_string(text, |text| Constant::Str(text.into())),
            Constant::Bytes(data) => match std::str::from_utf8(data) {
                Ok(text) => self.for_string(text, |text| Constant::Bytes(text.into())),
                Err(_) => Vec::new(),
            },
        }
    }

    /// The whole numbers that the code names, with those on each side of them.
    pub(super) fn boundaries(&self) -> Vec<(i64, Promise)> {
        let mut found: Vec<(i64, Promise)> = Vec::new();
        for (constants, promise) in [
            (&self.fault.nearest, Promise::High),
            (&self.fault.nearby, Promise::Low),
        ] {
            for constant in constants {
                let number = match constant {
                    Constant::Int(number) => *number,
                    Constant::Float(number) if number.fract() == 0.0 => *number as i64,
                    _ => continue,
                };
                for near in [number, number.saturating_add(1), number.saturating_sub(1)] {
                    if found.iter().all(|(known, _)| *known != near) {
                        found.push((near, promise));
                    }
                }
            }
        }
        found
    }

    fn for_int(&self, number: i64) -> Vec<Idea> {
        let mut ideas: Vec<_> = self
            .boundaries()
            .into_iter()
            .map(|(it, promise)| int(it, promise))
            .collect();
        let neighbours = [
            number.saturating_add(1),
            number.saturating_sub(1),
            0,
            1,
            -1,
            2,
        ];
        ideas.extend(neighbours.map(|it| int(it, Promise::Fair)));
        let further = [
            number.saturating_neg(),
            number.saturating_mul(2),
            3,
            5,
            10,
            100,
            -2,
            1000,
            4,
            8,
            16,
        ];
        ideas.extend(further.map(|it| int(it, Promise::Low)));
        ideas.extend(self.fault.nearest.iter().filter_map(|it| match it {
            Constant::Float(number) => Some(float(*number, Promise::High)),
            Constant::None => Some(Idea::new("None", Promise::Fair, "with_none").odd(4)),
            _ => None,
        }));
        ideas.push(float(number as f64 + 0.5, Promise::Low).odd(4));
        ideas
    }

    fn for_float(&self, number: f64) -> Vec<Idea> {
        let named = self.fault.nearest.iter().filter_map(|it| match it {
            Constant::Float(number) => Some(float(*number, Promise::High)),
            _ => None,
        });
        let boundaries = self
            .boundaries()
            .into_iter()
            .map(|(it, promise)| float(it as f64, promise));
        let usual = [
            0.0,
            1.0,
            -number,
            0.5,
            number.floor() + 1.0,
            number * 2.0,
            0.999,
        ];
        named
            .chain(boundaries)
            .chain(usual.map(|it| float(it, Promise::Fair)))
            .collect()
    }

    /// For a list or a tuple.
    pub(super) fn for_items(
        &self,
        items: &[Expr],
        [open, close]: [&str; 2],
        module: &Module<'_>,
    ) -> Vec<Idea> {
        let items: Vec<_> = items.iter().map(|it| module.slice(it)).collect();
        let idea = |items: Vec<&str>, promise, twist: &str| {
            let comma = if items.len() == 1 && open == "(" {
                ","
            } else {
                ""
            };
            Idea::new(
                format!("{open}{}{comma}{close}", items.join(", ")),
                promise,
                twist,
            )
        };
        let Some((&last, rest)) = items.split_last() else {
            return vec![idea(vec!["1"], Promise::Low, "with_one_item")];
        };
        let mut ideas = vec![
            idea(Vec::new(), Promise::Fair, "with_no_items"),
            idea(items[..1].to_vec(), Promise::Fair, "with_one_item"),
            idea(rest.to_vec(), Promise::Fair, "with_fewer_items"),
            idea(
                [&items[..], &[last]].concat(),
                Promise::Fair,
                "with_a_repeated_item",
            ),
            idea(
                items.iter().rev().copied().collect(),
                Promise::Fair,
                "in_reverse",
            ),
            idea(items[1..].to_vec(), Promise::Low, "with_fewer_items"),
        ];
        for (length, promise) in self.boundaries() {
            if (2..=12).contains(&length) {
                let stretched = items
                    .iter()
                    .copied()
                    .cycle()
                    .take(length as usize)
                    .collect();
                ideas.push(idea(
                    stretched,
                    promise.max(Promise::Fair),
                    &format!("with_{length}_items"),
                ));
            }
        }
        ideas
    }
}

/// The same value on both sides, and the two the other way round.
pub fn for_comparison(comparison: &ExprCompare, module: &Module<'_>) -> Vec<Idea> {
    let ([operator], [right]) = (&comparison.ops[..], &comparison.comparators[..]) else {
        return Vec::new();
    };
    let (left, right) = (module.slice(comparison.left.range()), module.slice(right));
    vec![
        Idea::new(
            format!("{right} {operator} {left}"),
            Promise::Fair,
            "reversed",
        ),
        Idea::new(
            format!("{left} {operator} {left}"),
            Promise::Fair,
            "with_itself",
        )
        .odd(3),
    ]
}

fn int(number: i64, promise: Promise) -> Idea {
    let twist = format!("at_{number}").replace('-', "minus_");
    Idea::new(number.to_string(), promise, twist).odd(1 + u32::from(number < 0) * 2)
}

fn float(number: f64, promise: Promise) -> Idea {
    let twist = format!("at_{number}").replace('-', "minus_");
    Idea::new(Constant::Float(number).source(), promise, twist)
}
