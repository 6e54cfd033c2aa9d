//! Starting and stopping, and the handles of the target's NVIDIA devices.
//!
//! On a GPU the host's cards keep their count and handles. The cards that the run uses are spoofed,
//! and their indices are reassigned among them in the target's order. Calls that we do not spoof,
//! such as for clocks and temperature, still work.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use tightfit_model::{
    Bytes, Capability, Device, DeviceIndex, MAX_DEVICES, Partition, Request, Vendor,
};

use crate::abi::*;
use crate::hook::{NvmlCall, SpoofError, SpoofResult};

/// Calls to `nvmlInit` that no `nvmlShutdown` has matched.
static USERS: AtomicU32 = AtomicU32::new(0);

/// The host's handle for each device, or null.
static HOST_CARDS: [AtomicPtr<c_void>; MAX_DEVICES] =
    [const { AtomicPtr::new(ptr::null_mut()) }; MAX_DEVICES];

/// On a host with MIG, the host's handle for the slice that stands in for each device.
static HOST_SLICES: [AtomicPtr<c_void>; MAX_DEVICES] =
    [const { AtomicPtr::new(ptr::null_mut()) }; MAX_DEVICES];

/// Leaves the answer to the host's library, if there is one beneath.
pub fn leave_to_a_host() -> SpoofResult {
    if HOST_CARDS[0].load(Acquire).is_null() { Ok(()) } else { Err(SpoofError::Forward) }
}

/// The handles that we make up point here. The host's library reads fields through any handle that
/// it is given, and reads these zeros as a device that is not attached.
struct Zeros(UnsafeCell<[u64; 1 << 17]>);

// SAFETY: this library only takes its address.
unsafe impl Sync for Zeros {}

static ZEROS: Zeros = Zeros(UnsafeCell::new([0; _]));

/// What a handle names.
#[derive(Clone, Copy)]
pub struct SpoofedDevice {
    /// The device's position among the target's NVIDIA devices.
    pub number: u32,
    pub index: DeviceIndex,
    pub device: &'static Device,
    /// Whether the handle names a MIG slice, and not the card that the slice is on.
    pub is_slice: bool,
}

impl SpoofedDevice {
    pub fn handle(self) -> DeviceHandle {
        let own = 2 * self.number as usize + usize::from(self.is_slice);
        self.host_card()
            .filter(|_| !self.is_slice)
            .unwrap_or_else(|| ZEROS.0.get().cast::<u64>().wrapping_add(own).cast())
    }

    pub fn host_card(self) -> Option<DeviceHandle> {
        Some(HOST_CARDS[self.number as usize].load(Acquire)).filter(|handle| !handle.is_null())
    }

    pub fn card(self) -> Self {
        Self { is_slice: false, ..self }
    }

    /// The device's MIG slice, if it has one. A vGPU can have one too, and then its name says so.
    pub fn slice(self) -> Option<Self> {
        let sliced =
            self.device.partition == Partition::Mig || self.device.api_name.contains(" MIG ");
        sliced.then_some(Self { is_slice: true, ..self })
    }

    /// Refuses the query if the device's profile does. A slice always answers: a container is only
    /// denied the card around it.
    pub fn need(self, call: NvmlCall, capability: Capability) -> Result<(), NvmlReturn> {
        if self.is_slice {
            return Ok(());
        }
        let request = Request::Need { device: self.index, capability, size: Bytes::ZERO };
        call.session()?.request(call.name, request)
    }
}

fn all_cards(call: NvmlCall) -> impl Iterator<Item = SpoofedDevice> {
    let devices = (0..).map(DeviceIndex).zip(&call.run.setup.target.devices);
    let nvidia = devices.filter(|(_, device)| device.vendor == Vendor::Nvidia);
    (0..).zip(nvidia).map(|(number, (index, device))| SpoofedDevice {
        number,
        index,
        device,
        is_slice: false,
    })
}

pub fn cards(call: NvmlCall) -> Result<impl Iterator<Item = SpoofedDevice>, NvmlReturn> {
    if USERS.load(Acquire) == 0 { Err(UNINITIALIZED) } else { Ok(all_cards(call)) }
}

/// The card or slice that passes the test.
pub fn find(
    call: NvmlCall,
    wanted: impl Fn(SpoofedDevice) -> bool,
) -> Result<SpoofedDevice, NvmlReturn> {
    let mut all = cards(call)?.flat_map(|card| [Some(card), card.slice()]).flatten();
    all.find(|&spoofed| wanted(spoofed)).ok_or(NOT_FOUND)
}

pub fn spoofed(call: NvmlCall, handle: DeviceHandle) -> SpoofResult<SpoofedDevice> {
    let is_on_slice = |spoofed: SpoofedDevice| {
        !handle.is_null() && HOST_SLICES[spoofed.number as usize].load(Acquire) == handle
    };
    match find(call, |spoofed| spoofed.handle() == handle || is_on_slice(spoofed)) {
        Err(NOT_FOUND) => leave_to_a_host().and(Err(INVALID_ARGUMENT.into())),
        found => Ok(found?),
    }
}

/// In a run that spoofs nothing, records that the program needed the capability, for a later
/// replay. The run's one device is the host's card, so the rules agree with the host's answer
/// unless the program asked about a slice.
pub fn record_host_answer(call: NvmlCall, capability: Capability, code: NvmlReturn) {
    let granted = code == SUCCESS || code == INSUFFICIENT_SIZE;
    if let Some(card) = all_cards(call).next().filter(|card| card.device.has(capability) == granted)
    {
        let _ = card.need(call, capability);
    }
}

/// The handle that a call to the host's library gives, or null.
fn ask_host(call: impl FnOnce(*mut DeviceHandle) -> NvmlReturn) -> DeviceHandle {
    let mut handle = ptr::null_mut();
    if call(&raw mut handle) == SUCCESS { handle } else { ptr::null_mut() }
}

/// The card that stands in for a device, and the slice of it that does. NVML and CUDA number cards
/// differently, so it is found by its UUID wherever that is known.
fn host_handles(uuids: &[String], number: u32) -> (DeviceHandle, DeviceHandle) {
    let by_uuid = |kind: &str| {
        let Some(uuid) = uuids.get(number as usize) else { return ptr::null_mut() };
        let text = format!("{kind}-{uuid}\0");
        let text = text.as_ptr();
        // SAFETY: the declaration in `nvml.h`.
        ask_host(|out| unsafe {
            forward!(nvmlDeviceGetHandleByUUID(text: *const u8, out: *mut DeviceHandle))
        })
    };
    let slice = by_uuid("MIG");
    let whole = if uuids.is_empty() {
        // SAFETY: the declaration in `nvml.h`.
        ask_host(|out| unsafe {
            forward!(nvmlDeviceGetHandleByIndex_v2(number: u32, out: *mut DeviceHandle))
        })
    } else if slice.is_null() {
        by_uuid("GPU")
    } else {
        // SAFETY: the declaration in `nvml.h`.
        ask_host(|out| unsafe {
            forward!(nvmlDeviceGetDeviceHandleFromMigDeviceHandle(slice: DeviceHandle, out: *mut DeviceHandle))
        })
    };
    (whole, slice)
}

fn start(call: NvmlCall, start_host: impl FnOnce() -> NvmlReturn) -> Result<(), NvmlReturn> {
    all_cards(call).next().ok_or(DRIVER_NOT_LOADED)?;
    match start_host() {
        SUCCESS => {}
        code => return Err(code),
    }
    for card in all_cards(call) {
        let (whole, slice) = host_handles(&call.run.setup.host_cards, card.number);
        HOST_CARDS[card.number as usize].store(whole, Release);
        HOST_SLICES[card.number as usize].store(slice, Release);
    }
    USERS.fetch_add(1, AcqRel);
    Ok(())
}

fn stop() -> SpoofResult {
    USERS.fetch_update(AcqRel, Acquire, |users| users.checked_sub(1)).or(Err(UNINITIALIZED))?;
    Err(SpoofError::Forward)
}

/// On a GPU, each spoofed card with the index at which the program sees it.
fn host_indices(call: NvmlCall) -> Vec<(SpoofedDevice, u32)> {
    let (mut spoofed, mut indices) = (Vec::new(), Vec::new());
    for card in all_cards(call) {
        let (Some(handle), mut index) = (card.host_card(), 0) else { continue };
        let out = &raw mut index;
        // SAFETY: the declaration in `nvml.h`.
        if unsafe { forward!(nvmlDeviceGetIndex(handle: DeviceHandle, out: *mut u32)) } == SUCCESS {
            spoofed.push(card);
            indices.push(index);
        }
    }
    indices.sort_unstable();
    spoofed.into_iter().zip(indices).collect()
}

pub fn handle_by_index(call: NvmlCall, number: u32, handle: Out<DeviceHandle>) -> SpoofResult {
    if let Some((card, _)) = host_indices(call).into_iter().find(|&(_, index)| index == number) {
        return Ok(handle.put(card.handle())?);
    }
    leave_to_a_host()?;
    Ok(handle.put(cards(call)?.nth(number as usize).ok_or(INVALID_ARGUMENT)?.handle())?)
}

hooks! {
    // SAFETY: the declaration in `nvml.h`.
    nvmlInit | nvmlInit_v2() => |call| start(call, || unsafe { forward!(nvmlInit_v2()) });

    nvmlInitWithFlags(flags: u32)
        // SAFETY: the declaration in `nvml.h`.
        => |call| start(call, || unsafe { forward!(nvmlInitWithFlags(flags: u32)) });

    nvmlShutdown() => |_| stop();

    nvmlDeviceGetCount | nvmlDeviceGetCount_v2(count: Out<u32>) => |call| {
        leave_to_a_host()?;
        count.put(cards(call)?.count() as u32)
    };

    nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2
        (number: u32, handle: Out<DeviceHandle>)
        => |call| handle_by_index(call, number, handle);

    nvmlDeviceGetIndex(handle: DeviceHandle, number: Out<u32>) => |call| {
        let spoofed = spoofed(call, handle)?;
        let shown = host_indices(call).into_iter().find(|(card, _)| card.index == spoofed.index);
        match shown {
            _ if spoofed.is_slice => number.put(0),
            Some((_, index)) => number.put(index),
            None => {
                leave_to_a_host()?;
                number.put(spoofed.number)
            }
        }
    };
}
