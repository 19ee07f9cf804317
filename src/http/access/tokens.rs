//! Fixed tokens: the operator's, and a file of tenants'. Only their hashes are kept.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::Identity;
use crate::common::error::{Context, Error, Result};
use crate::common::threads;

const FEWEST_CHARACTERS: usize = 16;
const MOST_NAME_CHARACTERS: usize = 64;
const REREAD_EVERY: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
struct Entry {
    hash: [u8; 32],
    identity: Identity,
}

pub struct Tokens {
    operator: Option<Entry>,
    tenants: watch::Receiver<Vec<Entry>>,
}

impl Tokens {
    pub fn new(operator: Option<String>, file: Option<PathBuf>) -> Result<Self> {
        let operator = operator
            .map(|token| operator_entry(token.trim()))
            .transpose()?;
        let (sender, tenants) =
            watch::channel(file.as_deref().map(read).transpose()?.unwrap_or_default());
        if let Some(file) = file {
            if operator.is_none() && tenants.borrow().is_empty() {
                return Err(Error::Refused(format!(
                    "{} has no tokens. Add a line `NAME sha256:HEX`",
                    file.display()
                )));
            }
            threads::spawn(move || follow(&file, sender))?;
        }
        Ok(Self { operator, tenants })
    }

    /// Compares with every entry, in constant time.
    pub fn identify(&self, token: &str) -> Option<Identity> {
        let (hash, tenants) = (Sha256::digest(token), self.tenants.borrow());
        let entries = tenants.iter().chain(&self.operator);
        let found = entries.fold(None, |found, entry| {
            if entry.hash.ct_eq(&hash).into() {
                Some(entry)
            } else {
                found
            }
        });
        found.map(|entry| entry.identity.clone())
    }
}

fn operator_entry(token: &str) -> Result<Entry> {
    if token.len() < FEWEST_CHARACTERS || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Refused(format!(
            "CLAIMCHECK_TOKEN must be at least {FEWEST_CHARACTERS} ASCII characters, with no spaces. Make one with \
             `openssl rand -hex 32`"
        )));
    }
    Ok(Entry {
        hash: Sha256::digest(token).into(),
        identity: Identity::Operator,
    })
}

/// Applies each edit of the file. A broken one is logged, once, and changes nothing.
fn follow(file: &Path, entries: watch::Sender<Vec<Entry>>) {
    let mut last_fault = None;
    while !entries.is_closed() {
        std::thread::sleep(REREAD_EVERY);
        match read(file).map_err(|fault| fault.to_string()) {
            Ok(fresh) => {
                last_fault = None;
                if *entries.borrow() != fresh {
                    let tokens = fresh.len();
                    entries.send_replace(fresh);
                    tracing::info!(tokens, "the tokens file changed");
                }
            }
            Err(fault) if last_fault.as_ref() == Some(&fault) => {}
            Err(fault) => tracing::error!(
                fault = last_fault.insert(fault).as_str(),
                "the earlier tokens stay in use"
            ),
        }
    }
}

fn read(file: &Path) -> Result<Vec<Entry>> {
    let bytes =
        std::fs::read(file).or_refuse(format!("cannot read the tokens file {}", file.display()))?;
    let mut entries: Vec<Entry> = Vec::new();
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let entry =
            parse(line, &entries).or_refuse(format_args!("{} line {number}", file.display()))?;
        entries.extend(entry);
    }
    Ok(entries)
}

/// An error never quotes the line, which may hold a token by mistake.
fn parse(line: &str, earlier: &[Entry]) -> Result<Option<Entry>, &'static str> {
    let words: Vec<_> = line
        .split_whitespace()
        .take_while(|word| !word.starts_with('#'))
        .collect();
    let (name, digest) = match words[..] {
        [] => return Ok(None),
        [name, digest] => (name, digest),
        _ => return Err("expected `NAME sha256:HEX`"),
    };
    if name.len() > MOST_NAME_CHARACTERS
        || !name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "._-@".contains(it))
    {
        return Err("a name is up to 64 ASCII letters, digits and . _ - @");
    }
    let mut hash = [0; 32];
    // A token is often 64 hex digits too, so the prefix is what shows that this is its hash.
    let decoded = digest
        .strip_prefix("sha256:")
        .and_then(|digits| hex::decode_to_slice(digits, &mut hash).ok());
    decoded
        .ok_or("expected `sha256:` and the 64 digits that `printf %s TOKEN | sha256sum` prints")?;
    if hash[..] == Sha256::digest("")[..] {
        return Err("this is the hash of an empty token");
    }
    // Some file systems ignore case, and the name is part of a file's.
    let identity = Identity::Tenant(format!("token-{}", name.to_ascii_lowercase()).into());
    if earlier
        .iter()
        .any(|entry| entry.hash == hash && entry.identity != identity)
    {
        return Err("another name has the same token");
    }
    Ok(Some(Entry { hash, identity }))
}
