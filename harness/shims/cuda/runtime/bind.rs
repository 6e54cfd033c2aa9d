//! Chooses the code that answers a function, at its first call.

use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Release;

use tightfit_client::sys;
use tightfit_cuda_abi::{Raw, UNKNOWN, driver_export};
use tightfit_protocol::libraries::CUDA;

use crate::call::{FunctionBinding, Implementation};
use crate::libraries::Routine;
use crate::table::{FunctionDeclaration, declarations};
use crate::trampoline::Trampoline;
use crate::{
    array, code, device, errors, forward, launch, libraries, memory, properties, symbol, transfer,
};

const WRITTEN: [&[Implementation]; 9] = [
    array::FUNCTIONS,
    code::FUNCTIONS,
    device::FUNCTIONS,
    errors::FUNCTIONS,
    launch::FUNCTIONS,
    memory::FUNCTIONS,
    properties::FUNCTIONS,
    symbol::FUNCTIONS,
    transfer::FUNCTIONS,
];

const LACKING: Implementation = function!([lacking] (call) { Err(call.lacking()) });

/// Answers a function whose binding panicked.
const FAILING: Implementation = function!([failing] (call) { Err(UNKNOWN) });

impl Implementation {
    fn answers(&self, declaration: &FunctionDeclaration) -> bool {
        self.names.contains(&plain(declaration.name))
            && declaration.sizes().is_some_and(|sizes| sizes == self.sizes)
    }
}

/// A name without the suffix that makes stream 0 the thread's own.
fn plain(name: &str) -> &str {
    name.strip_suffix("_ptsz").or_else(|| name.strip_suffix("_ptds")).unwrap_or(name)
}

fn written(declaration: &FunctionDeclaration) -> Option<*const ()> {
    let mut all = WRITTEN.into_iter().flatten();
    all.find(|function| function.answers(declaration)).map(|function| function.address)
}

/// The address of the driver's equivalent function, unless the dry driver does not support it.
fn equivalent(declaration: &FunctionDeclaration) -> Option<Raw> {
    // SAFETY: the dry driver exports a list of this type, and one compiler builds both ends.
    let lacking = unsafe { driver_export(c"tightfit_unsupported").cast::<&[&str]>().as_ref() }?;
    let name = declaration.equivalent.filter(|equivalent| !lacking.contains(equivalent))?;
    Some(sys::loaded_export(CUDA.soname, &CString::new(name).ok()?) as Raw).filter(|&at| at != 0)
}

#[unsafe(no_mangle)]
extern "C" fn tightfit_runtime_bind(trampoline: &Trampoline) {
    trampoline
        .target
        .store(tightfit_client::guard(FAILING.address, || bind(trampoline)) as usize, Release);
}

fn bind(trampoline: &Trampoline) -> *const () {
    // SAFETY: a trampoline's name ends in a NUL.
    let name = unsafe { CStr::from_ptr(trampoline.name) }.to_string_lossy().into_owned().leak();
    if !name.contains("cuda")
        && let Some(routine) = Routine::named(name)
    {
        trampoline.binding.store(Box::into_raw(Box::new(routine)) as usize, Release);
        return libraries::enter as *const ();
    }
    let mut binding = FunctionBinding {
        name: plain(name),
        per_thread: plain(name) != name,
        equivalent: 0,
        kernel_argument: None,
        needs: forward::prerequisite(name),
    };
    let declared =
        declarations().find(|it| it.name == name && it.majors.contains(&trampoline.major));
    // The `__cuda` functions do not count: a library calls them as it loads, even if it never uses
    // CUDA.
    if declared.is_some() && name.starts_with("cuda") {
        device::announce(trampoline.major);
    }
    let mut target = declared.as_ref().and_then(written);
    if let (None, Some(declaration)) = (target, &declared)
        && let Some(address) = equivalent(declaration)
    {
        binding.equivalent = address;
        binding.kernel_argument = declaration.kernel_argument();
        target = declaration.sizes().and_then(|sizes| forward::taking(sizes.len()));
    }
    trampoline.binding.store(Box::into_raw(Box::new(binding)) as usize, Release);
    target.unwrap_or(LACKING.address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_written_function_takes_what_a_header_declares() {
        for function in WRITTEN.into_iter().flatten() {
            for name in function.names {
                let mut named = declarations().filter(|declared| declared.name == *name);
                assert!(named.any(|declared| function.answers(&declared)), "{name}");
            }
        }
    }

    #[test]
    fn each_equivalent_takes_words_that_can_be_passed_on() {
        for declared in declarations().filter(|declared| declared.equivalent.is_some()) {
            let sizes = declared.sizes().expect(declared.name);
            assert!(sizes.iter().all(|&size| size <= 8), "{}", declared.name);
            assert!(forward::taking(sizes.len()).is_some(), "{}", declared.name);
        }
    }
}
