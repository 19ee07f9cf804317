//! The encoding of a Python file.

use std::borrow::Cow;

use super::Problem;

const LATIN_1_NAMES: [&str; 7] = [
    "latin",
    "latin1",
    "l1",
    "iso8859-1",
    "iso8859",
    "8859",
    "cp819",
];

/// Python's names for encodings that the web knows by others.
const WEB_NAMES: [(&str, &str); 15] = [
    ("cp932", "sjis"),
    ("shiftjis", "sjis"),
    ("eucjp", "euc-jp"),
    ("ujis", "euc-jp"),
    ("iso2022-jp", "iso-2022-jp"),
    ("cp936", "gbk"),
    ("euc-cn", "gbk"),
    ("cp949", "euc-kr"),
    ("euckr", "euc-kr"),
    ("cp950", "big5"),
    ("cp874", "windows-874"),
    ("mac-roman", "macintosh"),
    ("macroman", "macintosh"),
    ("mac-cyrillic", "x-mac-cyrillic"),
    ("latin9", "iso-8859-15"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The web's names for this one stand for Windows-1252.
    Latin1,
    Web(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub const UTF_8: Self = Self::Web(encoding_rs::UTF_8);

    /// By the file's byte-order mark or its coding comment, else UTF-8.
    pub fn of(bytes: &[u8]) -> Result<Self, Problem> {
        if let Some((marked, _)) = encoding_rs::Encoding::for_bom(bytes) {
            return Ok(Self::Web(marked));
        }
        let Some(name) = coding_comment(bytes) else {
            return Ok(Self::UTF_8);
        };
        Self::named(&name).ok_or_else(|| Problem {
            line: None,
            message: format!("declares the unknown encoding {name}"),
        })
    }

    fn named(name: &str) -> Option<Self> {
        // Python allows these any suffix, as in Emacs's `utf-8-unix`.
        let is = |stem: &str| name == stem || name.starts_with(&format!("{stem}-"));
        if is("utf-8") {
            return Some(Self::UTF_8);
        }
        if is("latin-1") || is("iso-8859-1") || is("iso-latin-1") || LATIN_1_NAMES.contains(&name) {
            return Some(Self::Latin1);
        }
        let web_name = WEB_NAMES.iter().find(|(python, _)| *python == name);
        let label = web_name.map_or(name, |(_, web)| web);
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Web)
    }

    /// A byte-order mark stays in the text.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
        let Self::Web(encoding) = self else {
            return Ok(encoding_rs::mem::decode_latin1(bytes));
        };
        let (text, is_malformed) = encoding.decode_without_bom_handling(bytes);
        if !is_malformed {
            return Ok(text);
        }
        let line = text.lines().position(|line| line.contains('\u{FFFD}'));
        Err(Problem {
            line: line.map(|index| index as u32 + 1),
            message: format!(
                "is not valid {}. Save it as UTF-8, or add a coding comment",
                encoding.name()
            ),
        })
    }

    /// For text that was decoded from this encoding, and has had only ASCII added.
    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        match self {
            Self::Latin1 => Cow::Owned(text.chars().map(|it| it as u8).collect()),
            Self::Web(encoding) => encoding.encode(text).0,
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pythons_names_are_known() {
        let samples: [(&str, &[u8], &str); 5] = [
            ("latin_1", b"\x80\xe9", "\u{80}é"),
            ("iso-8859-15", b"\xa4", "€"),
            ("cp1251", b"\xff", "я"),
            ("euc_jp", b"\xa4\xa2", "あ"),
            ("utf-8-unix", b"\xc3\xa9", "é"),
        ];
        for (name, bytes, text) in samples {
            let encoding = Encoding::of(format!("# coding: {name}").as_bytes()).unwrap();
            assert_eq!(encoding.decode(bytes).unwrap(), text, "{name}");
            assert_eq!(encoding.encode(text), bytes, "{name}");
        }
    }
}
