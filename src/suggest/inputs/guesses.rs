//! What a parameter takes, going by its annotation, its use or its name, for when no test passes it.

use crate::suggest::fault::Parameter;
use crate::suggest::literal;

/// The first or last words of names, and what is usual for such a parameter.
const BY_NAME: [(&str, &[&str]); 7] = [
    (
        "n k count size len length limit max min maxsize maxsplit width height depth level index start stop \
         end step offset indent precision digits places age timeout ttl retries port line lineno column",
        &["2", "1", "0", "10"],
    ),
    (
        "sep separator delimiter delim",
        &["\"-\"", "\",\"", "\"_\""],
    ),
    (
        "encoding charset",
        &["\"latin-1\"", "\"ascii\"", "\"utf-16\""],
    ),
    ("text string", &["\"some text\""]),
    ("message msg error", &["\"Custom message\""]),
    ("default fallback fill fillvalue", &["\"fallback\"", "0"]),
    (
        "strict force reverse verbose allow is has use with check ignore include keep skip",
        &["True", "False"],
    ),
];
/// These take any text.
const NAMES_OF_TEXT: &str =
    "name label title description prefix suffix salt comment help reason tag id";

/// The source of some everyday values. Empty if nothing says what it takes.
pub fn values(parameter: &Parameter) -> Vec<String> {
    let name = parameter.name.as_str();
    let is_among = |words: &str| {
        let mut own = [name.rsplit('_').next(), name.split('_').next()].into_iter();
        own.any(|own| words.split(' ').any(|word| Some(word) == own))
    };
    let of_type = parameter.kind.as_deref().and_then(of_annotation);
    let is_text = |source: &str| source.starts_with('"');
    let fits = |source: &String| of_type.is_none_or(|it| is_text(it[0]) == is_text(source));
    let mut by_name: Vec<_> = match BY_NAME.iter().find(|(words, _)| is_among(words)) {
        Some((_, values)) => values.iter().map(|it| it.to_string()).collect(),
        None if is_among(NAMES_OF_TEXT) => vec![literal::string(&format!("my_{name}"))],
        None => Vec::new(),
    };
    by_name.retain(fits);
    match of_type {
        Some(values) if by_name.is_empty() || !is_text(values[0]) => {
            values.iter().map(|it| it.to_string()).collect()
        }
        _ => by_name,
    }
}

/// For the first type of a union that has any.
fn of_annotation(annotation: &str) -> Option<&'static [&'static str]> {
    let plain = annotation.replace(['"', '\''], "").replace("typing.", "");
    let plain = plain.trim_start_matches("t.").to_lowercase();
    let wrappers = ["optional[", "union["];
    let within = wrappers
        .iter()
        .find_map(|it| plain.strip_prefix(it)?.strip_suffix(']'));
    let mut members = within.unwrap_or(&plain).split(['|', ',']).map(str::trim);
    members.find_map(|member| {
        let member = ["sequence[", "iterable[", "collection["]
            .iter()
            .fold(member.to_owned(), |it, kind| it.replace(kind, "list["));
        let values: &[&str] = match member.as_str() {
            "int" => &["2", "1", "0", "10"],
            "float" => &["1.5", "0.0"],
            "bool" => &["True", "False"],
            "str" => &["\"some text\""],
            "bytes" => &["b\"some text\""],
            "list[int]" => &["[3, 1, 2]"],
            "list[float]" => &["[3.0, 1.5, 2.0]"],
            "list[str]" => &["[\"one\", \"two\"]"],
            _ => return None,
        };
        Some(values)
    })
}
