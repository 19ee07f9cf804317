//! When two texts say the same thing, or opposite things. The index stores what these functions return, so a change
//! to them needs a migration that marks every claim as unindexed.

use unicode_normalization::UnicodeNormalization;

/// `text` without letter case, in any script, and with one encoding for each accented letter.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Passing through upper case joins ß with ss, ς with σ and ı with i.
    let letters = text.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    letters.collect::<String>().replace("i\u{307}", "i").nfc().collect()
}

/// `text` without letter case, extra spacing or final punctuation.
pub fn plain(text: &str) -> String {
    let folded = fold(text).replace('’', "'");
    let trimmed = folded.trim_end_matches(|last: char| last.is_whitespace() || ".!?,;:…。！？，；：؟।".contains(last));
    trimmed.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An English statement with its negations taken out, and how many there were.
pub fn affirmative(text: &str) -> (String, usize) {
    let plain = plain(text);
    let mut words = plain.split(' ').flat_map(without_contraction).flatten().peekable();
    let (mut kept, mut negations) = (Vec::<String>::new(), 0);
    while let Some(word) = words.next() {
        match word {
            "not" if words.next_if_eq(&"not").is_some() => {}
            "not" if matches!(words.peek(), Some(&"only" | &"just")) => kept.push(word.into()),
            "not" | "never" => negations += 1,
            "no" => {
                words.next_if_eq(&"longer");
                negations += 1;
            }
            // "has no cache" denies "has a cache".
            "a" | "an" | "any" if words.peek().is_some() => {}
            _ => {
                let auxiliary = kept.pop_if(|last| matches!(last.as_str(), "do" | "does" | "did"));
                kept.push(single_consonant(match auxiliary.as_deref() {
                    Some("does") => third_person(word),
                    Some("did") => past(word),
                    _ => word.into(),
                }));
            }
        }
    }
    (kept.join(" "), negations)
}

fn without_contraction(word: &str) -> [Option<&str>; 2] {
    let verb = match word {
        "cannot" | "can't" => Some("can"),
        "won't" => Some("will"),
        "shan't" => Some("shall"),
        _ => word.strip_suffix("n't"),
    };
    [verb.or(Some(word)), verb.and(Some("not"))]
}

/// "tr" for "try", and nothing for "play".
fn before_final_y(verb: &str) -> Option<&str> {
    verb.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']))
}

fn third_person(verb: &str) -> String {
    match before_final_y(verb) {
        Some(stem) => format!("{stem}ies"),
        None if verb == "have" => "has".into(),
        None if ["s", "x", "z", "ch", "sh", "o"].iter().any(|end| verb.ends_with(end)) => format!("{verb}es"),
        None => format!("{verb}s"),
    }
}

const IRREGULAR: &str = "become:became begin:began break:broke bring:brought build:built buy:bought catch:caught \
    choose:chose come:came cut:cut do:did fall:fell find:found get:got give:gave go:went grow:grew have:had hit:hit \
    hold:held keep:kept know:knew lead:led leave:left lose:lost make:made meet:met pay:paid put:put read:read run:ran \
    say:said see:saw sell:sold send:sent set:set spend:spent take:took tell:told throw:threw win:won write:wrote";

fn past(verb: &str) -> String {
    let irregular = IRREGULAR.split(' ').find_map(|pair| pair.strip_prefix(verb)?.strip_prefix(':'));
    match (irregular, before_final_y(verb)) {
        (Some(past), _) => past.into(),
        (_, Some(stem)) => format!("{stem}ied"),
        _ => format!("{}ed", verb.strip_suffix('e').unwrap_or(verb)),
    }
}

/// Spelling does not show whether a verb doubles its last letter ("shipped", "opened"), so no word keeps the double.
fn single_consonant(mut word: String) -> String {
    if let [.., first, second, b'e', b'd'] = *word.as_bytes()
        && first == second
        && first.is_ascii_alphabetic()
    {
        word.remove(word.len() - 3);
    }
    word
}
