//! The GPUs as OpenCL sees them: <https://registry.khronos.org/OpenCL/>.

use crate::library::{CallFailure, DriverLibrary, NameBuffer, TEXT_SIZE, functions, line};
use crate::{Result, with_hint};

const GPU: u64 = 4;
const GLOBAL_MEMORY: u32 = 0x101f;
const NAME: u32 = 0x102b;

functions! {
    fn clGetPlatformIDs(room: u32, platforms: &mut [usize; 16], count: &mut u32);
    fn clGetDeviceIDs(platform: usize, kind: u64, room: u32, devices: &mut [usize; 16], count: &mut u32);
    fn clGetDeviceInfo(device: usize, name: u32, room: usize, value: &mut NameBuffer, size: &mut usize);
    fn clCreateContext(properties: usize, count: u32, device: &usize, notify: usize, data: usize, status: &mut i32);
}

/// Prints each GPU's memory and name, and makes a context on the first.
pub fn try_out() -> Result<()> {
    let loader = DriverLibrary::open(c"libOpenCL.so.1")
        .map_err(|why| why + ": apt-get install ocl-icd-libopencl1")?;
    let (mut platforms, mut gpus) = ([0; 16], Vec::new());
    loader.clGetPlatformIDs(16, &mut platforms, &mut 0).map_err(with_hint)?;
    for platform in platforms.into_iter().filter(|&platform| platform != 0) {
        let mut devices = [0; 16];
        // A platform with no GPU answers with an error.
        let _ = loader.clGetDeviceIDs(platform, GPU, 16, &mut devices, &mut 0);
        gpus.extend(devices.into_iter().filter(|&device| device != 0));
    }
    for &device in &gpus {
        let (mut memory, mut name) = ([0; _], [0; _]);
        loader.clGetDeviceInfo(device, GLOBAL_MEMORY, 8, &mut memory, &mut 0)?;
        loader.clGetDeviceInfo(device, NAME, TEXT_SIZE as usize, &mut name, &mut 0)?;
        println!("{} {}", u64::from_ne_bytes(memory.as_chunks().0[0]), line(&name));
    }
    let (first, mut status) = (gpus.first().ok_or("OpenCL lists no GPU")?, 0);
    // This call returns the context and not a code, so only `status` says how it went.
    let _ = loader.clCreateContext(0, 1, first, 0, 0, &mut status);
    match status {
        0 => Ok(()),
        code => Err(with_hint(CallFailure { call: "clCreateContext", code: Some(code) })),
    }
}
