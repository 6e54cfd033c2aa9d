//! This machine's GPUs. Both libraries are opened at run time, and either may be missing.

use anyhow::{Result, ensure};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::ComputeMode;
use nvml_wrapper::error::NvmlError;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device};
use tightfit_model::{Bytes, ComputeCapability, CudaVersion};

use super::card::{self, ListedCard, MigSlice, tidy_name};
use super::{Listing, WHAT_TO_PASTE, forms, text};
use crate::target::spec::{Architecture, NvmlAnswerName};

pub fn listing() -> Result<Listing> {
    let mut listing = Listing::default();
    listing.add(from_nvml().unwrap_or_default())?;
    listing.add(from_opencl())?;
    ensure!(
        !listing.cards.is_empty(),
        "there was no input, and neither NVML nor OpenCL shows a GPU on this machine; \
         {WHAT_TO_PASTE} into a file, and give that to `tightfit new`"
    );
    listing.count_cards();
    Ok(listing)
}

fn from_nvml() -> Result<Vec<ListedCard>, NvmlError> {
    let nvml = Nvml::init()?;
    let driver = nvml.sys_driver_version().ok().and_then(|version| text::number(&version));
    let cuda_version = nvml.sys_cuda_driver_version().ok();
    let cuda_version = cuda_version.map(|number| CudaVersion::of_number(number as u32));
    let card = |index| {
        let device = nvml.device_by_index(index).ok()?;
        let mut card = ListedCard::named(
            "this machine's NVML",
            Some(index),
            &device.name().unwrap_or_default(),
        );
        (card.driver, card.cuda_version) = (driver, cuda_version);
        card.exclusive = device.compute_mode().ok().map(|mode| mode != ComputeMode::Default);
        card.compute_capability = device.cuda_compute_capability().ok().and_then(|own| {
            Some(Architecture(ComputeCapability {
                major: own.major.try_into().ok()?,
                minor: own.minor.try_into().ok()?,
            }))
        });
        match device.memory_info() {
            Ok(memory) => {
                (card.total, card.used) = (Some(Bytes(memory.total)), Some(Bytes(memory.used)));
                card.reserved = Some(Bytes(memory.reserved));
            }
            Err(NvmlError::NoPermission) => card.nvml_memory = Some(NvmlAnswerName::NoPermission),
            Err(NvmlError::NotSupported) => card.nvml_memory = Some(NvmlAnswerName::NotSupported),
            Err(_) => {}
        }
        for index in 0..device.mig_device_count().unwrap_or_default() {
            let Ok(slice) = device.mig_device_by_index(index) else { continue };
            let memory = slice.memory_info().ok();
            card.add_slice(MigSlice {
                index,
                profile: slice
                    .name()
                    .ok()
                    .and_then(|name| Some(card::split_profile(&tidy_name(&name)?)?.1)),
                size: memory.as_ref().map(|memory| Bytes(memory.total)),
                used: memory.map(|memory| Bytes(memory.used)),
                sm_count: slice.attributes().ok().map(|attributes| attributes.multiprocessor_count),
            });
        }
        Some(card)
    };
    Ok((0..nvml.device_count()?).filter_map(card).collect())
}

fn from_opencl() -> Vec<ListedCard> {
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let devices = platforms
        .iter()
        .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_GPU).unwrap_or_default());
    let card = |(device, index): (Device, u32)| {
        let capability = device
            .compute_capability_major_nv()
            .ok()
            .zip(device.compute_capability_minor_nv().ok());
        ListedCard {
            board: device.board_name_amd().ok().and_then(|name| tidy_name(&name)),
            vendor: device.vendor().ok().and_then(|name| forms::vendor(&name)),
            memory: device.global_mem_size().ok().map(Bytes),
            largest_buffer: device.max_mem_alloc_size().ok().map(Bytes),
            sm_count: device.max_compute_units().ok(),
            compute_capability: capability
                .map(|(major, minor)| Architecture(ComputeCapability { major, minor })),
            ..ListedCard::named(
                "this machine's OpenCL",
                Some(index),
                &device.name().unwrap_or_default(),
            )
        }
    };
    devices.map(Device::new).zip(0..).map(card).collect()
}
