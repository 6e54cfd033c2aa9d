//! Reads frames, globals and kernels from PTX, cubins and fatbins, for the shims.
//!
//! Images come from the program under test and may be damaged. So every reader bounds its time and
//! memory by the size of its input, and returns `None` for what it cannot read.

mod cache;
mod call_tree;
mod compiled;
mod cubin;
mod fatbin;
mod linked;
mod opencl;
mod ptx;
mod server;
#[cfg(test)]
mod tests;
mod text;

use std::env;
use std::path::PathBuf;

use tightfit_model::module_code::{Entry, Format, ModuleCode, Reach};
use tightfit_model::{Bytes, ComputeCapability, DeviceRuntime};
use tightfit_protocol::device_code::{ELF_MAGIC, FATBIN_MAGIC, LINKED_MAGIC};

pub use opencl::compiler as opencl_compiler;
pub use server::Server;

pub fn read(image: &[u8]) -> Option<ModuleCode> {
    if let Some(fatbins) = image.strip_prefix(&LINKED_MAGIC) {
        return linked::read(fatbins);
    }
    if image.starts_with(&FATBIN_MAGIC) {
        return fatbin::read(image);
    }
    let entry = if image.starts_with(&ELF_MAGIC) { cubin::read(image) } else { ptx::read(image) };
    Some(ModuleCode { entries: vec![entry?], ..ModuleCode::default() })
}

fn empty_entry(format: Format, (architecture, reach): (ComputeCapability, Reach)) -> Entry {
    Entry {
        format,
        architecture,
        reach,
        ptx_version: None,
        globals: Vec::new(),
        globals_size: Bytes::ZERO,
        constants: Bytes::ZERO,
        code: Bytes::ZERO,
        runtime: DeviceRuntime::None,
        is_debug: false,
        is_compiled: false,
        kernels: Vec::new(),
    }
}

/// The program that `variable` names, or else the first of `names` that is on `PATH`. An empty
/// variable turns the search off.
fn find_program(variable: &str, names: impl IntoIterator<Item = String>) -> Option<PathBuf> {
    if let Some(named) = env::var_os(variable) {
        return (!named.is_empty()).then(|| named.into());
    }
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    let paths = |name: String| folders.iter().map(move |folder| folder.join(&name));
    names.into_iter().flat_map(paths).find(|path| path.is_file())
}

/// The `N` bytes at `offset`, for a `from_le_bytes`.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// From the number in a name such as `sm_120`.
fn architecture(number: u32) -> ComputeCapability {
    ComputeCapability { major: number / 10, minor: number % 10 }
}
