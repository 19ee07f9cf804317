//! Which files a run may touch, as Landlock rules.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, Scope, make_bitflags,
};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::{Mode, fstat};

use crate::common::error::{Context, Error, Result};
use crate::sandbox::Interpreter;
use crate::sandbox::policy::Paths;

/// Programs and libraries are readable, and seccomp decides whether anything may be executed.
pub const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute});
pub const LIST: BitFlags<AccessFs> = make_bitflags!(AccessFs::ReadDir);
/// Everything but making devices.
pub const OWN: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    ReadFile | ReadDir | Execute | WriteFile | Truncate | RemoveDir | RemoveFile | MakeDir | MakeReg | MakeFifo
        | MakeSym | MakeSock | Refer | IoctlDev
});

/// An opened path, and what may be done beneath it.
pub struct Grant {
    handle: OwnedFd,
    access: BitFlags<AccessFs>,
}

impl Grant {
    pub fn open(path: &Path, access: BitFlags<AccessFs>) -> std::io::Result<Self> {
        let handle = open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        let is_folder = fstat(&handle)?.st_mode & libc::S_IFMT == libc::S_IFDIR;
        Ok(Self {
            handle,
            access: if is_folder {
                access
            } else {
                access & AccessFs::from_file(ABI::V6)
            },
        })
    }

    /// Policies list paths for every distribution, so one that cannot be opened is passed over.
    pub fn each<'a>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        access: BitFlags<AccessFs>,
    ) -> impl Iterator<Item = Self> {
        paths
            .into_iter()
            .filter_map(move |path| Self::open(path, access).ok())
    }
}

/// Everything that `interpreter` needs to read, with links resolved. Its prefix is not among them,
/// since that may be `/usr` or a home folder.
pub fn readable(interpreter: &Interpreter, paths: &Paths) -> BTreeSet<PathBuf> {
    let own_libraries = ["lib", "lib64"].map(|name| interpreter.base_prefix.join(name));
    let folders: BTreeSet<_> = paths
        .libraries
        .iter()
        .chain(&own_libraries)
        .flat_map(|it| it.canonicalize())
        .collect();
    let shared_libraries = (folders
        .iter()
        .flat_map(|folder| folder.read_dir())
        .flatten()
        .flatten())
    .filter(|entry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.ends_with(".so") || name.contains(".so."))
    })
    .map(|entry| entry.path())
    .filter(|path| path.is_file());
    // Conda keeps time zones beside the interpreter.
    let own = [
        interpreter.executable.clone(),
        interpreter.prefix.join("pyvenv.cfg"),
        interpreter.base_prefix.join("share/zoneinfo"),
    ];
    (paths
        .read
        .iter()
        .chain(&paths.read_also)
        .chain(&interpreter.library)
        .chain(&interpreter.packages)
        .chain(&own)
        .cloned())
    .chain(shared_libraries)
    .flat_map(|path| path.canonicalize())
    .collect()
}

/// The fewest paths that cover `readable` and leave out `private`. Layers intersect, so a second
/// layer made of these takes `private` away and adds nothing, and is quick to build.
pub fn coarse_cover(readable: &BTreeSet<PathBuf>, private: &Path) -> Result<BTreeSet<PathBuf>> {
    let widest = |path: &PathBuf| {
        let cover = path
            .ancestors()
            .take_while(|ancestor| !private.starts_with(ancestor))
            .last();
        cover.map(Path::to_owned).ok_or_else(|| {
            let (private, path) = (private.display(), path.display());
            Error::Failed(format!(
                "the scratch folder {private} is inside {path}, which every run can read. Set TMPDIR to another folder"
            ))
        })
    };
    readable.iter().map(widest).collect()
}

/// A ruleset that denies all that version `abi` can deny, except for `grants`.
pub fn ruleset<'a>(
    abi: u8,
    grants: impl IntoIterator<Item = &'a Grant>,
    allow_tcp: bool,
) -> Result<OwnedFd> {
    let build = || {
        let version = ABI::from(i32::from(abi));
        let handled = AccessFs::from_all(version);
        let mut rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(handled)?;
        if abi >= 4 && !allow_tcp {
            rules = rules.handle_access(AccessNet::from_all(version))?;
        }
        if abi >= 6 {
            rules = rules.scope(Scope::from_all(version))?;
        }
        let mut rules = rules.create()?;
        for grant in grants {
            rules = rules.add_rule(PathBeneath::new(
                grant.handle.as_fd(),
                grant.access & handled,
            ))?;
        }
        Ok::<_, landlock::RulesetError>(Option::<OwnedFd>::from(rules))
    };
    let descriptor = build().or_fail("cannot build the Landlock rules")?;
    descriptor.ok_or_else(|| Error::Failed("the kernel made no Landlock ruleset".into()))
}
