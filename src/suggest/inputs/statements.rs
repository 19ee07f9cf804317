//! Scripts with a statement more or less, for a fault that shows only in what an object does next.

use ruff_text_size::{TextRange, TextSize};

use super::precedents::{Argument, Slot};
use super::{Change, Idea, Promise, Variation, Varier, guesses};
use crate::suggest::fault::Signature;
use crate::suggest::script::Statement;

const MOST_METHODS: usize = 12;
const MOST_ARGUMENTS: usize = 3;

impl Varier<'_> {
    /// The script goes on to call a method of one of its objects: the faulty one, or one that may show its effect.
    pub(super) fn continuations(&self) -> Vec<Variation> {
        let script = self.script;
        let (subject, end) = (script.subject(), script.statements.len());
        let at_the_end = Change::Insert { before: end };
        let variables = script.variables().into_iter().map(|it| (it, at_the_end));
        let result = subject
            .value
            .iter()
            .map(|it| (it.as_atom(), self.in_place_of_the_subject()));
        let objects: Vec<_> = variables.chain(result).collect();

        let mut found = Vec::new();
        for (method, promise) in self.methods() {
            for access in self.accesses(method) {
                for (object, change) in &objects {
                    let idea = Idea::new(format!("{object}.{access}"), promise, "");
                    found.push(idea.applied_as(*change));
                }
            }
        }
        // What a statement such as `cache[1] = 2` has done may show only when it is done again.
        for earlier in script.set_up().iter().filter(|it| only_acts(it)) {
            found.push(Idea::new(&earlier.text, Promise::Fair, "again").applied_as(at_the_end));
        }
        found
    }

    /// The subject stops short. An object often shows more of a fault than the one field that a test reads.
    pub(super) fn beginnings(&self) -> Vec<Variation> {
        let calls = self
            .script
            .subject()
            .value
            .iter()
            .flat_map(|it| it.inner_calls());
        let variation =
            |call| Idea::new(call, Promise::High, "").applied_as(self.in_place_of_the_subject());
        calls.map(variation).collect()
    }

    fn in_place_of_the_subject(&self) -> Change {
        Change::Replace {
            statement: self.script.set_up().len(),
            part: TextRange::up_to(TextSize::of(&self.script.subject().text)),
        }
    }

    /// The public methods of the faulty class.
    fn methods(&self) -> Vec<(&Signature, Promise)> {
        let fault = self.fault;
        let is_sibling =
            |it: &&Signature| it.is_public() && it.class.as_deref() == Some(fault.topic());
        let siblings = fault
            .signatures
            .iter()
            .filter(is_sibling)
            .take(MOST_METHODS);
        let faulty = fault.public_function().filter(|it| it.class.is_some());
        let faulty = faulty.map(|it| (it, Promise::High)).into_iter();
        faulty
            .chain(siblings.map(|it| (it, Promise::Low)))
            .collect()
    }

    /// The ways to call `method`. If it needs an argument, it gets what the tests pass to it.
    fn accesses(&self, method: &Signature) -> Vec<String> {
        let name = &method.name;
        match Vec::from_iter(method.required())[..] {
            [] if method.is_property => vec![name.clone()],
            [] => vec![format!("{name}()")],
            [only] => {
                let first = Argument {
                    function: name.clone(),
                    slot: Slot::Position(0),
                };
                let values = self.precedents.values_of(&first).cloned();
                let values = values.chain(guesses::values(only)).take(MOST_ARGUMENTS);
                values.map(|value| format!("{name}({value})")).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What another test does to a variable of the same name is done here too: last, or just before the subject.
    pub(super) fn borrowings(&self) -> Vec<Variation> {
        let end = self.script.statements.len();
        let mut found = Vec::new();
        for action in &self.precedents.actions {
            if action.uses.iter().any(|name| self.script.binds(name)) {
                for (before, promise) in [(end, Promise::Fair), (end - 1, Promise::Low)] {
                    let idea = Idea::new(&action.text, promise, "");
                    found.push(idea.applied_as(Change::Insert { before }));
                }
            }
        }
        found
    }

    /// A statement that changes an object is done twice, or left out.
    pub(super) fn repeats_and_omissions(&self) -> Vec<Variation> {
        let script = self.script;
        let statements = script.statements.iter().enumerate();
        let mut found = Vec::new();
        for (at, statement) in statements.filter(|(_, it)| only_acts(it)) {
            let idea = |twist| Idea::new(&statement.text, Promise::Fair, twist);
            if !script.variables().is_empty() {
                found.push(idea("twice").applied_as(Change::Insert { before: at }));
            }
            if at < script.set_up().len() {
                found.push(idea("").applied_as(Change::Remove { statement: at }));
            }
        }
        found
    }
}

/// Whether it is there for its effect, and defines nothing.
fn only_acts(statement: &Statement) -> bool {
    statement.has_effects && statement.binds.is_empty()
}
