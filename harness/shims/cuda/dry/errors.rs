//! The names and messages of the codes that this driver can return. Programs match on these words.

use std::ffi::CStr;

use tightfit_cuda_abi::{Code, INVALID_VALUE, Ptr, Status, Text};

use crate::nothing;

type ErrorRow = (Code, &'static CStr, &'static CStr);

const ERRORS: &[ErrorRow] = &[
    (0, c"CUDA_SUCCESS", c"no error"),
    (1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
    (2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
    (3, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error"),
    (46, c"CUDA_ERROR_DEVICE_UNAVAILABLE", c"CUDA-capable device(s) is/are busy or unavailable"),
    (100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected"),
    (101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal"),
    (200, c"CUDA_ERROR_INVALID_IMAGE", c"device kernel image is invalid"),
    (201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context"),
    (
        209,
        c"CUDA_ERROR_NO_BINARY_FOR_GPU",
        c"no kernel image is available for execution on the device",
    ),
    (
        216,
        c"CUDA_ERROR_CONTEXT_ALREADY_IN_USE",
        c"exclusive-thread device already in use by a different thread",
    ),
    (
        217,
        c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
        c"peer access is not supported between these two devices",
    ),
    (218, c"CUDA_ERROR_INVALID_PTX", c"a PTX JIT compilation failed"),
    (
        222,
        c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        c"the provided PTX was compiled with an unsupported toolchain.",
    ),
    (301, c"CUDA_ERROR_FILE_NOT_FOUND", c"file not found"),
    (400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle"),
    (401, c"CUDA_ERROR_ILLEGAL_STATE", c"the operation cannot be performed in the present state"),
    (500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found"),
    (600, c"CUDA_ERROR_NOT_READY", c"device not ready"),
    (700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"an illegal memory access was encountered"),
    (701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"too many resources requested for launch"),
    (704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", c"peer access is already enabled"),
    (705, c"CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", c"peer access has not been enabled"),
    (709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"context is destroyed"),
    (710, c"CUDA_ERROR_ASSERT", c"device-side assert triggered"),
    (
        712,
        c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
        c"part or all of the requested memory range is already mapped",
    ),
    (
        713,
        c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
        c"pointer does not correspond to a registered memory region",
    ),
    (714, c"CUDA_ERROR_HARDWARE_STACK_ERROR", c"hardware stack error"),
    (716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address"),
    (718, c"CUDA_ERROR_INVALID_PC", c"invalid program counter"),
    (719, c"CUDA_ERROR_LAUNCH_FAILED", c"unspecified launch failure"),
    (720, c"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", c"too many blocks in cooperative launch"),
    (801, c"CUDA_ERROR_NOT_SUPPORTED", c"operation not supported"),
    (
        900,
        c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
        c"operation not permitted when stream is capturing",
    ),
    (901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"operation failed due to a previous error during capture"),
    (904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED", c"capturing stream has unjoined work"),
    (910, c"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", c"the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"),
    (912, c"CUDA_ERROR_INVALID_CLUSTER_SIZE", c"a kernel launch error has occurred due to cluster misconfiguration"),
    (999, c"CUDA_ERROR_UNKNOWN", c"unknown error"),
];

fn describe(code: Code, out: Ptr<Text>, pick: fn(&ErrorRow) -> &'static CStr) -> Status {
    let found = ERRORS.iter().find(|error| error.0 == code);
    out.set(found.map(|error| pick(error).into()).unwrap_or_default())?;
    found.map(drop).ok_or(INVALID_VALUE)
}

exports! {
    after nothing;

    cuGetErrorName(code: Code, out: Ptr<Text>) {
        describe(code, out, |error| error.1)
    }

    cuGetErrorString(code: Code, out: Ptr<Text>) {
        describe(code, out, |error| error.2)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    /// The codes are found as the sources spell them: `NAME: Code = 1;`, and `(1, "CUDA_ERROR_…")`.
    #[test]
    fn every_code_that_the_driver_or_the_rules_return_has_a_name() {
        let shims = Path::new(env!("CARGO_MANIFEST_DIR"));
        let own = fs::read_dir(shims.join("cuda/dry")).into_iter().flatten().flatten();
        let others = ["cuda/abi/src/lib.rs", "../model/src/refusal.rs"].map(|it| shims.join(it));
        let mut found = 0;
        for file in own.map(|entry| entry.path()).chain(others) {
            for line in fs::read_to_string(&file).unwrap_or_default().lines() {
                let constant = line.split_once(": Code = ").and_then(|it| it.1.strip_suffix(';'));
                let rule = line.split_once(", \"CUDA_").and_then(|it| it.0.rsplit('(').next());
                if let Some(code) = constant.or(rule).and_then(|it| it.parse::<i32>().ok()) {
                    assert!(super::ERRORS.iter().any(|error| error.0 == code), "{line}");
                    found += 1;
                }
            }
        }
        assert!(found > 40, "{found}");
    }
}
