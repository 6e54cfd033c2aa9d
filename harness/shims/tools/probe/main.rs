//! `probe cuda|opencl`: prints each GPU's memory in bytes and its name, and makes a context on the
//! first. `tightfit doctor` runs it under the shims, and on the bare host.
//!
//! `probe runtime LIBRARY`: takes and frees memory through that CUDA runtime.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::ptr::{null, null_mut};
use std::{env, mem};

use tightfit_client::sys;

/// Calls a library's function, whose result is a status.
macro_rules! call {
    ($library:expr, $name:literal($($argument:expr),*)) => {{
        // SAFETY: each use passes the arguments that the vendor's header declares for that name.
        let status: i32 = unsafe {
            let function = sys::dlsym($library, $name.as_ptr());
            if function.is_null() {
                return Err(format!("the driver lacks {}", $name.to_string_lossy()));
            }
            mem::transmute::<*mut c_void, unsafe extern "C" fn($(call!(@any $argument)),*) -> i32>(function)($($argument),*)
        };
        status
    }};
    (@any $argument:expr) => { _ };
}

fn main() -> ExitCode {
    let result = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [api] if api == "cuda" => cuda(),
        [api, library] if api == "runtime" => {
            runtime(&CString::new(library.as_bytes()).unwrap_or_default())
        }
        _ => opencl(),
    };
    result
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn open(name: &CStr, hint: &str) -> Result<*mut c_void, String> {
    // SAFETY: the name is a C string.
    let library = unsafe { sys::dlopen(name.as_ptr(), sys::RTLD_NOW) };
    if library.is_null() {
        Err(format!("{} cannot be loaded: {hint}", name.to_string_lossy()))
    } else {
        Ok(library)
    }
}

fn check(step: &str, status: i32) -> Result<(), String> {
    if status == 0 {
        Ok(())
    } else {
        Err(format!("{step} failed with {status}: check that the driver works without tightfit"))
    }
}

fn print(memory: u64, name: &[u8]) {
    println!("{memory} {}", CStr::from_bytes_until_nul(name).unwrap_or_default().to_string_lossy());
}

fn cuda() -> Result<(), String> {
    let driver = open(c"libcuda.so.1", "install NVIDIA's driver")?;
    let mut count = 0i32;
    check("cuInit", call!(driver, c"cuInit"(0u32)))?;
    check("cuDeviceGetCount", call!(driver, c"cuDeviceGetCount"(&raw mut count)))?;
    for device in 0..count {
        let (mut memory, mut name) = (0u64, [0u8; 256]);
        check("cuDeviceTotalMem", call!(driver, c"cuDeviceTotalMem_v2"(&raw mut memory, device)))?;
        check(
            "cuDeviceGetName",
            call!(driver, c"cuDeviceGetName"(name.as_mut_ptr(), 255i32, device)),
        )?;
        print(memory, &name);
    }
    let mut context = 0usize;
    check("creating a context", call!(driver, c"cuDevicePrimaryCtxRetain"(&raw mut context, 0i32)))
}

fn runtime(library: &CStr) -> Result<(), String> {
    let (runtime, mut address) = (open(library, "it is not installed")?, 0usize);
    let check = |step: &str, status: i32| match status {
        0 => Ok(()),
        _ => Err(format!("{step} failed with {status}")),
    };
    check("cudaMalloc", call!(runtime, c"cudaMalloc"(&raw mut address, 4usize << 20)))?;
    check("cudaFree", call!(runtime, c"cudaFree"(address)))
}

fn opencl() -> Result<(), String> {
    const GPU: u64 = 4;
    const GLOBAL_MEMORY: u32 = 0x101f;
    const NAME: u32 = 0x102b;
    let loader = open(c"libOpenCL.so.1", "apt-get install ocl-icd-libopencl1")?;
    let (mut platforms, mut gpus) = ([0usize; 16], Vec::new());
    check(
        "clGetPlatformIDs",
        call!(loader, c"clGetPlatformIDs"(16u32, platforms.as_mut_ptr(), null_mut::<u32>())),
    )?;
    for platform in platforms.into_iter().filter(|&platform| platform != 0) {
        let mut devices = [0usize; 16];
        call!(
            loader,
            c"clGetDeviceIDs"(platform, GPU, 16u32, devices.as_mut_ptr(), null_mut::<u32>())
        );
        gpus.extend(devices.into_iter().filter(|&device| device != 0));
    }
    for &device in &gpus {
        let (mut memory, mut name) = (0u64, [0u8; 256]);
        call!(
            loader,
            c"clGetDeviceInfo"(device, GLOBAL_MEMORY, 8usize, &raw mut memory, null_mut::<usize>())
        );
        call!(
            loader,
            c"clGetDeviceInfo"(device, NAME, 255usize, name.as_mut_ptr(), null_mut::<usize>())
        );
        print(memory, &name);
    }
    let (first, mut status) = (gpus.first().ok_or("OpenCL lists no GPU")?, 0i32);
    call!(
        loader,
        c"clCreateContext"(
            null::<u8>(),
            1u32,
            &raw const *first,
            null::<u8>(),
            null::<u8>(),
            &raw mut status
        )
    );
    check("creating a context", status)
}
