//! Opening the real driver and patching its dispatch table.

use std::ffi::{c_char, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use tightfit_client::{Run, run, sys};
use tightfit_model::{Device, DeviceIndex, MAX_DEVICES, Place};

use crate::abi::{self, Id};
use crate::driver::{self as real, InsideDriver, ORIGINAL, SLOTS, symbol};

const PLATFORM_VERSION: u32 = 0x0901;

/// With this in two unused slots, a loader would build a table of its own and never see the patch.
const VERSION_2_TAG: usize = 0x4f50_454e_434c_3331;
const TAGGED_SLOTS: [usize; 2] = [0, 31];

pub struct HostDriver {
    pub run: &'static Run,
    pub platform: Id,
    /// The host's devices that stand in for the target's, in order. There may be too few.
    pub devices: Vec<Id>,
}

/// Gives each hooked slot, with its hook.
type Patches = fn() -> Vec<(usize, *const c_void)>;

/// The driver must be patched only once, so other threads wait here. A child that is forked
/// meanwhile has a half-started driver, which it could not use even without our shim.
static VENDOR: OnceLock<Option<HostDriver>> = OnceLock::new();

pub fn start(patches: Patches) -> Option<&'static HostDriver> {
    // SAFETY: the library is an OpenCL driver, as an ICD file said.
    VENDOR.get_or_init(|| unsafe { open(run()?, patches) }).as_ref()
}

pub fn vendor() -> Option<&'static HostDriver> {
    VENDOR.get()?.as_ref()
}

pub fn on_gpu() -> bool {
    run().is_some_and(|run| run.setup.place == Place::Gpu)
}

pub fn is_dry() -> bool {
    run().is_some_and(|run| run.setup.place == Place::Dry)
}

/// False when the host's own driver is to answer everything.
pub fn is_spoofing() -> bool {
    run().is_some_and(|run| run.setup.enforce)
}

/// The target's device that one of the host's stands in for.
pub fn target(device: Id) -> Option<(DeviceIndex, &'static Device)> {
    let vendor = vendor()?;
    let position = vendor.devices.iter().position(|&own| own == device)?;
    Some((DeviceIndex(position as u32), vendor.run.setup.target.devices.get(position)?))
}

unsafe fn open(run: &'static Run, patches: Patches) -> Option<HostDriver> {
    type Find = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    type List = unsafe extern "C" fn(u32, *mut Id, *mut u32) -> i32;
    let _errno = sys::KeepErrno::default();
    let _inside = InsideDriver::enter();
    let find = transmute::<*mut c_void, Option<Find>>(symbol(
        run.setup.opencl_driver.clone()?.into(),
        c"clGetExtensionFunctionAddress",
    ))?;
    let list = transmute::<*mut c_void, Option<List>>(find(c"clIcdGetPlatformIDsKHR".as_ptr()))?;
    let mut platform = 0;
    abi::status(list(1, &mut platform, ptr::null_mut())).ok().filter(|()| platform != 0)?;
    patch(platform, patches)?;
    let of_type = |kind| {
        let (mut devices, mut count) = (vec![0; MAX_DEVICES], 0);
        real::clGetDeviceIDs(platform, kind, MAX_DEVICES as u32, devices.as_mut_ptr(), &mut count)
            .ok()?;
        devices.truncate(run.setup.target.devices.len().min(count as usize));
        Some(devices)
    };
    Some(HostDriver {
        run,
        platform,
        devices: of_type(abi::TYPE_GPU).or_else(|| of_type(abi::TYPE_ALL))?,
    })
}

/// Every object of the driver's starts with a pointer to the same table.
unsafe fn patch(platform: Id, patches: Patches) -> Option<()> {
    let table = *(platform as *const *mut usize);
    ORIGINAL[1].store(*table.add(1), Ordering::Relaxed);
    // An older driver's table ends sooner.
    let slots =
        match abi::ask_text(|reply| real::clGetPlatformInfo(platform, PLATFORM_VERSION, reply))
            .get(7..10)?
        {
            "1.0" | "1.1" => return None,
            "1.2" => 109,
            "2.0" => 137,
            "2.1" | "2.2" => 143,
            _ => SLOTS,
        };
    let start = table as usize & !(sys::getpagesize() as usize - 1);
    let length = table.add(slots) as usize - start;
    abi::status(sys::mprotect(start as *mut c_void, length, sys::PROT_READ | sys::PROT_WRITE))
        .ok()?;
    for (slot, original) in ORIGINAL.iter().enumerate().take(slots) {
        original.store(*table.add(slot), Ordering::Relaxed);
    }
    for (slot, hook) in
        patches().into_iter().filter(|&(slot, _)| slot < slots && *table.add(slot) != 0)
    {
        *table.add(slot) = hook as usize;
    }
    extern "C" fn succeed() -> i32 {
        0
    }
    for slot in TAGGED_SLOTS.into_iter().filter(|&slot| *table.add(slot) == VERSION_2_TAG) {
        *table.add(slot) = succeed as *const () as usize;
    }
    Some(())
}
