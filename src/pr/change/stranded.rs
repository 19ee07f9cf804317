//! Names that a change takes away while the product still uses them. Such a name has not been retired,
//! whatever has become of its test.

use std::collections::BTreeSet;

use super::{Change, text_of};
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::module_name;
use crate::python::names::Names;
use crate::python::references::{self, Owner, Reference};
use crate::python::with_module;

#[derive(Debug, Clone, PartialEq)]
pub struct Stranded {
    pub name: String,
    /// Where it is still used.
    pub file: String,
    pub line: u32,
}

/// One of the product's modules, as it is today.
struct Module<'a> {
    path: &'a str,
    names: Names,
    references: Vec<Reference>,
}

impl Change {
    pub fn stranded_uses(&self, listing: &Listing, layout: &Layout) -> Vec<Stranded> {
        let (_, removed) = self.names(listing);
        let today = modules_that_mention(&removed, listing, layout);
        let mut stranded = Vec::new();
        for path in self.code.iter().filter(|path| path.ends_with(".py")) {
            let old = text_of(self.rest[path].as_ref()).unwrap_or_default();
            let old = with_module(&old, Names::of).unwrap_or_default();
            for module in &today {
                // Any other name may be defined in a module that `today` leaves out.
                let is_stranded = |it: &&Reference| {
                    removed.contains(&it.name) && has_lost(it, module, path, &old, &today)
                };
                stranded.extend(
                    module
                        .references
                        .iter()
                        .filter(is_stranded)
                        .map(|it| Stranded {
                            name: it.name.clone(),
                            file: module.path.to_owned(),
                            line: it.line,
                        }),
                );
            }
        }
        stranded
    }
}

fn modules_that_mention<'a>(
    names: &BTreeSet<String>,
    listing: &'a Listing,
    layout: &Layout,
) -> Vec<Module<'a>> {
    let read = |path: &'a String| {
        let text = listing.read_text(path)?;
        names.iter().find(|name| text.contains(*name))?;
        let parsed = with_module(&text, |module| Module {
            path,
            names: Names::of(module),
            references: references::find(module),
        });
        parsed.ok()
    };
    let is_product = |path: &&String| path.ends_with(".py") && layout.is_code(listing, path);
    let files = listing.files.iter().filter(is_product);
    files.filter_map(read).collect()
}

/// Whether `reference`, which is in `user`, is to something that the file `changed` used to define and that
/// nothing provides now.
fn has_lost(
    reference: &Reference,
    user: &Module<'_>,
    changed: &str,
    old: &Names,
    today: &[Module<'_>],
) -> bool {
    let name = &reference.name;
    match &reference.owner {
        Owner::ThisModule => {
            user.path == changed && old.globals.contains(name) && !user.names.globals.contains(name)
        }
        // It may have moved to a base class anywhere.
        Owner::ThisClass => {
            user.path == changed
                && old.defined.contains(name)
                && today.iter().all(|it| !it.names.defined.contains(name))
        }
        Owner::Module(owner) => {
            let mut namesakes = today.iter().filter(|it| module_name(it.path) == owner);
            module_name(changed) == owner
                && old.globals.contains(name)
                && namesakes.all(|it| !it.names.globals.contains(name))
        }
    }
}
