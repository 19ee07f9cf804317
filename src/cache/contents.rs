//! Digests of what files hold. As in git, a file is not read again while its stamp is the same.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

// ring hashes in assembly, which is quick in a debug build too.
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::common::monitor::Cancel;

/// The coarsest clock of any file system. A file that has changed more lately than this can change again
/// and keep its stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// A file's inode, size and times. No program can set the last of these, the time of its latest change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, u64, (i64, i64), (i64, i64));

/// The digests that are known, by path.
pub type Known = HashMap<String, Stamped>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamped(Stamp, String);

pub struct Reader<'a> {
    known: &'a Known,
    /// What is worth knowing next time, of the files that have been asked for.
    pub learnt: Known,
    /// When the last of those files was changed.
    pub latest_change: SystemTime,
    now: SystemTime,
    /// After this, no file can be read.
    pub cancel: Cancel,
}

impl<'a> Reader<'a> {
    pub fn new(known: &'a Known, now: SystemTime) -> Self {
        Self {
            known,
            learnt: Known::with_capacity(known.len()),
            latest_change: SystemTime::UNIX_EPOCH,
            now,
            cancel: Cancel::new(),
        }
    }

    /// `about` is what the system has just said of `path`. Whatever cannot be read has the empty digest.
    pub fn digest(&mut self, path: &Path, about: &Metadata) -> String {
        let stamp = Stamp(
            about.ino(),
            about.len(),
            (about.mtime(), about.mtime_nsec()),
            (about.ctime(), about.ctime_nsec()),
        );
        let since_1970 = Duration::new(about.ctime().max(0) as u64, about.ctime_nsec() as u32);
        let changed = SystemTime::UNIX_EPOCH + since_1970;
        self.latest_change = self.latest_change.max(changed);
        let name = path.to_str();
        let digest = match name.and_then(|name| self.known.get(name)) {
            Some(Stamped(known, digest)) if *known == stamp => digest.clone(),
            _ if about.is_file() => read(path, &self.cancel).unwrap_or_default(),
            _ => String::new(),
        };
        if let Some(name) = name.filter(|_| changed + CLOCK_TICK < self.now && !digest.is_empty()) {
            let stamped = Stamped(stamp, digest.clone());
            self.learnt.insert(name.to_owned(), stamped);
        }
        digest
    }
}

fn read(path: &Path, cancel: &Cancel) -> std::io::Result<String> {
    // It may have become a pipe since it was looked at.
    let mut options = File::options();
    let mut file = options
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let (mut context, mut buffer) = (Context::new(&SHA256), [0; 1 << 16]);
    while !cancel.is_cancelled() {
        match file.read(&mut buffer)? {
            0 => return Ok(finish(context)),
            count => context.update(&buffer[..count]),
        }
    }
    Err(std::io::ErrorKind::Interrupted.into())
}

pub fn digest_of<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&part.as_ref().len().to_le_bytes());
        context.update(part.as_ref());
    }
    finish(context)
}

/// The same as that of a file which holds `bytes`.
pub fn digest_of_content(bytes: &[u8]) -> String {
    let mut context = Context::new(&SHA256);
    context.update(bytes);
    finish(context)
}

fn finish(context: Context) -> String {
    hex::encode(&context.finish().as_ref()[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_reused_only_for_a_settled_file_with_the_same_stamp() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (path, written) = (file.path(), SystemTime::now());
        let digest = |known: &Known, now| {
            let mut reader = Reader::new(known, now);
            let digest = reader.digest(path, &path.metadata().unwrap());
            (digest, reader.learnt)
        };
        assert!(digest(&Known::new(), written).1.is_empty());

        let later = written + CLOCK_TICK * 2;
        let (_, mut known) = digest(&Known::new(), later);
        known.values_mut().for_each(|it| it.1 = "known".into());
        assert_eq!(digest(&known, later).0, "known");
        std::fs::write(path, "edited").unwrap();
        assert_eq!(digest(&known, later).0, read(path, &Cancel::new()).unwrap());
    }
}
