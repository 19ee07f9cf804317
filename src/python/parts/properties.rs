//! What must hold for any change, tried on generated programs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{ChangedFile, Part, split};
use crate::python::{meaning, with_module};

const SIMPLE: &[&str] = &[
    "a = 1",
    "a = b + 2",
    "b = f(a)",
    "f(b)",
    "g(a, k=1)",
    "self.n = a",
    "a += self.n",
    "return a",
    "raise E('''x\n y''')",
    "f(1); g(2)",
    "if a: f(3)",
];
/// Each `$` is a block.
const COMPOUND: &[&str] = &[
    "if a:$",
    "if b:$else:$",
    "if a:$elif b:$else:$",
    "for a in b:$",
    "while a:$else:$",
    "with f() as b:$",
    "try:$except E:$",
    "try:$finally:$",
    "try:$except E as a:$except:$else:$finally:$",
    "def f(a):$",
    "def g(a, k=2):$",
    "@d\nasync def f(b):$",
    "class C:$",
];

#[derive(Debug, Clone)]
struct Code {
    template: &'static str,
    blocks: Vec<Vec<Code>>,
}

fn statement() -> impl Strategy<Value = Code> {
    let simple = select(SIMPLE).prop_map(|template| Code {
        template,
        blocks: Vec::new(),
    });
    simple.prop_recursive(3, 12, 3, |inner| {
        (select(COMPOUND), vec(vec(inner, 1..3), 5))
            .prop_map(|(template, blocks)| Code { template, blocks })
    })
}

fn render(block: &[Code], indent: &str, unit: &str) -> String {
    let mut text = String::new();
    for code in block {
        for (index, header) in code.template.split_terminator('$').enumerate() {
            text += &format!(
                "{indent}{}\n",
                header.replace("@d\n", &format!("@d\n{indent}"))
            );
            if let Some(block) = code.blocks.get(index) {
                text += &render(block, &format!("{indent}{unit}"), unit);
            }
        }
    }
    text
}

#[derive(Debug, Clone)]
enum Alteration {
    Insert(Code),
    Replace(Code),
    Remove,
    Header(&'static str),
    Wrap(&'static str),
}

fn alteration() -> impl Strategy<Value = Alteration> {
    prop_oneof![
        statement().prop_map(Alteration::Insert),
        statement().prop_map(Alteration::Replace),
        Just(Alteration::Remove),
        select(COMPOUND).prop_map(Alteration::Header),
        select(COMPOUND).prop_map(Alteration::Wrap),
    ]
}

fn alter(block: &mut Vec<Code>, path: &[Index], alteration: Alteration) {
    let at = path[0].index(block.len());
    if path.len() > 1 && !block[at].blocks.is_empty() {
        let used = block[at].template.matches('$').count();
        return alter(
            &mut block[at].blocks[path[1].index(used)],
            &path[1..],
            alteration,
        );
    }
    match alteration {
        Alteration::Insert(code) => block.insert(at, code),
        Alteration::Replace(code) => block[at] = code,
        Alteration::Remove if block.len() > 1 => drop(block.remove(at)),
        Alteration::Header(template) if !block[at].blocks.is_empty() => {
            block[at].template = template
        }
        Alteration::Wrap(template) => {
            block[at] = Code {
                template,
                blocks: vec![vec![block[at].clone()]; 5],
            }
        }
        Alteration::Remove | Alteration::Header(_) => {}
    }
}

fn parts_of(old: &str, new: &str) -> Vec<Part> {
    split(&[ChangedFile {
        path: "m.py",
        old: Some(old),
        new: Some(new),
    }])
}

fn meaning_of(text: &str) -> u64 {
    with_module(text, |module| meaning::fingerprint(module.body)).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn layout_and_comments_give_no_part(program in vec(statement(), 1..5)) {
        let relaid = render(&program, "", "\t").replace(":\n", ":  # Why.\n\n");
        prop_assert!(parts_of(&render(&program, "", "    "), &relaid).is_empty());
    }

    #[test]
    fn each_part_can_be_undone(
        mut program in vec(statement(), 1..5),
        alterations in vec((vec(any::<Index>(), 1..4), alteration()), 1..4),
    ) {
        let old = render(&program, "", "  ");
        for (path, alteration) in alterations {
            alter(&mut program, &path, alteration);
        }
        let new = render(&program, "", "    ");
        let parts = parts_of(&old, &new);
        prop_assert_eq!(parts.is_empty(), meaning_of(&old) == meaning_of(&new), "{}\n{}", old, new);
        for part in &parts {
            let undone = part.undo().map(|mut files| files.remove(0).text);
            let Ok(Some(undone)) = undone else {
                return Err(TestCaseError::fail(format!("{undone:?}\n{old}\n{new}")));
            };
            prop_assert!(part.places.iter().all(|it| it.end_line as usize <= new.lines().count()));
            if parts.len() == 1 {
                prop_assert_eq!(meaning_of(&undone), meaning_of(&old), "{}\n{}\n{}", old, new, undone);
            }
        }
    }
}
