//! Other values for a number, and other forms of a comparison.

use std::ops::RangeInclusive;

use ruff_python_ast::{Expr, ExprCompare};

use super::{Idea, Promise, Varier};
use crate::python::{self, Module};
use crate::suggest::fault::Clues;
use crate::suggest::script::Script;
use crate::suggest::syntax::{self, Constant};

const MOST_OF_A_SCRIPT: usize = 6;
/// Beyond this, a float no longer has the next whole number as its neighbour.
const LARGEST_WHOLE_FLOAT: f64 = 1e15;
/// The sizes of a number that may be an exponent of ten.
const EXPONENTS: RangeInclusive<u64> = 3..=100;
/// Units of size and names of large numbers go up to about 1000 to this power.
const MOST_THOUSANDS: u32 = 11;

/// The whole numbers at which the code may begin to act differently, the likeliest first.
#[derive(Default)]
pub struct Boundaries(Vec<(i64, Promise)>);

impl Boundaries {
    /// Those that the code names, and those of the script, since the code often compares two of its inputs.
    pub fn of(clues: &Clues, script: &Script) -> Self {
        let mut found = Self::default();
        for number in clues.nearest.iter().filter_map(whole_number) {
            found.add_around(number, Promise::High);
        }
        let mut own = python::with_module(&script.text(), sizes).unwrap_or_default();
        own.dedup();
        own.truncate(MOST_OF_A_SCRIPT);
        for &number in &own {
            found.add(number, Promise::High.only_if(clues.has_an_inequality));
        }
        for number in own {
            found.add_around(number, Promise::Fair.only_if(clues.has_an_inequality));
        }
        for number in clues.nearby.iter().filter_map(whole_number) {
            found.add_around(number, Promise::Low);
        }
        found
    }

    fn add_around(&mut self, number: i64, promise: Promise) {
        for near in [number, number.saturating_add(1), number.saturating_sub(1)] {
            self.add(near, promise);
        }
    }

    fn add(&mut self, number: i64, promise: Promise) {
        if self.iter().all(|(known, _)| known != number) {
            self.0.push((number, promise));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, Promise)> {
        self.0.iter().copied()
    }

    pub fn lengths(&self, within: RangeInclusive<usize>) -> impl Iterator<Item = (usize, Promise)> {
        let lengths = self
            .iter()
            .filter_map(|(it, promise)| Some((it.try_into().ok()?, promise)));
        lengths.filter(move |(length, _)| within.contains(length))
    }
}

fn whole_number(constant: &Constant) -> Option<i64> {
    match constant {
        Constant::Int(number) => Some(*number),
        Constant::Float(number) if number.fract() == 0.0 && number.abs() < LARGEST_WHOLE_FLOAT => {
            Some(*number as i64)
        }
        _ => None,
    }
}

/// A script's numbers, and the lengths of its strings and lists, from its end.
fn sizes(module: &Module<'_>) -> Vec<i64> {
    let size = |expression: &Expr| match (expression, Constant::of(expression)) {
        (Expr::List(list), _) => Some(list.len() as i64),
        (_, Some(Constant::Str(text))) => Some(text.chars().count() as i64),
        (_, Some(Constant::Bytes(data))) => Some(data.len() as i64),
        (_, constant) => whole_number(&constant?),
    };
    let all = syntax::expressions(module.body).into_iter();
    all.rev().filter_map(size).collect()
}

impl Varier<'_> {
    pub(super) fn for_int(&self, number: i64) -> Vec<Idea> {
        let boundaries = self.boundaries.iter();
        let mut ideas: Vec<_> = boundaries.map(|(it, promise)| int(it, promise)).collect();
        let neighbours = [number.saturating_add(1), number.saturating_sub(1)];
        let small = neighbours.into_iter().chain([0, 1, -1, 2]);
        ideas.extend(small.map(|it| int(it, Promise::Fair)));
        let multiples = [number.saturating_neg(), number.saturating_mul(2)];
        let further = multiples
            .into_iter()
            .chain([3, 5, 10, 100, -2, 1000, 4, 8, 16]);
        ideas.extend(further.map(|it| int(it, Promise::Low)));
        ideas.extend(self.named_floats());
        ideas.extend(self.of_other_magnitudes(number as f64));
        ideas.push(float(number as f64 + 0.5, Promise::Low).odd(4));
        ideas
    }

    pub(super) fn for_float(&self, number: f64) -> Vec<Idea> {
        let boundaries = self.boundaries.iter();
        let boundaries = boundaries.map(|(it, promise)| float(it as f64, promise));
        let usual = [
            0.0,
            1.0,
            -number,
            0.5,
            number.floor() + 1.0,
            number * 2.0,
            0.999,
        ];
        let usual = usual.map(|it| float(it, Promise::Fair));
        let near = self.named_floats().chain(boundaries).chain(usual);
        near.chain(self.of_other_magnitudes(number)).collect()
    }

    /// The code's own numbers as exponents of ten. A number in the thousands also goes up by thousands.
    fn of_other_magnitudes(&self, number: f64) -> Vec<Idea> {
        let promise = match self.fault.clues.mentions_part(&["exponent", "log10"]) {
            true => Promise::High,
            false => Promise::Low,
        };
        let power = |exponent: i64| {
            let text = match exponent < 0 {
                true => format!("1e{exponent}"),
                false => format!("10**{exponent}"),
            };
            let twist = format!("at_1e{exponent}").replace('-', "_minus_");
            Idea::new(text, promise, twist).odd(2)
        };
        let named = self.fault.clues.nearest.iter().filter_map(whole_number);
        let exponents = named.filter(|it| EXPONENTS.contains(&it.unsigned_abs()));
        let mut ideas: Vec<_> = exponents.map(power).collect();
        if number >= 1000.0 {
            // Twice the unit, since code often has a case of its own for exactly one.
            ideas.extend((1..=MOST_THOUSANDS).map(|it| 3 * it).map(|exponent| {
                let twist = format!("at_2e{exponent}");
                Idea::new(format!("2 * 10**{exponent}"), Promise::Low, twist).odd(2)
            }));
        }
        ideas
    }

    fn named_floats(&self) -> impl Iterator<Item = Idea> {
        self.fault.clues.nearest.iter().filter_map(|it| match it {
            Constant::Float(number) => Some(float(*number, Promise::High)),
            _ => None,
        })
    }
}

/// The two sides the other way round, and the same value on both.
pub fn for_comparison(comparison: &ExprCompare, module: &Module<'_>) -> Vec<Idea> {
    let ([operator], [right]) = (&comparison.ops[..], &comparison.comparators[..]) else {
        return Vec::new();
    };
    let (left, right) = (module.slice(&*comparison.left), module.slice(right));
    vec![
        Idea::new(
            format!("{right} {operator} {left}"),
            Promise::Fair,
            "reversed",
        )
        .odd(2),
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
    Idea::new(number.to_string(), promise, twist).odd(if number < 0 { 3 } else { 1 })
}

fn float(number: f64, promise: Promise) -> Idea {
    let twist = format!("at_{number}").replace('-', "minus_");
    Idea::new(Constant::Float(number).source(), promise, twist)
}
