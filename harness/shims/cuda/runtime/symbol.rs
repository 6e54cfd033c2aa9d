//! The functions that look up a registered kernel or variable. Each starts the context first.

use tightfit_cuda_abi::{Address, Code, Ordinal, Ptr, Raw, Status};

use crate::code::{self, function, kernel};
use crate::device;
use crate::driver::cuKernelSetAttribute;

/// The address and size of a variable, by its host address.
pub fn variable(host: Raw) -> Result<(Address, usize), Code> {
    device::enter()?;
    code::variable(host)
}

fn place_managed_variables(handle: Raw) -> Status {
    for host in code::managed_variables(handle)? {
        device::enter()?;
        code::place_managed_variable(handle, host)?;
    }
    Ok(())
}

functions! {
    __cudaInitModule(call, handle: Raw) -> bool {
        call.answer(|| place_managed_variables(handle)) == 0
    }

    cudaGetKernel(call, out: Ptr<Raw>, host: Raw) {
        device::enter()?;
        out.set(kernel(host)?)
    }

    cudaGetFuncBySymbol(call, out: Ptr<Raw>, host: Raw) {
        device::enter()?;
        out.set(function(host)?)
    }

    cudaKernelSetAttributeForDevice(call, host: Raw, which: u32, value: i32, ordinal: Ordinal) {
        device::enter()?;
        cuKernelSetAttribute(which, value, kernel(host)?, ordinal)
    }

    cudaGetSymbolAddress(call, out: Ptr<Address>, host: Raw) {
        out.set(variable(host)?.0)
    }

    cudaGetSymbolSize(call, out: Ptr<usize>, host: Raw) {
        out.set(variable(host)?.1)
    }
}
