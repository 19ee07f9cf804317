//! Other values for a list, a tuple, a set or a dict.

use ruff_python_ast::Expr;
use ruff_text_size::Ranged;

use super::{Idea, Promise, Varier};
use crate::python::Module;
use crate::suggest::literal;
use crate::suggest::syntax::{self, Constant};

/// A list is stretched to the lengths that the code names, up to this.
const LONGEST: usize = 12;
const MOST_OMISSIONS: usize = 6;
const MOST_NEW_KEYS: usize = 3;

impl Varier<'_> {
    pub(super) fn for_sequence(&self, sequence: &Expr, module: &Module<'_>) -> Vec<Idea> {
        let items = syntax::items(sequence, module);
        let idea = |items: &[&str], promise, twist: &str| {
            Idea::new(syntax::with_items(sequence, items, module), promise, twist)
        };
        let Some(&last) = items.last() else {
            return vec![idea(&["1"], Promise::Low, "with_one_item").odd(4)];
        };
        // Among words, as on a command line, each item has its place. To move one makes nonsense.
        let are_numbers = items.iter().all(|it| it.parse::<f64>().is_ok());
        let of_moving = if are_numbers { 2 } else { 5 };
        let reversed: Vec<_> = items.iter().rev().copied().collect();
        let repeated = [&items[..], &[last]].concat();
        let mut ideas = with_fewer_items(sequence, module);
        ideas.push(idea(&repeated, Promise::Fair, "with_a_repeated_item").odd(2));
        ideas.push(idea(&reversed, Promise::Fair, "in_reverse").odd(of_moving));
        for (length, promise) in self.boundaries.lengths(2..=LONGEST) {
            let stretched: Vec<_> = items.iter().copied().cycle().take(length).collect();
            let twist = format!("with_{length}_items");
            ideas.push(idea(&stretched, promise.lower(), &twist).odd(2));
        }
        if sequence.is_list_expr() && self.fault.clues.mentions_any(&["list", "tuple", "iter"]) {
            let list = module.slice(sequence);
            ideas
                .push(Idea::new(format!("iter({list})"), Promise::Fair, "with_an_iterator").odd(2));
            ideas.push(Idea::new(syntax::tuple_of(&items), Promise::Fair, "with_a_tuple").odd(2));
        }
        ideas
    }

    /// With an entry less, or with one whose key the faulty statement names.
    pub(super) fn for_dict(&self, dict: &Expr, module: &Module<'_>) -> Vec<Idea> {
        let items = syntax::items(dict, module);
        let mut ideas = with_fewer_items(dict, module);
        let last = dict.as_dict_expr().and_then(|it| it.items.last());
        let value = last.map_or("1", |it| module.slice(&it.value));
        let words = self.pieces.like("word");
        let named = words.filter(|it| it.promise == Promise::High);
        for key in named
            .filter(|it| !module.slice(dict).contains(&it.text))
            .take(MOST_NEW_KEYS)
        {
            let entry = format!("{}: {value}", literal::string(&key.text));
            let text = syntax::with_items(dict, &[&items[..], &[&entry]].concat(), module);
            ideas.push(Idea::new(text, Promise::Fair, format!("with_{}", key.text)).odd(4));
        }
        ideas
    }
}

pub fn with_fewer_items(collection: &Expr, module: &Module<'_>) -> Vec<Idea> {
    let items = syntax::items(collection, module);
    let idea = |items: &[&str], promise, twist: &str| {
        Idea::new(
            syntax::with_items(collection, items, module),
            promise,
            twist,
        )
    };
    let mut ideas = vec![idea(&[], Promise::Fair, "with_no_items")];
    if items.len() > 1 {
        ideas.push(idea(&items[..1], Promise::Fair, "with_one_item"));
        for at in (0..items.len()).rev().take(MOST_OMISSIONS) {
            let promise = Promise::Fair.only_if(at == items.len() - 1);
            ideas.push(idea(&syntax::without(&items, at), promise, "with_fewer_items").odd(2));
        }
    }
    ideas
}

/// If `key` is a key of a dict or a member of a set among `all`: the source of the others that it has.
pub fn other_keys(key: &Expr, all: &[&Expr]) -> Vec<String> {
    let mut collections = all.iter().map(|it| match it {
        Expr::Dict(it) => it.iter_keys().flatten().collect(),
        Expr::Set(it) => it.elts.iter().collect(),
        _ => Vec::new(),
    });
    let own = collections.find(|keys| keys.iter().any(|it| it.range() == key.range()));
    let constants = own.into_iter().flatten().filter_map(Constant::of);
    constants.map(|it| it.source()).collect()
}
