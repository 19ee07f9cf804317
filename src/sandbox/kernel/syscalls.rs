//! Compiles a policy's system-call rules to seccomp filters.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::common::error::{Context, Error, Result};
use crate::sandbox::policy::{Action, Allowance, Circumstance, Policy, SyscallRule};

/// BPF instructions, each in the kernel's layout on a little-endian machine.
pub type Filter = Vec<u64>;

/// Whether a warden answers the calls that the policy mediates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listener {
    Present,
    Absent,
}

/// The filters for a new interpreter, in the order to install them. Of equal verdicts the kernel
/// takes the last filter's, so a refusal names its own error and all else unlisted gets `ENOSYS`.
pub fn for_interpreter(policy: &Policy, abi: u8, listener: Listener) -> Result<Vec<Filter>> {
    let rules = |action| {
        applicable(policy, abi, listener).filter(move |rule| !rule.child && rule.action == action)
    };
    let listed = applicable(policy, abi, listener).filter(|rule| !rule.child);
    // The allowlist goes last, because it does not allow installing filters.
    Ok(vec![
        compile(
            rules(Action::Refuse),
            SeccompAction::Errno(libc::EPERM as u32),
            SeccompAction::Allow,
        )?,
        compile(
            rules(Action::Unsupported),
            SeccompAction::Errno(libc::ENOTSUP as u32),
            SeccompAction::Allow,
        )?,
        compile(
            listed,
            SeccompAction::Allow,
            SeccompAction::Errno(libc::ENOSYS as u32),
        )?,
    ])
}

/// The filter that a template's child adds, as the bytes that the kernel takes.
pub fn for_child(policy: &Policy, abi: u8) -> Result<Vec<u8>> {
    if policy
        .syscalls
        .values()
        .any(|rule| (rule.child && rule.action != Action::Refuse) || rule.action == Action::Mediate)
    {
        return Err(Error::Refused(
            "in the snippet policy, no rule can mediate, and one for children can only refuse"
                .into(),
        ));
    }
    let rules = applicable(policy, abi, Listener::Absent).filter(|rule| rule.child);
    let program = compile(
        rules,
        SeccompAction::Errno(libc::EPERM as u32),
        SeccompAction::Allow,
    )?;
    Ok(program.iter().flat_map(|step| step.to_le_bytes()).collect())
}

/// The filter that hands the policy's mediated calls to a listener.
pub fn for_listener(policy: &Policy, abi: u8) -> Result<Filter> {
    // seccompiler has no such action, so another stands in for it and is then replaced.
    let rules =
        applicable(policy, abi, Listener::Present).filter(|rule| rule.action == Action::Mediate);
    let returning = |action: u32| u64::from(libc::BPF_RET | libc::BPF_K) | u64::from(action) << 32;
    let (stand_in, notify) = (
        returning(libc::SECCOMP_RET_TRAP),
        returning(libc::SECCOMP_RET_USER_NOTIF),
    );
    let program = compile(rules, SeccompAction::Trap, SeccompAction::Allow)?;
    Ok(program
        .into_iter()
        .map(|step| if step == stand_in { notify } else { step })
        .collect())
}

fn applicable(policy: &Policy, abi: u8, listener: Listener) -> impl Iterator<Item = &SyscallRule> {
    let holds = move |circumstance| match circumstance {
        Circumstance::Listener => listener == Listener::Present,
        Circumstance::Network => policy.allowed.contains(&Allowance::Network),
        Circumstance::Ipc => policy.allowed.contains(&Allowance::Ipc),
        Circumstance::Arm64 => cfg!(target_arch = "aarch64"),
    };
    policy.syscalls.values().filter(move |rule| {
        let versions = rule.from_abi.unwrap_or(0)..rule.below_abi.unwrap_or(u8::MAX);
        versions.contains(&abi)
            && (rule.action != Action::Mediate || listener == Listener::Present)
            && rule.with.iter().copied().all(holds)
            && !rule.without.iter().copied().any(holds)
    })
}

fn compile<'a>(
    rules: impl Iterator<Item = &'a SyscallRule>,
    on_match: SeccompAction,
    otherwise: SeccompAction,
) -> Result<Filter> {
    const DOING: &str = "cannot compile the policy's system-call rules";
    let mut table: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for rule in rules {
        let conditions = conditions(rule).or_refuse(DOING)?;
        for name in &rule.calls {
            let Some(number) = number(name)? else {
                continue;
            };
            // To seccompiler, no conditions means always, which any further condition must not narrow.
            (table.entry(number))
                .and_modify(|known| match known.is_empty() || conditions.is_empty() {
                    true => known.clear(),
                    false => known.extend(conditions.clone()),
                })
                .or_insert_with(|| conditions.clone());
        }
    }
    let architecture = std::env::consts::ARCH
        .try_into()
        .or_fail("claimcheck runs only on x86-64 and arm64")?;
    let filter = SeccompFilter::new(table, otherwise, on_match, architecture);
    let program = filter.and_then(BpfProgram::try_from).or_refuse(DOING)?;
    let pack = |it: seccompiler::sock_filter| {
        u64::from(it.code) | u64::from(it.jt) << 16 | u64::from(it.jf) << 24 | u64::from(it.k) << 32
    };
    Ok(program.into_iter().map(pack).collect())
}

/// Alternatives, any of which matches.
fn conditions(rule: &SyscallRule) -> Result<Vec<SeccompRule>, seccompiler::BackendError> {
    let Some(index) = rule.arg else {
        return Ok(Vec::new());
    };
    // Of a number, only the low 32 bits count, as they do for the kernel.
    let compare = |index, operator, value: i64| {
        let value = u64::from(value as u32);
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value)
    };
    let mut required = Vec::new();
    for &value in &rule.is_not {
        required.push(compare(index, SeccompCmpOp::Ne, value)?);
    }
    if rule.is_not_null {
        let whole = SeccompCmpArgLen::Qword;
        required.push(SeccompCondition::new(index, whole, SeccompCmpOp::Ne, 0)?);
    }
    if let Some(other) = &rule.and {
        required.push(compare(other.arg, SeccompCmpOp::Eq, other.is)?);
    }
    if rule.is.is_empty() {
        return Ok(vec![SeccompRule::new(required)?]);
    }
    let alternative = |&value: &i64| {
        let equal = rule.mask.map_or(SeccompCmpOp::Eq, SeccompCmpOp::MaskedEq);
        SeccompRule::new([vec![compare(index, equal, value)?], required.clone()].concat())
    };
    rule.is.iter().map(alternative).collect()
}

/// `None` for a call that only the other architecture has.
fn number(name: &str) -> Result<Option<i64>> {
    match name.parse::<syscalls::Sysno>() {
        Ok(call) => Ok(Some(call.id().into())),
        Err(())
            if name.parse::<syscalls::x86_64::Sysno>().is_ok()
                || name.parse::<syscalls::aarch64::Sysno>().is_ok() =>
        {
            Ok(None)
        }
        Err(()) => Err(Error::Refused(format!(
            "the policy names the unknown system call `{name}`"
        ))),
    }
}
