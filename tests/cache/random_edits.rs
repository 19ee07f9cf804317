//! Random edits to a project's code, tests and data. After each, a warm run must agree with a cold one.
//!
//! `CLAIMCHECK_TEST_SEEDS=10` makes ten times as many runs.

use super::support::dice::{Dice, seeds};
use super::*;

const EDITS: usize = 6;

/// Each `«a¦b»` is a place that an edit can change, with the texts that it can have.
const TEMPLATES: [(&str, &str); 6] = [
    (
        "shop.py",
        "\
import rules

def fee(total):
    «¦# Free above the limit.¦rules.note(50)»
    return total «>=¦>» «50¦rules.LIMIT¦rules.limit()»

def is_adult(age):
    «¦\n\n¦assert fee(50)»
    return age >= 18 «¦or rules.is_excused(age)»
",
    ),
    (
        "rules.py",
        "\
import functools

LIMIT = «50¦60»
SEEN = [90]

def note(total):
    «pass¦SEEN.append(total)»

def limit():
    return «50¦90¦LIMIT»

def is_excused(age):
    return age == «17¦18¦3»

@functools.cache
def usual_age():
    return oldest() - 22

def oldest():
    return «62¦40¦39»
",
    ),
    (
        "tests/conftest.py",
        "\
import pytest

@pytest.fixture(scope='«function¦session»')
def age():
    return «30¦18»
",
    ),
    (
        "tests/test_a.py",
        "\
import pytest, rules, shop

def test_rules():
    rules.note(«70¦50»)
    assert rules.limit() and not rules.is_excused(1)

def test_usual_age():
    assert rules.usual_age()

«¦@pytest.mark.skip»
def test_fee():
    assert shop.fee(«90¦50¦60»)
«¦\ndef test_cheap():\n    assert not shop.fee(49)\n»",
    ),
    (
        "tests/test_b.py",
        "\
import pathlib, pytest, rules, shop

def test_seen():
    assert shop.fee(rules.SEEN[-1])

def test_adult(age):
    assert shop.is_adult(«age¦rules.usual_age()¦40»)

@pytest.mark.parametrize('more', [0«¦, 7»])
def test_child(more):
    assert not shop.is_adult(int(pathlib.Path('tests/age.txt').read_text()) + more)
",
    ),
    ("tests/age.txt", "«5¦10¦17»"),
];

/// Which text each place has.
struct Choices(Vec<usize>);

fn places() -> impl Iterator<Item = Vec<&'static str>> {
    let starts = TEMPLATES.iter().flat_map(|it| it.1.split('«').skip(1));
    starts.map(|rest| rest.split_once('»').unwrap().0.split('¦').collect())
}

impl Choices {
    fn write_to(&self, project: &Project) {
        let mut texts = places().zip(&self.0).map(|(texts, &chosen)| texts[chosen]);
        for (file, template) in TEMPLATES {
            let filled = template
                .split('«')
                .map(|piece| match piece.split_once('»') {
                    Some((_, rest)) => [texts.next().unwrap(), rest].concat(),
                    None => piece.to_owned(),
                });
            project.write(&[(file, &filled.collect::<String>())]);
        }
    }

    fn edit(&mut self, dice: &mut Dice) {
        self.edit_at(dice.below(self.0.len()), dice);
    }

    fn edit_at(&mut self, place: usize, dice: &mut Dice) {
        let count = places().nth(place).unwrap().len();
        self.0[place] = (self.0[place] + 1 + dice.below(count - 1)) % count;
    }
}

fn stays_the_same_as_cold(command: &str, first_seed: u64) {
    for seed in seeds(1) {
        let (mut dice, project) = (Dice(first_seed + seed), Project::new(&[SLOW_TEST]));
        let mut choices = Choices(places().map(|_| 0).collect());
        choices.write_to(&project);
        project.commit("The base").git(&["branch", "-f", "main"]);
        replace(&project, "shop.py", ">= 18", "> 17");
        verbosely(&project, command);
        for edit in 0..EDITS {
            choices.edit(&mut dice);
            choices.write_to(&project);
            replace(&project, "shop.py", ">= 18", "> 17");
            println!("seed {seed}, edit {edit}: {:?}", choices.0);
            same_as_cold(&project, command);
        }
    }
}

#[test]
fn for_mutate() {
    stays_the_same_as_cold("mutate shop.py", 0);
}

#[test]
fn for_pr() {
    stays_the_same_as_cold("pr", 1_000);
}

/// Edits pile up in the code and are taken back, so the versions that undoing a part gives come round again.
#[test]
fn for_pr_on_versions_that_come_back() {
    let places_in_code = TEMPLATES[..2].iter().map(|it| it.1.matches('«').count());
    let places_in_code = places_in_code.sum();
    for seed in seeds(1) {
        let (mut dice, project) = (Dice(2_000 + seed), Project::new(&[]));
        let mut choices = Choices(places().map(|_| 0).collect());
        for _ in 0..EDITS {
            choices.edit(&mut dice);
        }
        choices.write_to(&project);
        project.commit("The base").git(&["branch", "-f", "main"]);
        let (mut earlier, mut has_spared_a_run) = (Vec::new(), false);
        for edit in 0..EDITS {
            match earlier.pop_if(|_| edit % 3 == 2) {
                Some(before) => choices.0 = before,
                None => {
                    earlier.push(choices.0.clone());
                    choices.edit_at(dice.below(places_in_code), &mut dice);
                }
            }
            choices.write_to(&project);
            replace(&project, "shop.py", ">= 18", "> 17");
            println!("seed {seed}, edit {edit}: {:?}", choices.0);
            let warm = same_as_cold(&project, "pr");
            has_spared_a_run |= warm.stderr.contains("need not be run with");
        }
        assert!(has_spared_a_run || seed > 0);
    }
}
