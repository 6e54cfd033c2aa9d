//! What the harness and a supervisor tell each other about the guard on a run's files and network.
//!
//! Paths need not be text, so each message is a fixed number of words that end in a NUL.

use std::ffi::{OsStr, OsString};
use std::io::BufRead;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// The encoded [`Orders`], in the run's folder.
pub const ORDERS: &str = "guard-orders";

/// The [`Report`]s of all the run's supervisors.
pub const REPORTS: &str = "guard-reports";

/// Each supervisor holds a shared lock on this file until it has closed the network. It then lists
/// there the inodes of the sockets that it could not shut down, one on each line.
pub const NETWORK: &str = "guard-network";

/// Under Landlock, this folder has an empty file for each name that the run made in [`SHM`].
pub const MADE_IN_SHM: &str = "guard-shm";

pub const SHM: &str = "/dev/shm";

/// The supervisor's first argument, when it is to build a view and not run a command.
pub const BUILD_VIEW: &str = "--build-view";

/// What becomes of a write outside the writable paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writes {
    #[default]
    Real,
    /// An overlay takes it.
    Viewed,
    /// An overlay takes it, but for some files and folders.
    PartlyViewed,
    /// Landlock refuses it.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Orders {
    pub writes: Writes,
    /// Close the network once the run has read unknown bytes.
    pub guards_network: bool,
    /// Refuse every call that names a port, on this machine too.
    pub forbids_ports: bool,
    /// Report the files that the programs read or run.
    pub reports_inputs: bool,
    /// The namespaces to enter, in order.
    pub namespaces: Vec<PathBuf>,
    /// Writes under these paths are real.
    pub writable: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    RefusedWrite(PathBuf),
    /// A connection to another machine was refused or shut down.
    RefusedNetwork,
    /// The supervisor could not have system calls reported to it.
    Unmonitored,
    /// The first that the run did with this file was to read it or run it.
    Input(PathBuf),
}

/// One step in building a view. The builder answers each with a line that holds its `errno`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Mounts an empty tmpfs.
    Tmpfs(PathBuf),
    /// Keeps a mount, and all beneath it, out of later binds.
    Unbindable(PathBuf),
    /// With the mounts beneath it.
    Bind { from: PathBuf, to: PathBuf },
    /// With the mounts beneath it.
    ReadOnly(PathBuf),
    /// `layer` holds the folders [`UPPER`] and [`WORK`]. The flags are those of `mount`.
    Overlay { lower: PathBuf, layer: PathBuf, to: PathBuf, flags: u64 },
    /// Makes this mount the root, and drops every mount outside it.
    PivotRoot(PathBuf),
}

pub const UPPER: &str = "upper";
pub const WORK: &str = "work";

const WRITES: [(&str, Writes); 4] = [
    ("real", Writes::Real),
    ("viewed", Writes::Viewed),
    ("partly-viewed", Writes::PartlyViewed),
    ("refused", Writes::Refused),
];

impl Orders {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (name, _) in WRITES.iter().filter(|(_, writes)| *writes == self.writes) {
            bytes.extend(message::<2>("writes", &[name.as_ref()]));
        }
        if self.guards_network {
            bytes.extend(message::<2>("network", &[]));
        }
        if self.forbids_ports {
            bytes.extend(message::<2>("ports", &[]));
        }
        if self.reports_inputs {
            bytes.extend(message::<2>("inputs", &[]));
        }
        for (name, paths) in [("namespace", &self.namespaces), ("writable", &self.writable)] {
            bytes.extend(paths.iter().flat_map(|path| message::<2>(name, &[path.as_ref()])));
        }
        bytes
    }

    pub fn read(mut input: impl BufRead) -> Option<Self> {
        let mut orders = Self::default();
        while let Some([name, value]) = words(&mut input) {
            match name.to_str()? {
                "writes" => orders.writes = WRITES.iter().find(|(name, _)| *name == value)?.1,
                "network" => orders.guards_network = true,
                "ports" => orders.forbids_ports = true,
                "inputs" => orders.reports_inputs = true,
                "namespace" => orders.namespaces.push(value.into()),
                "writable" => orders.writable.push(value.into()),
                _ => return None,
            }
        }
        Some(orders)
    }
}

impl Report {
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::RefusedWrite(path) => message::<2>("write", &[path.as_ref()]),
            Self::RefusedNetwork => message::<2>("network", &[]),
            Self::Input(path) => message::<2>("input", &[path.as_ref()]),
            Self::Unmonitored => message::<2>("unmonitored", &[]),
        }
    }

    pub fn read(input: &mut impl BufRead) -> Option<Self> {
        let [name, value] = words(input)?;
        Some(match name.to_str()? {
            "write" => Self::RefusedWrite(value.into()),
            "network" => Self::RefusedNetwork,
            "input" => Self::Input(value.into()),
            "unmonitored" => Self::Unmonitored,
            _ => return None,
        })
    }
}

impl Step {
    pub fn to_bytes(&self) -> Vec<u8> {
        let message = message::<5>;
        match self {
            Self::Tmpfs(to) => message("tmpfs", &[to.as_ref()]),
            Self::Unbindable(to) => message("unbindable", &[to.as_ref()]),
            Self::Bind { from, to } => message("bind", &[to.as_ref(), from.as_ref()]),
            Self::ReadOnly(to) => message("read-only", &[to.as_ref()]),
            Self::Overlay { lower, layer, to, flags } => message(
                "overlay",
                &[to.as_ref(), lower.as_ref(), layer.as_ref(), flags.to_string().as_ref()],
            ),
            Self::PivotRoot(to) => message("pivot-root", &[to.as_ref()]),
        }
    }

    pub fn read(input: &mut impl BufRead) -> Option<Self> {
        let [name, to, from, layer, flags] = words(input)?;
        let (to, from) = (to.into(), from.into());
        Some(match name.to_str()? {
            "tmpfs" => Self::Tmpfs(to),
            "unbindable" => Self::Unbindable(to),
            "bind" => Self::Bind { from, to },
            "read-only" => Self::ReadOnly(to),
            "overlay" => {
                let flags = flags.to_str()?.parse().ok()?;
                Self::Overlay { lower: from, layer: layer.into(), to, flags }
            }
            "pivot-root" => Self::PivotRoot(to),
            _ => return None,
        })
    }
}

/// Empty words make up the number.
fn message<const WORDS: usize>(name: &str, values: &[&OsStr]) -> Vec<u8> {
    let mut bytes = name.as_bytes().to_vec();
    for position in 0..WORDS - 1 {
        bytes.push(0);
        bytes.extend(values.get(position).map_or(&[][..], |value| value.as_bytes()));
    }
    bytes.push(0);
    bytes
}

fn words<const WORDS: usize>(input: &mut impl BufRead) -> Option<[OsString; WORDS]> {
    let mut words = [const { Vec::new() }; WORDS];
    for word in &mut words {
        input.read_until(0, word).ok()?;
        word.pop().filter(|&last| last == 0)?;
    }
    Some(words.map(OsString::from_vec))
}
