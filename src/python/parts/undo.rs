//! Builds the text of a file with some hunks undone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ruff_text_size::TextRange;

use super::{ChangedFile, UndoneFile};
use crate::python::gist::{self, Caution};
use crate::python::names::Names;
use crate::python::{self, Problem};

/// A file's new text, shared by all the parts in it.
#[derive(Debug)]
pub struct Source {
    pub path: String,
    text: String,
    strict_gist: OnceLock<Option<u64>>,
    lenient_gist: OnceLock<Option<u64>>,
}

impl Source {
    pub fn of(file: &ChangedFile<'_>) -> Self {
        let text = with_line_end(file.new.unwrap_or_default()).into_owned();
        Self {
            path: file.path.to_owned(),
            text,
            strict_gist: OnceLock::new(),
            lenient_gist: OnceLock::new(),
        }
    }

    fn gist(&self, caution: Caution) -> Option<u64> {
        let known = match caution {
            Caution::Strict => &self.strict_gist,
            Caution::Lenient => &self.lenient_gist,
        };
        *known.get_or_init(|| gist_of(&self.text, caution))
    }
}

fn gist_of(text: &str, caution: Caution) -> Option<u64> {
    python::with_module(text, |module| gist::fingerprint(module, caution)).ok()
}

/// The text with an end to its last line, so that a statement can be put after it.
pub fn with_line_end(text: &str) -> Cow<'_, str> {
    if text.is_empty() || text.ends_with(['\n', '\r']) {
        text.into()
    } else {
        format!("{text}\n").into()
    }
}

/// One name of an import statement, such as the `b` of `from m import a, b`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ImportedName {
    /// All that comes before the names, with the indentation.
    pub start: String,
    pub all: Arc<[String]>,
    pub name: String,
}

#[derive(Debug, Clone)]
pub enum Edit {
    Replace {
        range: TextRange,
        text: Arc<str>,
    },
    /// Takes a name out of the import at `range`. If none is left, the statement becomes `filler`.
    DropImport {
        range: TextRange,
        name: ImportedName,
        filler: String,
    },
    /// Takes a name out of `__all__`, unless the undone file still defines it.
    Unlist {
        range: TextRange,
        name: String,
    },
    /// Gives the whole file its old text, or deletes it.
    RestoreFile(Option<Arc<str>>),
}

impl Edit {
    pub fn replace(range: TextRange, text: String) -> Self {
        Self::Replace {
            range,
            text: text.into(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Plan(Vec<FilePlan>);

#[derive(Debug, Clone)]
struct FilePlan {
    source: Arc<Source>,
    edits: Vec<Edit>,
}

impl Plan {
    /// The edits of one file must come together, in the order in which the hunks were found.
    pub fn new<'a>(edits: impl Iterator<Item = (&'a Arc<Source>, &'a [Edit])>) -> Self {
        let mut files: Vec<FilePlan> = Vec::new();
        for (source, edits) in edits {
            match files.last_mut() {
                Some(file) if Arc::ptr_eq(&file.source, source) => {
                    file.edits.extend_from_slice(edits)
                }
                _ => files.push(FilePlan {
                    source: source.clone(),
                    edits: edits.to_vec(),
                }),
            }
        }
        Self(files)
    }

    /// Whether each file has the same [`gist`] with the edits as without them.
    pub fn keeps_the_gist(&self, caution: Caution) -> bool {
        self.0.iter().all(|file| {
            let undone = file
                .apply()
                .ok()
                .and_then(|text| gist_of(&text.unwrap_or_default(), caution));
            undone.is_some() && undone == file.source.gist(caution)
        })
    }

    pub fn apply(&self) -> Result<Vec<UndoneFile>, Problem> {
        let undo = |file: &FilePlan| {
            Ok(UndoneFile {
                path: file.source.path.clone(),
                text: file.apply()?,
            })
        };
        self.0.iter().map(undo).collect()
    }
}

struct Splice {
    range: TextRange,
    text: String,
}

impl FilePlan {
    fn apply(&self) -> Result<Option<String>, Problem> {
        let mut splices = self.import_splices();
        let mut listed = Vec::new();
        for edit in &self.edits {
            match edit {
                Edit::Replace { range, text } => splices.push(Splice {
                    range: *range,
                    text: text.to_string(),
                }),
                Edit::Unlist { range, name } => listed.push((*range, name)),
                Edit::DropImport { .. } => {}
                Edit::RestoreFile(None) => return Ok(None),
                Edit::RestoreFile(Some(text)) => {
                    return python::with_module(text, |_| Some(text.to_string()));
                }
            }
        }
        let text = splice(&self.source.text, &mut splices);
        let defined = python::with_module(&text, Names::of)?.globals;
        listed.retain(|(_, name)| !defined.contains(*name));
        if listed.is_empty() {
            return Ok(Some(text));
        }
        // Unpacking nothing is valid wherever the string stood, whatever commas are around it.
        splices.extend(listed.into_iter().map(|(range, _)| Splice {
            range,
            text: "*()".into(),
        }));
        let text = splice(&self.source.text, &mut splices);
        python::with_module(&text, |_| ())?;
        Ok(Some(text))
    }

    /// Rewrites each import once, however many of its names go.
    fn import_splices(&self) -> Vec<Splice> {
        let mut remaining: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        let mut splices = BTreeMap::new();
        for edit in &self.edits {
            let Edit::DropImport {
                range,
                name,
                filler,
            } = edit
            else {
                continue;
            };
            let all = || name.all.iter().map(String::as_str).collect();
            let names = remaining.entry(range.start()).or_insert_with(all);
            names.retain(|it| *it != name.name);
            let text = match names[..] {
                [] => filler.clone(),
                _ => format!("{}{}\n", name.start, names.join(", ")),
            };
            splices.insert(
                range.start(),
                Splice {
                    range: *range,
                    text,
                },
            );
        }
        splices.into_values().collect()
    }
}

/// Insertions at one place keep their order. A splice inside a range that is replaced anyway is left out.
fn splice(source: &str, splices: &mut [Splice]) -> String {
    splices.sort_by_key(|it| (it.range.start(), !it.range.is_empty()));
    let mut result = String::with_capacity(source.len());
    let mut done = 0;
    for Splice { range, text } in splices {
        if usize::from(range.start()) >= done {
            result.push_str(&source[done..range.start().into()]);
            result.push_str(text);
            done = range.end().into();
        }
    }
    result + &source[done..]
}
