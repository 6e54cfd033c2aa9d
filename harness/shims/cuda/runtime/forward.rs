//! Passes a call to its equivalent in the driver. The two number their errors and enums alike.

use tightfit_cuda_abi::{Code, Raw, Status};

use crate::call::{Prerequisite, RuntimeCall};
use crate::{code, device};

/// Most functions start the current device's context, which takes memory.
pub fn prerequisite(name: &str) -> Prerequisite {
    match name {
        "cudaDriverGetVersion" => Prerequisite::Nothing,
        "cudaDeviceCanAccessPeer"
        | "cudaDeviceGetAttribute"
        | "cudaDeviceGetByPCIBusId"
        | "cudaDeviceGetP2PAttribute"
        | "cudaDeviceGetPCIBusId"
        | "cudaGetDeviceCount"
        | "cudaThreadExchangeStreamCaptureMode" => Prerequisite::Driver,
        _ => Prerequisite::Context,
    }
}

#[inline]
fn prepare(call: RuntimeCall, arguments: &mut [Raw]) -> Status {
    let binding = call.binding();
    match binding.needs {
        Prerequisite::Nothing => {}
        Prerequisite::Driver => device::start()?,
        Prerequisite::Context => device::enter()?,
    }
    if let Some(place) = binding.kernel_argument {
        arguments[place] = code::function(arguments[place])?;
    }
    Ok(())
}

macro_rules! forwarder {
    ($($word:ident)*) => {
        function!([forward] (call $(, $word: Raw)*) {
            let mut words = [$($word),*];
            prepare(call, &mut words)?;
            let [$($word),*] = words;
            type Equivalent = extern "C" fn($($word: Raw),*) -> Code;
            // SAFETY: the equivalent takes these words or fewer, and spare ones are only in
            // registers.
            match unsafe { std::mem::transmute::<Raw, Equivalent>(call.binding().equivalent) }($($word),*) {
                0 => Ok(()),
                code => Err(code),
            }
        })
        .address
    };
}

/// The code that passes on this many arguments.
pub fn taking(count: usize) -> Option<*const ()> {
    Some(match count {
        ..=6 => forwarder!(a b c d e f),
        7 => forwarder!(a b c d e f g),
        8 => forwarder!(a b c d e f g h),
        9 => forwarder!(a b c d e f g h i),
        _ => return None,
    })
}
