//! What the harness and a supervisor tell each other about the guard on a run's files and network.
//!
//! Each message is its length and then its [`Wire`] form.

use std::io::Read;
use std::path::PathBuf;

use tightfit_model::wire::Wire;
use tightfit_model::{wire_enum, wire_struct};

use crate::device_code::receive;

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

wire_enum! {
    /// What becomes of a write outside the writable paths.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub enum Writes {
        #[default]
        Real = 0,
        /// The write goes to an overlay.
        Viewed = 1,
        /// As `Viewed`, but the overlay cannot take writes to some files and folders.
        PartlyViewed = 2,
        /// Landlock refuses the write.
        Refused = 3,
    }
}

wire_struct! {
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
}

wire_enum! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Report {
        RefusedWrite(path: PathBuf) = 0,
        /// A connection to another machine was refused or shut down.
        RefusedNetwork = 1,
        /// The supervisor could not have system calls reported to it.
        Unmonitored = 2,
        /// The run read or ran this file before it wrote to it.
        Input(path: PathBuf) = 3,
    }
}

wire_enum! {
    /// One step in building a view. The builder answers each with a line that holds its `errno`.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Step {
        /// Mounts an empty tmpfs.
        Tmpfs(path: PathBuf) = 0,
        /// Keeps a mount, and the mounts beneath it, out of later binds.
        Unbindable(path: PathBuf) = 1,
        /// Binds a mount, with the mounts beneath it.
        Bind { from: PathBuf, to: PathBuf } = 2,
        /// Makes a mount read-only, with the mounts beneath it.
        ReadOnly(path: PathBuf) = 3,
        /// `layer` holds the folders [`UPPER`] and [`WORK`]. The flags are those of `mount`.
        Overlay { lower: PathBuf, layer: PathBuf, to: PathBuf, flags: u64 } = 4,
        /// Makes this mount the root, and drops every mount outside it.
        PivotRoot(path: PathBuf) = 5,
    }
}

pub const UPPER: &str = "upper";
pub const WORK: &str = "work";

macro_rules! messages {
    ($($name:ident)*) => {$(
        impl $name {
            /// The whole message, so that one `write` keeps it apart from other writers' messages.
            pub fn to_bytes(&self) -> Vec<u8> {
                let body = Wire::to_bytes(self);
                [&(body.len() as u64).to_le_bytes(), &body[..]].concat()
            }

            /// The next message. `None` at the end of the input, or if the message is cut short.
            pub fn read(mut input: impl Read) -> Option<Self> {
                Wire::take(&mut receive(&mut input).ok()?.as_slice())
            }
        }
    )*};
}
messages!(Orders Report Step);
