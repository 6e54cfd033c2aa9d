//! The checks that refuse a request because of the card or its driver, however much memory is free.

use crate::device::{Capability, Device};
use crate::limit::Limit;
use crate::module_code::{Format, Reach, Version};
use crate::occupancy::{BlockNeeds, THREADS_PER_BLOCK};
use crate::refusal::Reason;
use crate::release::{ComputeCapability, CudaVersion};
use crate::request::Request;
use crate::setup::Target;
/// Why `device`, which is one of the target's, cannot serve the request. `None` if it can.
pub(super) fn unsupported(request: &Request, target: &Target, device: &Device) -> Option<Reason> {
    let exceeds = |limit, asked, allowed| {
        (asked > allowed).then_some(Reason::Exceeds { limit, asked, allowed })
    };
    let check = |limit: Limit, asked| exceeds(limit, asked, limit.on(device));
    match *request {
        Request::Check { limit, amount, .. } => check(limit, amount),
        Request::CheckCooperative { blocks, threads, shared, .. } => {
            let most = device.resident_blocks(BlockNeeds::default(), threads, shared);
            exceeds(Limit::CooperativeGrid, blocks, most)
        }
        // No card takes a larger block, and the driver says so itself.
        Request::CheckLaunch { ref needs, threads, shared, resident, .. }
            if threads <= THREADS_PER_BLOCK =>
        {
            let needs = BlockNeeds::choose(needs, device.compute_capability);
            let block = |limit, most: u32| exceeds(limit, threads.into(), most.into());
            let most_resident = device.resident_blocks(needs, threads, shared);
            block(Limit::LaunchBound, needs.launch_bound.unwrap_or(threads))
                .or(block(Limit::Registers, needs.most_threads_by_registers()))
                .or(exceeds(Limit::CooperativeGrid, resident, most_resident))
        }
        Request::LoadCode { ref versions, made_for, .. } => {
            let target = device.compute_capability;
            Version::choose(versions, target).and_then(|version| match version {
                _ if !version.runs_on(target) && made_for.is_none_or(|told| told == target) => {
                    Some(Reason::NoCode(versions.iter().map(|it| it.architecture).collect()))
                }
                // Machine code has been through these checks in its compiler.
                Version { format: Format::Ptx, reach: Reach::Portable, .. } => {
                    check(Limit::StaticShared, version.static_shared.0)
                        .or(check(Limit::ConstantMemory, version.constants.0))
                }
                _ => None,
            })
        }
        Request::NeedPtx { ptx, ref versions, .. } => {
            let capability = device.compute_capability;
            let compiles = Version::choose(versions, capability)
                .is_none_or(|chosen| chosen.format == Format::Ptx && chosen.runs_on(capability));
            // With no version given, even the next major version's toolkits are served.
            let (driver, is_older) = match target.cuda_version() {
                Some(driver) => (driver, driver < ptx.needs()),
                None => (CudaVersion::NEWEST, CudaVersion::NEWEST.major + 1 < ptx.needs().major),
            };
            (compiles && is_older).then_some(Reason::NewerPtx { ptx, driver })
        }
        Request::NeedDriver { runtime, .. } => target
            .cuda_version()
            .filter(|&driver| driver < runtime)
            .map(|driver| Reason::NewerRuntime { runtime, driver }),
        // CUDA 13.0's release notes, "Deprecated Architectures".
        Request::NeedLibrary { cuda, .. } => {
            let oldest = ComputeCapability { major: 7, minor: 5 };
            (cuda >= 13 && device.compute_capability < oldest)
                .then_some(Reason::NewerLibrary { cuda })
        }
        // cuBLAS's guide, on narrow precision data types.
        Request::NeedFloats { bits, .. } => {
            let (major, minor) = if bits < 8 { (10, 0) } else { (8, 9) };
            let needs = ComputeCapability { major, minor };
            (device.compute_capability < needs).then_some(Reason::NarrowFloats { bits, needs })
        }
        Request::NeedPeer { peer, .. } => {
            let reaches = target.devices.get(peer.position()).is_some_and(|it| device.reaches(it));
            (!reaches).then_some(Reason::Lacks(Capability::PeerAccess))
        }
        _ => None,
    }
}
