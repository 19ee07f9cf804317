//! What has changed since the record was taken, and what that outdates. These rules are pure.
//!
//! Two kinds of change are followed closely: an edit inside functions, and an edit to a file that nothing
//! has opened. Any other outdates everything. Each reason here is a clause for `--verbose`.

use std::collections::{BTreeMap, BTreeSet};

use super::snapshot::{FileState, Snapshot};
use crate::judge::rows::function_of;
use crate::project::paths::{file_name, is_beneath};
use crate::project::settings::SETTINGS_FILES;
use crate::python::skeleton::{Function, Prying, Skeleton};
use crate::sandbox::results::{Lines, Processes, Trace, has_any};
use crate::suite::record::{Record, Test};

/// Of the Python files that the tests have run.
pub type Skeletons = BTreeMap<String, Skeleton>;

pub struct Edits<'a> {
    /// As they were before.
    skeletons: &'a Skeletons,
    files: BTreeMap<String, FileEdit<'a>>,
    /// The lines of those files that run on import or in a shared fixture.
    shared_lines: Lines,
    /// The names of the plain tests that were added, edited or removed.
    tests: BTreeSet<String>,
    has_history_moved: bool,
    is_another_day: bool,
}

enum FileEdit<'a> {
    /// Its shape is the same.
    InFunctions {
        /// Those that were edited or removed, as they were.
        edited: Vec<&'a Function>,
        moves: BTreeMap<u32, u32>,
    },
    /// It is not Python, or no test has run it.
    Anywhere,
}

impl<'a> Edits<'a> {
    /// `read` gives a file's skeleton as it is now. The error says why everything is outdated.
    pub fn between(
        (old, skeletons): (&Snapshot, &'a Skeletons),
        shared: &Trace,
        new: &Snapshot,
        read: impl Fn(&str) -> Option<Skeleton>,
    ) -> Result<Self, String> {
        let mut surroundings = new.surroundings.iter();
        if let Some((name, _)) = surroundings.find(|it| old.surroundings.get(it.0) != Some(it.1)) {
            return Err(format!("{name} has changed"));
        }
        // Python and pytest list folders once and remember them, so nobody knows which tests would notice.
        if let Some(file) = old.files.keys().find(|it| !new.files.contains_key(*it)) {
            return Err(format!("{file} has gone"));
        }
        let mut edits = Self {
            skeletons,
            files: BTreeMap::new(),
            shared_lines: Lines::new(),
            tests: BTreeSet::new(),
            has_history_moved: old.history != new.history,
            is_another_day: old.day != new.day,
        };
        for (file, state) in &new.files {
            match (old.files.get(file), state) {
                (None, _) => return Err(format!("{file} is new")),
                (Some(old), new) if old == new => {}
                (Some(FileState::Plain(_)), FileState::Plain(_))
                | (Some(FileState::Executable(_)), FileState::Executable(_)) => {
                    edits.add(file, &read)?
                }
                _ => return Err(format!("{file} has become another kind of file")),
            }
        }
        let lines_of = |file: &String| Some((file.clone(), shared.lines.get(file)?.clone()));
        edits.shared_lines = edits.files.keys().filter_map(lines_of).collect();
        Ok(edits)
    }

    fn add(&mut self, file: &str, read: impl Fn(&str) -> Option<Skeleton>) -> Result<(), String> {
        let Some(old) = self.skeletons.get(file) else {
            self.files.insert(file.to_owned(), FileEdit::Anywhere);
            return Ok(());
        };
        let new = read(file).filter(|new| new.shape == old.shape);
        let new = new.ok_or_else(|| format!("{file} has changed outside its functions"))?;
        let edited = differing(old, &new);
        let on_either_side = edited.iter().copied().chain(differing(&new, old));
        let tests = on_either_side.filter(|function| function.is_plain_test);
        self.tests.extend(tests.map(|test| test.name.clone()));
        let moves = old.moves_to(&new);
        let edit = FileEdit::InFunctions { edited, moves };
        self.files.insert(file.to_owned(), edit);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_history_moved && !self.is_another_day
    }

    /// Whether a file that the tests load has changed.
    pub fn touch_loaded_code(&self) -> bool {
        let mut edits = self.files.values();
        edits.any(|edit| matches!(edit, FileEdit::InFunctions { .. }))
    }

    pub fn may_add_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Why no test of `record` can be trusted to do as it did. The record may have missed a use of the files
    /// beneath `unwatched`.
    pub fn outdate_all_of(&self, record: &Record, unwatched: &[&String]) -> Option<String> {
        let shared = &record.summary.shared;
        if self.is_empty() {
            return None;
        } else if shared.processes != Processes::None {
            return Some("an import or a shared fixture starts a program".into());
        } else if self.has_history_moved && reads_history(shared) {
            return Some("the git history has changed, and is read on import".into());
        } else if self.is_another_day && reads_the_date(shared) {
            return Some("it is another day, and the date is read on import".into());
        }
        let pries = |(file, lines): &(&String, &BTreeSet<u32>)| {
            let skeleton = self.skeletons.get(*file);
            let has_moved = || lines.iter().any(|line| self.has_moved(file, *line));
            skeleton.is_some_and(|it| {
                it.prying_of_functions_on(lines) != Prying::Nothing
                    || (it.shape_prying != Prying::Nothing && has_moved())
            })
        };
        let prying = shared.lines.iter().find(pries);
        self.files.iter().find_map(|(file, edit)| {
            let why = if unwatched.iter().any(|folder| is_beneath(file, folder)) {
                "it can be reached through a link".into()
            } else if let Some((prying, _)) = prying {
                format!("{prying} looks at bytecode, sizes or line numbers on import")
            } else if let FileEdit::InFunctions { edited, .. } = edit {
                reach_of_functions(file, edited, record)?
            } else {
                reach_of_data(file, record)?.into()
            };
            Some(format!("{file} has changed, and {why}"))
        })
    }

    pub fn outdate_test(&self, test: &Test) -> Option<String> {
        // A new method may take the place of an inherited one, and a skipped test has run no line.
        let function = function_of(&test.item.id).rsplit([':', '.']).next();
        match function.filter(|name| self.tests.contains(*name)) {
            Some(_) => Some("it has changed".into()),
            None => self.outdate(&test.trace),
        }
    }

    /// Why a run that left `trace` might go otherwise now.
    pub fn outdate(&self, trace: &Trace) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let mut files = self.files.iter();
        if let Some(why) = files.find_map(|(file, edit)| self.use_of(file, edit, trace)) {
            return Some(why);
        }
        if trace.processes == Processes::Untraced || trace.may_open_any_file {
            Some("it starts a program that is not traced".into())
        } else if self.has_history_moved && reads_history(trace) {
            Some("it reads the git history".into())
        } else if self.is_another_day && (reads_the_date(trace) || trace.reads.contains("time")) {
            Some("it is another day, and it may read the date".into())
        } else if self.may_be_pried_into_by(trace) {
            Some("it looks at bytecode, sizes or line numbers".into())
        } else {
            let test = self.tests.intersection(&trace.reads).next()?;
            Some(format!("it names `{test}`"))
        }
    }

    fn may_be_pried_into_by(&self, trace: &Trace) -> bool {
        let run_files = || {
            let files = trace.lines.iter();
            files.filter_map(|(file, lines)| Some((file, self.skeletons.get(file)?, lines)))
        };
        let prying = run_files().map(|(_, skeleton, lines)| skeleton.prying_on(lines));
        match prying.max() {
            None | Some(Prying::Nothing) => false,
            Some(Prying::Anything) => !self.files.is_empty(),
            Some(Prying::Frames) => run_files().any(|(file, skeleton, lines)| {
                let has_moved = |line: &u32| self.has_moved(file, *line);
                match trace.processes {
                    Processes::None => lines.iter().any(has_moved),
                    // A subprocess imports every module anew, as the tests' own process has done before.
                    _ => {
                        let shared = self.shared_lines.get(file);
                        let is_its_own = |line: &&u32| shared.is_none_or(|it| !it.contains(line));
                        let starts = skeleton.functions_on(lines).map(|it| it.body.start());
                        starts.chain(lines.iter().filter(is_its_own)).any(has_moved)
                    }
                }
            }),
        }
    }

    fn has_moved(&self, file: &str, line: u32) -> bool {
        match self.files.get(file) {
            Some(FileEdit::InFunctions { moves, .. }) => moves.get(&line) != Some(&line),
            Some(FileEdit::Anywhere) => true,
            None => false,
        }
    }

    fn use_of(&self, file: &str, edit: &FileEdit<'_>, trace: &Trace) -> Option<String> {
        let lines = trace.lines.get(file);
        let FileEdit::InFunctions { edited, .. } = edit else {
            let is_used = lines.is_some() || trace.files.contains(file);
            return is_used.then(|| format!("it uses {file}"));
        };
        for Function {
            name, body, whole, ..
        } in edited
        {
            if has_any(&trace.lines, file, body.clone()) {
                return Some(format!("it runs `{name}` in {file}"));
            } else if has_any(&trace.code_read, file, whole.clone()) {
                return Some(format!("it reads the code of `{name}` in {file}"));
            }
        }
        // An import opens the file too, and makes nothing of the bodies.
        let is_imported = lines.is_some_and(|it| self.skeletons[file].has_shape_on(it));
        let is_read = trace.files.contains(file) && !is_imported;
        (is_read || trace.sources_read.contains(file)).then(|| format!("it reads {file}"))
    }

    /// Moves `lines` to where they are now, and drops those of edited functions.
    pub fn shift(&self, lines: &mut Lines) {
        for (file, edit) in &self.files {
            if let (FileEdit::InFunctions { moves, .. }, Some(lines)) = (edit, lines.get_mut(file))
            {
                *lines = lines
                    .iter()
                    .filter_map(|it| moves.get(it))
                    .copied()
                    .collect();
            }
        }
    }
}

/// The functions of `one` that `other` lacks, or has in another form.
fn differing<'a>(one: &'a Skeleton, other: &Skeleton) -> Vec<&'a Function> {
    let differs = |(key, function): &(&String, &Function)| {
        let twin = other.functions.get(*key);
        twin.is_none_or(|twin| twin.digest != function.digest)
    };
    let functions = one.functions.iter().filter(differs);
    functions.map(|(_, function)| function).collect()
}

/// How an edit to these functions may reach a test that does not run them.
fn reach_of_functions(file: &str, edited: &[&Function], record: &Record) -> Option<String> {
    let shared = &record.summary.shared;
    if shared.sources_read.contains(file) {
        return Some("it is read on import or in a shared fixture".into());
    } else if record.starts_threads {
        return Some("loading the tests starts threads".into());
    }
    edited.iter().find_map(|function| {
        let Function {
            name, body, whole, ..
        } = function;
        if record.is_shared(file, body.clone()) {
            Some(format!("`{name}` runs on import or in a shared fixture"))
        } else if has_any(&shared.code_read, file, whole.clone()) {
            Some(format!("the code of `{name}` is read on import"))
        } else if record.may_have_compiled(file, whole.clone(), body.clone()) {
            Some(format!("`{name}` may have been compiled, and run unseen"))
        } else {
            None
        }
    })
}

/// One test may open a file that a library then keeps for the others, so any use of it counts for all.
fn reach_of_data(file: &str, record: &Record) -> Option<&'static str> {
    let is_used = |trace: &Trace| trace.files.contains(file) || trace.lines.contains_key(file);
    let summary = &record.summary;
    match &record.opened_by_loading {
        _ if SETTINGS_FILES.contains(&file_name(file)) => Some("it may hold settings"),
        None => Some("the files that loading opens were not seen"),
        Some(opened) => (opened.contains(file)
            || summary.files.contains(file)
            || summary.modules.iter().any(|module| module.file == file)
            || record.iter().any(|(_, test)| is_used(&test.trace)))
        .then_some("the tests read it"),
    }
}

/// `time` does not count, because importing that module uses the same name. Nobody knows the names that a
/// subprocess has used.
fn reads_the_date(trace: &Trace) -> bool {
    let names = [
        "today",
        "now",
        "utcnow",
        "localtime",
        "gmtime",
        "strftime",
        "time_ns",
    ];
    trace.processes != Processes::None || names.iter().any(|name| trace.reads.contains(*name))
}

fn reads_history(trace: &Trace) -> bool {
    let mut paths = trace.files.iter().chain(&trace.folders);
    paths.any(|path| is_beneath(path, ".git"))
}

#[cfg(test)]
mod tests;
