//! The files in `policies/`, with the operator's overrides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::common::error::{Context, Error, Result};
use crate::judge::Repeats;

const COMMON: &str = include_str!("../../policies/common.toml");
const PROBE: &str = include_str!("../../policies/probe.toml");
const PROJECT: &str = include_str!("../../policies/project.toml");
const SNIPPET: &str = include_str!("../../policies/snippet.toml");

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub landlock_abi: u8,
    pub paths: Paths,
    pub environment: BTreeMap<String, String>,
    pub limits: Limits,
    pub luck: Luck,
    pub syscalls: BTreeMap<String, SyscallRule>,
    #[serde(default)]
    pub gate: Gate,
    #[serde(default)]
    pub preload: Preload,
    #[serde(default)]
    pub batches: Batches,
    #[serde(default)]
    pub pytest_options: BTreeMap<String, serde_json::Value>,
    #[serde(default)]
    pub pytest_unloaded: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub pytest_bystanders: Vec<String>,
    #[serde(default)]
    allow: BTreeMap<Allowance, Opening>,
    /// What `--allow` has opened.
    #[serde(skip)]
    pub allowed: Vec<Allowance>,
    /// That, or the operator, lets tests change things outside the sandbox.
    #[serde(skip)]
    pub reaches_outside: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub read_also: Vec<PathBuf>,
    #[serde(default)]
    pub list: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub modules: Vec<String>,
    pub builtins: Vec<String>,
    pub source_characters: usize,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    #[serde(rename = "cpu_seconds", deserialize_with = "seconds")]
    pub cpu: Duration,
    #[serde(rename = "wall_seconds", deserialize_with = "seconds")]
    pub wall: Duration,
    #[serde(rename = "memory_mib", deserialize_with = "mebibytes")]
    pub memory: u64,
    #[serde(rename = "file_mib", deserialize_with = "mebibytes")]
    pub file: u64,
    #[serde(rename = "scratch_mib", deserialize_with = "mebibytes")]
    pub scratch: u64,
    pub scratch_entries: u64,
    pub descriptors: u64,
    pub threads: u64,
    pub processes: u64,
    pub output_characters: usize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Luck {
    pub steady_modules: Vec<String>,
    pub chance_names: Vec<String>,
    pub clock_names: Vec<String>,
    pub chance_modules: Vec<String>,
    pub hash_names: Vec<String>,
    pub straight_kills: u32,
    pub most_rounds: u32,
    #[serde(rename = "seconds", deserialize_with = "seconds")]
    pub budget: Duration,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batches {
    pub stateless_modules: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preload {
    pub common: Vec<String>,
    pub testing: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyscallRule {
    /// Required, so that no rule stands without its reason.
    #[serde(rename = "why")]
    _why: String,
    pub calls: Vec<String>,
    #[serde(default)]
    pub action: Action,
    #[serde(default)]
    pub child: bool,
    pub arg: Option<u8>,
    pub mask: Option<u64>,
    #[serde(default)]
    pub is: Vec<i64>,
    #[serde(default)]
    pub is_not: Vec<i64>,
    #[serde(default)]
    pub is_not_null: bool,
    pub and: Option<OtherArgument>,
    pub from_abi: Option<u8>,
    pub below_abi: Option<u8>,
    #[serde(default)]
    pub with: Vec<Circumstance>,
    #[serde(default)]
    pub without: Vec<Circumstance>,
}

/// A second argument that a rule requires to have one value.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherArgument {
    pub arg: u8,
    pub is: i64,
}

/// What a rule can depend on.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Circumstance {
    /// The kernel gives the warden a seccomp listener.
    Listener,
    /// `--allow network`
    Network,
    /// `--allow ipc`
    Ipc,
    Arm64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Allow,
    Refuse,
    Unsupported,
    Mediate,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Allowance {
    /// TCP and UDP, to any host
    Network,
    /// The machine's Unix sockets and /dev/shm
    Ipc,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Opening {
    socket_families: Vec<i64>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

impl Luck {
    /// `least` is how often a test runs if nothing suggests chance.
    pub fn repeats(&self, least: u32) -> Repeats {
        Repeats {
            least,
            straight_kills: self.straight_kills,
            most: self.most_rounds,
            time: self.budget,
        }
    }
}

impl Policy {
    pub fn project(overrides: Option<&Path>, allowed: &[Allowance]) -> Result<Self> {
        let mut policy = Self::layered(PROJECT, overrides)?;
        for opening in allowed
            .iter()
            .filter_map(|allowance| policy.allow.get(allowance))
        {
            policy.paths.read.extend_from_slice(&opening.read);
            policy.paths.write.extend_from_slice(&opening.write);
            if let Some(refusal) = policy.syscalls.get_mut("network") {
                refusal.arg = Some(0);
                refusal.is_not.extend(&opening.socket_families);
            }
        }
        let is_widened = overrides.is_some() && policy.opens_more_than(&Self::project(None, &[])?);
        Ok(Self {
            reaches_outside: is_widened || !allowed.is_empty(),
            allowed: allowed.to_vec(),
            ..policy
        })
    }

    /// Whether it opens more than `built_in` does. Nobody can tell which tests have used such an opening,
    /// or what they found or left there.
    fn opens_more_than(&self, built_in: &Self) -> bool {
        let openings = |it: &Self| format!("{:?}", (&it.paths.write, &it.syscalls));
        openings(self) != openings(built_in)
    }

    pub fn snippet(overrides: Option<&Path>) -> Result<Self> {
        Self::layered(SNIPPET, overrides)
    }

    pub fn probe() -> Result<Self> {
        Self::layered(PROBE, None)
    }

    fn layered(built_in: &str, overrides: Option<&Path>) -> Result<Self> {
        let mut table: Table = COMMON.parse().or_fail("the built-in policy is invalid")?;
        merge(
            &mut table,
            built_in.parse().or_fail("the built-in policy is invalid")?,
        );
        if let Some(path) = overrides {
            let doing = format!("cannot read the policy {}", path.display());
            let text = std::fs::read_to_string(path).or_refuse(&doing)?;
            merge(&mut table, text.parse().or_refuse(&doing)?);
        }
        let policy: Self = table.try_into().or_refuse("the policy is invalid")?;
        if policy.landlock_abi == 0 {
            return Err(Error::Refused(
                "the policy is invalid: landlock_abi must be 1 or more, since nothing runs unconfined".into(),
            ));
        }
        Ok(policy)
    }
}

fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn seconds<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match f64::deserialize(input)? {
        seconds if seconds > 0.0 && seconds <= 1e7 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(serde::de::Error::custom(
            "seconds must be above 0 and at most 10,000,000",
        )),
    }
}

fn mebibytes<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    Ok(u64::from(u32::deserialize(input)?) << 20)
}
