//! When two texts say the same thing, or opposite things. The index stores what these functions return, so a change
//! to them needs a migration that marks every claim as unindexed.

use unicode_normalization::UnicodeNormalization;

/// `text` without letter case, in any script, and with one encoding for each accented letter.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Passing through upper case joins ß with ss, ς with σ and ı with i.
    let letters = text
        .nfd()
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase);
    letters
        .collect::<String>()
        .replace("i\u{307}", "i")
        .nfc()
        .collect()
}

const FINAL_PUNCTUATION: &str = ".!?,;:…‼⁇⁈⁉。．｡、！？，；：،؛؟۔।॥։።။។";

/// `text` without letter case, extra spacing or final punctuation.
pub fn plain(text: &str) -> String {
    let folded = fold(text).replace(['’', 'ʼ'], "'");
    let trimmed = folded
        .trim_end_matches(|last: char| last.is_whitespace() || FINAL_PUNCTUATION.contains(last));
    trimmed.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An English statement with its negations taken out, and how many there were.
pub fn affirmative(text: &str) -> (String, usize) {
    let plain = plain(text);
    let mut words = plain
        .split(' ')
        .flat_map(without_contraction)
        .flatten()
        .peekable();
    let (mut kept, mut negations) = (Vec::<String>::new(), 0);
    while let Some(word) = words.next() {
        match word {
            "not" if matches!(words.peek(), Some(&"only" | &"just")) => kept.push(word.into()),
            "not" | "never" => negations += 1,
            "no" => {
                words.next_if_eq(&"longer");
                negations += 1;
            }
            // These come and go with a negation: "has no cache" denies "has a cache", and "not yet ready" denies "ready".
            "any" if words.next_if_eq(&"longer").is_some() => {}
            "a" | "an" | "any" | "still" if words.peek().is_some() => {}
            "yet" | "anymore" | "ever" => {}
            _ if ADVERBS.contains(&word) => kept.push(word.into()),
            _ => {
                let auxiliary = take_auxiliary(&mut kept);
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

/// Removes a "do", "does" or "did" that belongs to the next verb, so that "does use" can become "uses".
fn take_auxiliary(words: &mut Vec<String>) -> Option<String> {
    let last = words
        .iter()
        .rposition(|word| !ADVERBS.contains(&word.as_str()))?;
    matches!(words[last].as_str(), "do" | "does" | "did").then(|| words.remove(last))
}

/// These stand between "does" and its verb: "does not currently use".
const ADVERBS: &[&str] = &[
    "actually",
    "already",
    "also",
    "always",
    "automatically",
    "correctly",
    "currently",
    "directly",
    "even",
    "fully",
    "normally",
    "now",
    "often",
    "properly",
    "really",
    "reliably",
    "usually",
];

fn without_contraction(word: &str) -> [Option<&str>; 2] {
    let (first, second) = match (word, word.split_once('\'')) {
        ("cannot" | "can't", _) => ("can", "not"),
        ("won't", _) => ("will", "not"),
        ("shan't", _) => ("shall", "not"),
        (
            "isnt" | "arent" | "wasnt" | "werent" | "dont" | "doesnt" | "didnt" | "hasnt"
            | "havent",
            _,
        ) => (word.trim_end_matches("nt"), "not"),
        (_, Some((verb, "t"))) if verb.ends_with('n') => (&verb[..verb.len() - 1], "not"),
        (_, Some((subject @ ("it" | "that" | "there" | "he" | "she"), "s"))) => (subject, "is"),
        (_, Some((subject, "m"))) => (subject, "am"),
        (_, Some((subject, "re"))) => (subject, "are"),
        (_, Some((subject, "ve"))) => (subject, "have"),
        (_, Some((subject, "ll"))) => (subject, "will"),
        _ => return [Some(word), None],
    };
    [Some(first), Some(second)]
}

/// "tr" for "try", and nothing for "play".
fn before_final_y(verb: &str) -> Option<&str> {
    verb.strip_suffix('y')
        .filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']))
}

fn third_person(verb: &str) -> String {
    match before_final_y(verb) {
        Some(stem) => format!("{stem}ies"),
        None if verb == "have" => "has".into(),
        None if ["s", "x", "z", "ch", "sh", "o"]
            .iter()
            .any(|end| verb.ends_with(end)) =>
        {
            format!("{verb}es")
        }
        None => format!("{verb}s"),
    }
}

const IRREGULAR: &str = "become:became begin:began bind:bound break:broke bring:brought build:built buy:bought \
    cast:cast catch:caught choose:chose come:came cost:cost cut:cut deal:dealt do:did draw:drew drive:drove eat:ate \
    fall:fell feed:fed feel:felt fight:fought find:found fly:flew freeze:froze get:got give:gave go:went grow:grew \
    hang:hung have:had hear:heard hide:hid hit:hit hold:held hurt:hurt keep:kept know:knew lead:led leave:left let:let \
    lose:lost make:made mean:meant meet:met pay:paid put:put quit:quit read:read ride:rode rise:rose run:ran say:said \
    see:saw sell:sold send:sent set:set shrink:shrank shut:shut sit:sat sleep:slept speak:spoke spend:spent spin:spun \
    split:split stand:stood steal:stole stick:stuck take:took teach:taught tell:told think:thought throw:threw \
    wake:woke win:won write:wrote";
/// "rebuild" changes as "build" does.
const PREFIXES: [&str; 9] = ["", "for", "mis", "out", "over", "re", "un", "under", "with"];

fn past(verb: &str) -> String {
    let irregular = IRREGULAR
        .split(' ')
        .filter_map(|pair| pair.split_once(':'))
        .find_map(|(present, past)| {
            let prefix = verb
                .strip_suffix(present)
                .filter(|prefix| PREFIXES.contains(prefix))?;
            Some(format!("{prefix}{past}"))
        });
    match (irregular, before_final_y(verb)) {
        (Some(past), _) => past,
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
