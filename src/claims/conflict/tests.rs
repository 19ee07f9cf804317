use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn claim(entity: &str, kind: &str, text: &str, rank: Option<u32>) -> Claim {
    let (entity, kind, claim, state) = (entity.into(), kind.into(), text.into(), "active".into());
    Claim {
        entity,
        kind,
        claim,
        state,
        asserted_rank: rank.into(),
        ..Claim::default()
    }
}

fn rules_between(one: &Claim, other: &Claim) -> Vec<Rule> {
    let theirs = stances(other);
    let is_opposed = |ours: &Stance| {
        theirs.iter().any(|it| {
            (it.rule, &it.topic) == (ours.rule, &ours.topic) && it.position != ours.position
        })
    };
    stances(one)
        .into_iter()
        .filter(is_opposed)
        .map(|stance| stance.rule)
        .collect()
}

fn negates(one: &str, other: &str) -> bool {
    rules_between(
        &claim("api", "fact", one, None),
        &claim("API", "fact", other, None),
    ) == [Rule::Negation]
}

#[test]
fn statements_that_differ_only_by_a_negation() {
    for (one, other) in [
        ("uses Redis", "does not use Redis"),
        ("Uses  redis.", "doesn’t use Redis"),
        ("uses Redis", "no longer uses Redis"),
        ("retries twice", "doesn't retry twice"),
        ("caches pages", "never caches pages"),
        ("they use it", "they don't use it"),
        ("has a cache", "has no cache"),
        ("has tests", "does not have any tests"),
        ("is ready", "isn't ready"),
        ("can scale", "cannot scale"),
        ("will ship", "won't ship"),
        ("shipped in May", "did not ship in May"),
        ("passed", "didn't pass"),
        ("ran", "did not run"),
        ("does backups", "does not do backups"),
        ("currently uses Redis", "does not currently use Redis"),
        ("still uses Redis", "doesn't use Redis anymore"),
        ("uses Redis", "doesnt use Redis any longer"),
        ("is ready", "is not yet ready"),
        ("it's ready", "it isn't ready"),
        ("we are done", "we're not done"),
        ("rebuilt the index", "didnʼt rebuild the index"),
        ("froze", "did not freeze"),
        ("retried", "did not retry"),
        ("shall ship", "shan't ship"),
        ("I'm done", "I am not done"),
        ("we've shipped", "we have not shipped"),
        ("it'll ship", "it will not ship"),
        ("uses Redis۔", "does not use Redis．"),
        ("runs if not ready", "does not run if not ready"),
    ] {
        assert!(negates(one, other), "{one} / {other}");
    }
}

#[test]
fn statements_that_differ_in_more_or_in_less() {
    for (one, other) in [
        ("uses Redis", "does not use Postgres"),
        ("used Redis", "does not use Redis"),
        ("uses C", "does not use C++"),
        ("never uses Redis", "does not use Redis"),
        ("has no tests", "does not have tests"),
        ("is only fast", "is not only fast"),
        ("is ready", "is not not ready"),
        ("is able", "is notable"),
        ("uses plan", "does not use plan A"),
        ("says ca", "says cab't"),
        ("runs if ready", "does not run if not ready"),
        ("uses Redis", "does not always use Redis"),
        ("Ann's ready", "Ann is not ready"),
    ] {
        assert!(!negates(one, other), "{one} / {other}");
    }
}

#[test]
fn a_row_says_what_conflicts() {
    let [first, second] = [("api", 1), ("app", 2)]
        .map(|(entity, rank)| claim(entity, "priority", entity, Some(rank)));
    let rows = Rule::BETWEEN_CLAIMS
        .map(|rule| Conflict::between(rule, &first, &second))
        .map(|it| format!("{}: {}", it.kind, it.detail));
    assert_eq!(
        rows[..3],
        [
            r#"negation: api has both "api" and "app""#,
            "duplicate-rank: api and app both claim rank 1",
            "rank-conflict: api claims both rank 1 and rank 2",
        ]
    );
}

#[test]
fn a_drop_is_milder_among_more_entities_and_needs_a_real_rank() {
    let mut signal: serde_json::Map<_, _> = (1..10)
        .map(|other| (other.to_string(), json!([])))
        .collect();
    signal.insert("Acme".into(), json!([7, 8, 9]));
    let standings = Standings::new(&serde_json::from_value(json!({"signals": [signal]})).unwrap());
    let severity = |rank| {
        standings
            .rank_drop(&claim("acme", "priority", "matters", Some(rank)))
            .map(|it| it.severity)
    };
    assert_eq!([severity(4), severity(0)], [Some(0.4 + 5.0 / 40.0), None]);
    assert_eq!(standings.entities().collect::<Vec<_>>(), ["acme"]);
}

fn any_claim() -> impl Strategy<Value = Claim> {
    (
        "[aé]",
        "priority|status|fact",
        "(is|is not) (up|down)",
        prop::option::of(1..3_u32),
    )
        .prop_map(|(entity, kind, text, rank)| claim(&entity, &kind, &text, rank))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn stances_agree_with_the_rules_as_written(one in any_claim(), other in any_claim()) {
        let same_entity = one.entity == other.entity;
        let differ = same_entity && one.claim != other.claim;
        let ranks = one.rank().zip(other.rank());
        let rules = [
            (Rule::Negation, differ && one.claim.replace("not ", "") == other.claim.replace("not ", "")),
            (Rule::DuplicateRank, !same_entity && ranks.is_some_and(|(one, other)| one == other)),
            (Rule::RankConflict, same_entity && ranks.is_some_and(|(one, other)| one != other)),
            (Rule::StatusConflict, differ && one.kind == "status" && other.kind == "status"),
        ];
        let wanted: Vec<_> = rules.into_iter().filter_map(|(rule, holds)| holds.then_some(rule)).collect();
        prop_assert_eq!(&rules_between(&one, &other), &wanted);
        prop_assert_eq!(&rules_between(&other, &one), &wanted);
        prop_assert_eq!(rules_between(&one, &Claim { state: "stale".into(), ..other }), []);
    }

    #[test]
    fn case_spacing_and_final_punctuation_make_no_difference(claim in any_claim(), text in "\\PC{0,30}", end in "[.!? ]{0,3}") {
        let claim = Claim { claim: text, ..claim };
        let retyped = |text: &str| format!(" {}{end}", text.to_uppercase().replace(' ', " \t"));
        let other = Claim { entity: retyped(&claim.entity), claim: retyped(&claim.claim), ..claim.clone() };
        prop_assert_eq!(stances(&claim), stances(&other));
    }

    #[test]
    fn a_drop_needs_every_signal_in_three_valid_periods(
        rank in 1..4_u32,
        signals in prop::collection::vec(prop::collection::vec(prop::option::weighted(0.95, 3..20_u32), 2..6), 0..3),
        valid in prop::collection::vec(prop::bool::weighted(0.8), 5),
    ) {
        let named: Vec<_> = signals.iter().map(|ranks| json!({"Acme": ranks, "b": [], "c": []})).collect();
        let observed = serde_json::from_value(json!({"signals": named, "validPeriods": valid})).unwrap();
        let newest = |ranks: &Vec<_>| ranks.iter().zip(&valid).filter(|it| *it.1).take(3).flat_map(|it| *it.0).collect();
        let seen = signals.iter().map(newest).collect::<Vec<Vec<u32>>>().concat();
        let dropped = seen.len() == 3 * signals.len() && seen.iter().all(|&it| it > rank + 2);
        let severity = |worst| (0.4 + f64::from(worst - rank) / f64::from(3 * rank)).min(1.0);
        let found = Standings::new(&observed).rank_drop(&claim("acme", "priority", "matters", Some(rank)));
        prop_assert_eq!(found.map(|it| it.severity), seen.into_iter().max().filter(|_| dropped).map(severity));
    }
}
