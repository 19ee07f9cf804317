//! Tells a change to what a file does from a change to how it looks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::text_of;
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::python::versions::{self, Meaning, Reads};
use crate::python::with_module;
use crate::vcs::git::Blob;

/// Those of the `changed` files that may act differently today than on the base.
pub fn acting_differently(
    listing: &Listing,
    layout: &Layout,
    changed: &Overlay,
) -> BTreeSet<String> {
    let differs = |(path, old): &(&String, &Option<Arc<Blob>>)| {
        acts_differently(listing, layout, path, old.as_ref())
    };
    let differing = changed.iter().filter(differs);
    differing.map(|(path, _)| path.clone()).collect()
}

fn acts_differently(
    listing: &Listing,
    layout: &Layout,
    path: &str,
    old: Option<&Arc<Blob>>,
) -> bool {
    let new = listing.blob(path).map(Arc::new);
    let has_other_mode =
        |(old, new): (&Arc<Blob>, &Arc<Blob>)| old.is_executable != new.is_executable;
    if !path.ends_with(".py") || old.zip(new.as_ref()).is_some_and(has_other_mode) {
        return true;
    }
    match (meaning_of(old), meaning_of(new.as_ref())) {
        (Some(old), Some(new)) if old.apart_from_versions == new.apart_from_versions => {
            is_read_by_a_function(listing, layout, versions::changed(&old, &new))
        }
        _ => true,
    }
}

/// A missing file means what an empty one does. `None` for a link, and for what does not compile.
fn meaning_of(file: Option<&Arc<Blob>>) -> Option<Meaning> {
    let text = match file {
        Some(_) => text_of(file)?,
        None => String::new(),
    };
    with_module(&text, Meaning::of).ok()
}

/// Whether a function of the product reads one of `constants`, or a value that is made from one.
fn is_read_by_a_function(
    listing: &Listing,
    layout: &Layout,
    mut constants: BTreeSet<String>,
) -> bool {
    if constants.is_empty() {
        return false;
    }
    let is_product = |path: &&String| path.ends_with(".py") && layout.is_code(listing, path);
    let modules = listing.files.iter().filter(is_product);
    let texts: Vec<_> = modules.filter_map(|path| listing.read_text(path)).collect();
    loop {
        let known = constants.len();
        for text in &texts {
            if !constants.iter().any(|name| text.contains(name)) {
                continue;
            }
            match with_module(text, |module| Reads::of(module, &constants)) {
                Ok(Reads {
                    in_a_function: true,
                    ..
                }) => return true,
                Ok(Reads { derived, .. }) => constants.extend(derived),
                Err(_) => {}
            }
        }
        if constants.len() == known {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    /// Whether changing `app.py` from `old` to `new` matters, beside one `other` file.
    fn matters(old: &str, new: &str, other: (&str, &str)) -> bool {
        let project = Sample::new(&[("app.py", new), other]);
        let layout = Layout::read(&project.listing, "").unwrap();
        let old = Arc::new(Blob {
            bytes: old.into(),
            is_link: false,
            is_executable: false,
        });
        acts_differently(&project.listing, &layout, "app.py", Some(&old))
    }

    #[test]
    fn comments_and_typing_do_not_matter() {
        let other = ("other.py", "");
        assert!(!matters("def f(n): pass", "def f(n: int): pass # f", other));
        assert!(!matters("T = typing.TypeVar('T')\nn = 1", "n = 1", other));
        assert!(!matters("n = m", "n = typing.cast(int, m)", other));
        assert!(!matters(
            "def f(): 1",
            "@overload\ndef f(): ...\ndef f(): 1",
            other
        ));
        assert!(matters("def f(n): pass", "def f(n): return n", other));
    }

    #[test]
    fn a_version_matters_if_a_function_of_the_product_reads_it() {
        let bump = |path, text| matters("VERSION = 1", "VERSION = 2", (path, text));
        assert!(bump("a.py", "import app\ndef f(): return app.VERSION"));
        assert!(bump("a.py", "from app import VERSION as V\nf = lambda: V"));
        assert!(bump("a.py", "def f(): return B\nA = [VERSION]\nB = A * 2"));
        assert!(bump("a.py", "def f(version=VERSION): pass"));
        assert!(!bump(
            "a.py",
            "from app import VERSION\n__version__ = VERSION"
        ));
        assert!(!bump("a.py", "def f(): return __version__"));
        assert!(!bump("setup.py", "def f(): return VERSION"));
        assert!(!bump("tests/test_a.py", "def test(): assert VERSION"));
    }
}
