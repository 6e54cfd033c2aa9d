//! The errors that only the runtime has, and the names and messages of all of them.

use std::ffi::CStr;

use tightfit_cuda_abi::{Code, Raw, ask};

use crate::driver::cuGetErrorString;

pub const INVALID_CONFIGURATION: Code = 9;
pub const INVALID_PITCH: Code = 12;
pub const INVALID_SYMBOL: Code = 13;
pub const INVALID_CHANNEL: Code = 20;
pub const INVALID_DIRECTION: Code = 21;
const INSUFFICIENT_DRIVER: Code = 35;
pub const MISSING_CONFIGURATION: Code = 52;
pub const INVALID_FUNCTION: Code = 98;
pub const PEER_ACCESS_NOT_ENABLED: Code = 705;

const NAMES: &[(Code, &CStr)] = include!("generated/errors.rs");

const MESSAGES: [(Code, &CStr); 8] = [
    (INSUFFICIENT_DRIVER, c"CUDA driver version is insufficient for CUDA runtime version"),
    (INVALID_CONFIGURATION, c"invalid configuration argument"),
    (INVALID_PITCH, c"invalid pitch argument"),
    (INVALID_SYMBOL, c"invalid device symbol"),
    (INVALID_CHANNEL, c"invalid channel descriptor"),
    (INVALID_DIRECTION, c"invalid copy direction for memcpy"),
    (MISSING_CONFIGURATION, c"__global__ function call is not configured"),
    (INVALID_FUNCTION, c"invalid device function"),
];

/// Maps one of the driver's errors to the different number that the runtime gives it.
pub fn renamed(from: Code, to: Code) -> impl Fn(Code) -> Code {
    move |code| if code == from { to } else { code }
}

fn look_up(table: &[(Code, &CStr)], code: Code) -> Option<Raw> {
    table.iter().find(|row| row.0 == code).map(|row| row.1.as_ptr() as Raw)
}

fn name(code: Code) -> Raw {
    look_up(NAMES, code).unwrap_or(c"unrecognized error code".as_ptr() as Raw)
}

functions! {
    cudaGetErrorName(call, code: Code) -> Raw {
        name(code)
    }

    cudaGetErrorString(call, code: Code) -> Raw {
        let drivers = || ask(|out| cuGetErrorString(code, out)).ok();
        look_up(&MESSAGES, code).or_else(drivers).unwrap_or_else(|| name(code))
    }

    cudaPeekAtLastError(call) -> Code {
        call.last_error()
    }

    cudaGetLastError(call) -> Code {
        let code = call.last_error();
        if code != 0 {
            call.keep_error(0);
        }
        code
    }
}
