//! What runs inside and around the user's process, compiled, for the harness to write out.

use tightfit_protocol::libraries::Library;

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

/// The program that runs one command, and ends everything that the command started.
pub static SUPERVISOR: &[u8] = built!("supervisor");

/// The program that asks a driver about its cards, and measures or fills the real one.
pub static GAUGE: &[u8] = built!("gauge");

macro_rules! python {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../python/", $name)))),*]
    };
}

/// What a dry run's Python programs import as they start: each file's path, and its source.
pub static PYTHON: &[(&str, &str)] = python!(
    "sitecustomize.py",
    "_tightfit/__init__.py",
    "_tightfit/collectives.py",
    "_tightfit/copies.py",
    "_tightfit/driver.py",
    "_tightfit/operator.py",
    "_tightfit/pools.py",
    "_tightfit/pytorch.py",
    "_tightfit/shadow.py",
    "_tightfit/usage.py"
);

static LIBRARIES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

pub fn code(library: &Library) -> &'static [u8] {
    built(library.soname)
}

/// A front of the CUDA runtime as `libcudart_static.a`.
pub fn archive(front: &Library) -> &'static [u8] {
    built(&format!("{}.a", front.soname))
}

fn built(file: &str) -> &'static [u8] {
    LIBRARIES.iter().find(|(name, _)| *name == file).expect("every library in the table is built").1
}
