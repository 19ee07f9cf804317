//! A small project on disk, for unit tests.

use std::fs;

use tempfile::TempDir;

use super::listing::Listing;

pub struct Sample {
    pub listing: Listing,
    _folder: TempDir,
}

impl Sample {
    /// Each file is a path and its text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut listing = Listing {
            top: folder.path().canonicalize().unwrap(),
            ..Listing::default()
        };
        for (name, text) in files {
            let path = listing.top.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            listing.files.insert((*name).to_owned());
        }
        Self {
            listing,
            _folder: folder,
        }
    }
}
