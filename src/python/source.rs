//! Python as people save and paste it. Nothing here moves a line.

use encoding_rs::{Encoding, UTF_8};

use super::{Problem, with_module};

/// Decodes a file as Python does: by its byte-order mark or its coding comment, else as UTF-8.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let (encoding, mark) = match (Encoding::for_bom(bytes), coding_comment(bytes)) {
        (Some(marked), _) => marked,
        (None, None) => (UTF_8, 0),
        // The web's names for these stand for Windows-1252.
        (None, Some(name))
            if ["latin", "latin1", "latin-1", "iso-8859-1"].contains(&name.as_str()) =>
        {
            return Ok(encoding_rs::mem::decode_latin1(bytes).into_owned());
        }
        (None, Some(name)) => {
            let labels = [
                name.clone(),
                name.replace("-sig", ""),
                name.replace("cp932", "sjis"),
            ];
            let known = labels
                .iter()
                .find_map(|label| Encoding::for_label(label.as_bytes()));
            let message = format!("declares the unknown encoding {name}");
            (
                known.ok_or(Problem {
                    line: None,
                    message,
                })?,
                0,
            )
        }
    };
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if malformed {
        let line = text
            .lines()
            .position(|line| line.contains('\u{FFFD}'))
            .map(|index| index as u32 + 1);
        let message = format!(
            "is not valid {}. Save it as UTF-8, or add a coding comment",
            encoding.name()
        );
        return Err(Problem { line, message });
    }
    Ok(text.into_owned())
}

/// The encoding that PEP 263 lets either of the first two lines declare.
fn coding_comment(bytes: &[u8]) -> Option<String> {
    let lines = bytes
        .split(|&byte| byte == b'\n')
        .take(2)
        .map(<[u8]>::trim_ascii);
    lines
        .take_while(|line| line.first().is_none_or(|&first| first == b'#'))
        .find_map(|line| {
            let line = String::from_utf8_lossy(line)
                .to_ascii_lowercase()
                .replace('_', "-");
            let (_, rest) = line
                .split_once("coding:")
                .or_else(|| line.split_once("coding="))?;
            let name = rest
                .trim_start()
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
                .next()?;
            (!name.is_empty()).then(|| name.to_owned())
        })
}

/// Removes what pasting adds: a byte-order mark, carriage returns, a Markdown fence, a common indent.
pub fn unpaste(pasted: &str) -> String {
    let text = pasted
        .trim_start_matches('\u{FEFF}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let plain = dedent(&text);
    // A fence inside a string belongs to the program.
    if text.lines().any(is_fence) && with_module(&plain, |_| ()).is_err() {
        dedent(&unfence(&text))
    } else {
        plain
    }
}

fn is_fence(line: &str) -> bool {
    ["```", "~~~"]
        .iter()
        .any(|fence| line.trim_start().starts_with(fence))
}

/// Blanks all but the Python between the fences.
fn unfence(text: &str) -> String {
    let mut open: Option<bool> = None;
    let kept = text.lines().map(|line| {
        if is_fence(line) {
            let language = line
                .trim()
                .trim_start_matches(['`', '~', ' '])
                .to_ascii_lowercase();
            open = open
                .is_none()
                .then(|| language.is_empty() || language.starts_with("py"));
            return "";
        }
        if open == Some(true) { line } else { "" }
    });
    let code: String = kept.flat_map(|line| [line, "\n"]).collect();
    // One stray fence must not turn a program into an empty one, which would compile.
    if code.trim().is_empty() {
        text.to_owned()
    } else {
        code
    }
}

fn dedent(text: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let first = text.lines().find(is_code).unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start().len()];
    text.split_inclusive('\n')
        .map(|line| line.strip_prefix(indent).unwrap_or(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pasting_changes_nothing(
            indent in "[ ]{0,8}|\t",
            line_end in "\n|\r\n|\r",
            mark in "\u{FEFF}?",
            fence in prop::option::of("```(py|python|Python3)?"),
        ) {
            let code = "def f(n):\n    # é\n\n    return n\n";
            let fenced = fence.as_ref().map_or(code.to_owned(), |fence| format!("{fence}\n{code}```\n"));
            let pasted: String = fenced.lines().map(|line| format!("{indent}{line}{line_end}")).collect();
            let wanted = if fence.is_some() { format!("\n{code}\n") } else { code.to_owned() };
            prop_assert_eq!(unpaste(&(mark + &pasted)), wanted);
        }

        #[test]
        fn any_bytes_give_a_tree_or_a_problem_on_one_of_their_lines(
            pieces in prop::collection::vec(prop_oneof![
                prop::sample::select(vec!["(", ")", "\n", "\r", " ", "'", "f'{", "```", "# coding:", "é", "if x:", "\\"])
                    .prop_map(|piece| piece.as_bytes().to_vec()),
                any::<u8>().prop_map(|byte| vec![byte]),
            ], 0..30),
        ) {
            let bytes = pieces.concat();
            if let Err(problem) = decode(&bytes).and_then(|text| with_module(&unpaste(&text), |_| ())) {
                prop_assert!(problem.line.unwrap_or(1) as usize <= bytes.split(|byte| b"\r\n".contains(byte)).count());
            }
        }
    }
}
