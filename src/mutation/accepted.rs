//! Leaves out the mutants that their file accepts, and finds the marks that accept none.

use std::collections::HashSet;

use super::site::{self, Site};
use crate::python::mutants::accepted::Acceptance;

/// The mutants of one file that are to be tried.
pub struct Sifted {
    pub sites: Vec<Site>,
    /// A sentence on each mark that has no effect.
    pub idle_marks: Vec<String>,
}

/// `path` is from the top of the listing, and `name` is for messages.
pub fn sift(sites: Vec<Site>, marks: &[Acceptance], path: &str, name: &str) -> Sifted {
    let (mut accepted, mut known) = (HashSet::new(), HashSet::new());
    // An id is made from the file's name. `pr` names it from the top of the repository and `mutate` from
    // the project's folder, and a mark must hold for both.
    let starts = std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1));
    for start in starts.filter(|_| !marks.is_empty()) {
        for (position, id) in site::ids(&sites, &path[start..]).into_iter().enumerate() {
            if marks.iter().any(|mark| mark.id == id && mark.has_reason) {
                accepted.insert(position);
            }
            known.insert(id);
        }
    }
    let complaint = |mark: &Acceptance| {
        let Acceptance { line, id, .. } = mark;
        let problem = if !known.contains(id) {
            format!(
                "no mutant here has the id `{id}`, so its code may have changed. Remove the mark, or give it the new id"
            )
        } else if !mark.has_reason {
            "it gives no reason. Write one after the id".into()
        } else {
            return None;
        };
        Some(format!(
            "The mark at {name}:{line} accepts nothing: {problem}."
        ))
    };
    let kept = sites.into_iter().enumerate();
    let kept = kept.filter(|(position, _)| !accepted.contains(position));
    Sifted {
        sites: kept.map(|(_, site)| site).collect(),
        idle_marks: marks.iter().filter_map(complaint).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    const CODE: &str = "def f(n):\n    return max(\n        n < 1,  # low\n        n > 2,\n    )\n";

    fn read(folder: &str, code: &str) -> (Vec<String>, Vec<String>) {
        let project = Sample::new(&[("api/lib.py", code)]);
        let files = project.listing.files.iter();
        let (sites, notes) = site::read_all_in(&project.listing, folder, files);
        (sites.into_iter().map(|it| it.id).collect(), notes)
    }

    #[test]
    fn a_mark_on_any_line_takes_one_mutant_and_changes_no_other_id() {
        let (all, _) = read("api", CODE);
        for id in &all {
            let others = Vec::from_iter(all.iter().filter(|it| *it != id).cloned());
            let mark = format!("# claimcheck: accept {id}: no matter\n");
            for (end, _) in CODE.match_indices('\n') {
                let (before, after) = (&CODE[..end], &CODE[end + 1..]);
                for space in ["  ", "\n    "] {
                    let marked = format!("{before}{space}{mark}{after}");
                    assert_eq!(read("api", &marked), (others.clone(), vec![]), "{marked}");
                    assert_eq!(read("", &marked).0.len(), others.len());
                }
            }
        }
    }

    #[test]
    fn a_mark_without_a_reason_or_a_mutant_is_named() {
        let (all, _) = read("api", CODE);
        let marks = format!(
            "# claimcheck: accept {}\n# claimcheck: accept 12 old\n",
            all[0]
        );
        let (ids, notes) = read("api", &format!("{marks}{CODE}"));
        assert_eq!(ids, all);
        assert!(notes[0].contains("lib.py:1 accepts nothing: it gives no reason"));
        assert!(notes[1].contains("lib.py:2 accepts nothing: no mutant here has the id `12`"));
    }
}
