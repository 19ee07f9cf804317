//! Python as people save and paste it. Nothing here moves a line.

use super::encoding::Encoding;
use super::{Problem, with_module};

/// Decodes a file as Python does: by its byte-order mark or its coding comment, else as UTF-8.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let text = Encoding::of(bytes)?.decode(bytes)?;
    Ok(text.strip_prefix('\u{FEFF}').unwrap_or(&text).to_owned())
}

/// The lines of a file as Python counts them, without their ends.
pub fn lines(text: &str) -> Vec<String> {
    let text = text.replace("\r\n", "\n");
    let lines = text.split_terminator(['\n', '\r']);
    lines.map(String::from).collect()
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

/// What a line of Markdown is part of.
#[derive(PartialEq)]
enum Block {
    Prose,
    Python,
    OtherCode,
}

impl Block {
    fn after_fence(self, fence: &str) -> Self {
        if self != Self::Prose {
            return Self::Prose;
        }
        let language = fence.trim().trim_start_matches(['`', '~', ' ']);
        if language.is_empty() || language.to_ascii_lowercase().starts_with("py") {
            Self::Python
        } else {
            Self::OtherCode
        }
    }
}

/// Blanks all but the Python between the fences.
fn unfence(text: &str) -> String {
    let mut block = Block::Prose;
    let mut code = String::new();
    for line in text.lines() {
        if is_fence(line) {
            block = block.after_fence(line);
        } else if block == Block::Python {
            code += line;
        }
        code.push('\n');
    }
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
