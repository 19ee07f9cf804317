//! Undoes a fix in one file, even after other parts of that file have changed.

use serde::{Deserialize, Serialize};

use crate::vcs::git::Blob;

/// This is stored in the claims file, so fields may be added but never changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Patch {
    pub file: String,
    /// A unified diff of text with plain line ends. `None` removes a file that the fix added.
    diff: Option<String>,
    /// What the file was before the fix, where the fix changed that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    was_executable: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    had_crlf: Option<bool>,
}

/// The file has changed too much since the patch was made.
pub struct NoLongerApplies;

impl Patch {
    /// `None` if either version is a link, or is not text.
    pub fn new(file: &str, fixed: Option<&Blob>, unfixed: Option<&Blob>) -> Option<Self> {
        let mut patch = Self {
            file: file.to_owned(),
            diff: None,
            was_executable: None,
            had_crlf: None,
        };
        if unfixed.is_some() {
            let (fixed, unfixed) = (Text::of(fixed)?, Text::of(unfixed)?);
            let mut options = diffy::DiffOptions::new();
            let diff = options
                .set_context_len(1)
                .create_patch(&fixed.lines, &unfixed.lines);
            patch.diff = Some(diff.to_string());
            patch.was_executable =
                Some(unfixed.is_executable).filter(|it| *it != fixed.is_executable);
            patch.had_crlf = Some(unfixed.has_crlf).filter(|it| *it != fixed.has_crlf);
        }
        Some(patch)
    }

    /// `today`'s file without the fix. `None` stands for no file.
    pub fn apply(&self, today: Option<&Blob>) -> Result<Option<Blob>, NoLongerApplies> {
        let Some(diff) = &self.diff else {
            return today.map(|_| None).ok_or(NoLongerApplies);
        };
        let today = Text::of(today).ok_or(NoLongerApplies)?;
        let diff = diffy::Patch::from_str(diff).map_err(|_| NoLongerApplies)?;
        let mut lines = diffy::apply(&today.lines, &diff).map_err(|_| NoLongerApplies)?;
        if self.had_crlf.unwrap_or(today.has_crlf) {
            lines = lines.replace('\n', "\r\n");
        }
        Ok(Some(Blob {
            bytes: lines.into_bytes(),
            is_link: false,
            is_executable: self.was_executable.unwrap_or(today.is_executable),
        }))
    }
}

/// A file with its line ends made plain, so that a patch applies to any checkout of it.
#[derive(Default)]
struct Text {
    lines: String,
    has_crlf: bool,
    is_executable: bool,
}

impl Text {
    /// A missing file is an empty one.
    fn of(file: Option<&Blob>) -> Option<Self> {
        let Some(file) = file else {
            return Some(Self::default());
        };
        let text = str::from_utf8(&file.bytes).ok().filter(|_| !file.is_link)?;
        Some(Self {
            lines: text.replace("\r\n", "\n"),
            has_crlf: text.contains("\r\n"),
            is_executable: file.is_executable,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str, is_executable: bool) -> Blob {
        Blob {
            bytes: text.into(),
            is_link: false,
            is_executable,
        }
    }

    #[test]
    fn modes_and_line_ends_are_undone() {
        let fixed = file("a\nb\n", true);
        for unfixed in [file("a\nb\n", false), file("a\r\nb\r\n", true)] {
            let patch = Patch::new("run", Some(&fixed), Some(&unfixed)).unwrap();
            assert_eq!(patch.apply(Some(&fixed)).ok(), Some(Some(unfixed)));
        }
    }

    #[test]
    fn a_patch_with_only_a_diff_keeps_todays_mode_and_line_ends() {
        let stored =
            r#"{"file": "a", "diff": "--- original\n+++ modified\n@@ -1 +1 @@\n-b\n+a\n"}"#;
        let patch: Patch = serde_json::from_str(stored).unwrap();
        let undone = patch.apply(Some(&file("b\r\n", true))).ok();
        assert_eq!(undone, Some(Some(file("a\r\n", true))));
    }
}
