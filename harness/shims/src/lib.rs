//! What runs inside and around the user's process, compiled, for the harness to write out.

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

/// The program that runs one command, and ends everything that the command started.
pub static KEEPER: &[u8] = built!("keeper");
