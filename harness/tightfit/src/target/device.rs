//! From a device as it is written to the figures that the model needs.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tightfit_model::{Bytes, ComputeCapability, Constant, Constants, Device, Vendor};

use super::spec::{Architecture, NvmlAnswerName, PartitionName, VendorName};
use super::{Basis, DeviceName, DeviceSpec, Source, Switch, catalogue};
use crate::text::size::Size;
use crate::text::{files, yaml};

/// Device files may build on one another this deep.
const LONGEST_CHAIN: usize = 8;

/// The driver's reserve on a card that the catalogue lacks: those that it has run from 316 to 768.
pub const USUAL_RESERVE: Bytes = Bytes::mib(448);

/// A device with every figure settled. It is stored as its `spec`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "DeviceSpec", into = "DeviceSpec")]
pub struct SettledDevice {
    pub spec: DeviceSpec,
    pub device: Device,
}

impl TryFrom<DeviceSpec> for SettledDevice {
    type Error = anyhow::Error;

    fn try_from(spec: DeviceSpec) -> Result<Self> {
        Self::complete(spec)
    }
}

impl From<SettledDevice> for DeviceSpec {
    fn from(settled: SettledDevice) -> Self {
        settled.spec
    }
}

impl SettledDevice {
    /// As the command line names it.
    pub fn named(name: &DeviceName) -> Result<Self> {
        Self::resolve(name.clone().into(), Path::new(""))
    }

    /// A relative path in `like` starts from `folder`.
    pub fn resolve(spec: DeviceSpec, folder: &Path) -> Result<Self> {
        Self::resolve_chain(spec, folder, LONGEST_CHAIN)
    }

    fn resolve_chain(mut spec: DeviceSpec, folder: &Path, links: usize) -> Result<Self> {
        let base = match spec.like.take() {
            None => return Self::complete(spec),
            Some(DeviceName::Catalogue(name)) => Self::complete(catalogue::spec(name))?,
            Some(DeviceName::File(path)) => {
                let path = folder.join(path);
                ensure!(
                    links > 0,
                    "{}: device files are `like` each other in a circle",
                    path.display()
                );
                let mut written: DeviceSpec = yaml::read(&path)?;
                written.name.get_or_insert_with(|| {
                    path.file_stem().unwrap_or_default().display().to_string()
                });
                let resolved = Self::resolve_chain(written, files::folder_of(&path), links - 1);
                resolved.with_context(|| format!("in {}", path.display()))?
            }
        };
        base.with(spec)
    }

    /// This device with other figures. A new size keeps the driver's reserve, and the share that
    /// the largest buffer has.
    pub fn with(&self, mut changes: DeviceSpec) -> Result<Self> {
        let base = &self.device;
        let reserve = base.total - base.memory;
        match (changes.total, changes.memory) {
            (Some(Size(total)), None) => changes.memory = Some(Size(total - reserve)),
            (None, Some(Size(memory))) => changes.total = Some(Size(memory + reserve)),
            _ => {}
        }
        if let Some(Size(memory)) = changes.memory.filter(|memory| memory.0 != base.memory) {
            let share = u128::from(base.largest_buffer.0) * u128::from(memory.0)
                / u128::from(base.memory.0);
            // Intel's 4 GiB is a fixed limit, not a share.
            let fixed = self.spec.vendor == Some(VendorName::Intel);
            let largest = if fixed { base.largest_buffer.min(memory) } else { Bytes(share as u64) };
            changes.largest_buffer.get_or_insert(Size(largest));
        }
        if let Some(Architecture(capability)) = changes.compute_capability {
            let (threads, shared) = geometry(capability);
            changes.threads_per_sm.get_or_insert(threads);
            changes.shared_memory.get_or_insert(Size(shared));
        }
        changes.switch_off();
        let changed = changes.figures();
        for mut source in self.spec.sources.clone() {
            source.of.retain(|figure| changed.iter().all(|(key, _)| key != figure));
            changes.sources.extend((!source.of.is_empty()).then_some(source));
        }
        changes.fill_from(&self.spec);
        changes.name = changes.name.or_else(|| self.spec.name.clone());
        changes.family = changes.family.or_else(|| self.spec.family.clone());
        let mut changed = Self::complete(changes)?;
        // A device from a trace keeps the constants that it was recorded with.
        let kind = |it: &Device| (it.vendor, it.compute_capability, it.api_name.clone());
        if kind(&changed.device) == kind(base) {
            changed.device.constants = base.constants;
        }
        Ok(changed)
    }

    /// Estimates what `spec` leaves out, and marks it so.
    pub(super) fn complete(mut spec: DeviceSpec) -> Result<Self> {
        spec.switch_off();
        let given = spec.figures();
        let vendor = *spec.vendor.get_or_insert(VendorName::Nvidia);
        let on_nvidia =
            |size: Bytes| Size(if vendor == VendorName::Nvidia { size } else { Bytes::ZERO });
        let memory = match (spec.memory, spec.total) {
            (Some(memory), _) => memory.0,
            (None, Some(total)) => spec.memory.insert(Size(total.0 - on_nvidia(USUAL_RESERVE).0)).0,
            (None, None) => bail!("a device needs `like`, `memory` or `total`"),
        };
        let nvidia = vendor == VendorName::Nvidia;
        let usual = if nvidia {
            ComputeCapability { major: 8, minor: 6 }
        } else {
            ComputeCapability::default()
        };
        let compute_capability = spec.compute_capability.get_or_insert(Architecture(usual)).0;
        let (threads, shared) = geometry(compute_capability);
        let name = spec.name.get_or_insert_with(|| "custom".into()).clone();
        let api_name = spec.api_name.get_or_insert_with(|| name.clone()).clone();
        let device = Device {
            constants: Constants::of(vendor.into(), compute_capability, &api_name),
            api_name,
            name,
            vendor: vendor.into(),
            partition: (*spec.partition.get_or_insert(PartitionName::Whole)).into(),
            total: spec.total.get_or_insert(Size(memory + on_nvidia(USUAL_RESERVE).0)).0,
            memory,
            driver_use: spec.driver_use.get_or_insert(on_nvidia(Bytes::kib(3328))).0,
            unreachable: spec.unreachable.get_or_insert(on_nvidia(Bytes::mib(3))).0,
            context: spec.context.get_or_insert(on_nvidia(Bytes::kib(112_192))).0,
            largest_buffer: spec.largest_buffer.get_or_insert(Size(Bytes(memory.0 / 4))).0,
            sm_count: *spec.sm_count.get_or_insert(68),
            threads_per_sm: *spec.threads_per_sm.get_or_insert(threads),
            compute_capability,
            shared_memory: spec.shared_memory.get_or_insert(Size(shared)).0,
            pools: *spec.pools.get_or_insert(nvidia),
            managed: *spec.managed.get_or_insert(nvidia),
            vmm: *spec.vmm.get_or_insert(nvidia),
            nvml_memory: (*spec.nvml_memory.get_or_insert(NvmlAnswerName::Works)).into(),
            nvml_processes: (*spec.nvml_processes.get_or_insert(NvmlAnswerName::Works)).into(),
            pinned_limit: spec.pinned_limit.map(|size| size.0),
            address_space: spec.address_space.map(|size| size.0),
        };
        ensure!(memory > Bytes::ZERO, "the device has no memory left after the driver's reserve");
        ensure!(
            memory <= device.total,
            "`memory` ({memory}) is larger than `total` ({})",
            device.total
        );
        ensure!((1..=4096).contains(&device.sm_count), "`sm_count` must be from 1 to 4096");
        ensure!(device.threads_per_sm <= 8192, "`threads_per_sm` must be at most 8192");
        let added = spec.figures().into_iter().filter(|figure| !given.contains(figure));
        let of: Vec<String> = added.map(|(key, _)| key.to_owned()).collect();
        if !of.is_empty() {
            spec.sources.push(Source {
                of,
                basis: Basis::Estimated,
                from: "tightfit's default".into(),
            });
        }
        Ok(Self { spec, device })
    }

    pub fn source(&self, figure: &str) -> (Basis, &str) {
        let source =
            self.spec.sources.iter().find(|source| source.of.iter().any(|key| key == figure));
        source.map_or((Basis::Stated, ""), |source| (source.basis, &source.from))
    }

    /// How far the real card may be from the model: the reserve moves with the driver, by up to
    /// about 200 MiB, and kernel code and contexts are estimates.
    pub fn uncertainty(&self) -> Bytes {
        Bytes::mib(if self.source("memory").0 == Basis::Estimated { 512 } else { 256 })
    }
}

impl DeviceSpec {
    fn switch_off(&mut self) {
        for switch in std::mem::take(&mut self.without) {
            match switch {
                Switch::Pools => self.pools = Some(false),
                Switch::Managed => self.managed = Some(false),
                Switch::Vmm => self.vmm = Some(false),
            }
        }
    }
}

/// Threads for each SM, and opt-in shared memory, which follow from the compute capability.
fn geometry(capability: ComputeCapability) -> (u32, Bytes) {
    let vendor = if capability.major == 0 { Vendor::Amd } else { Vendor::Nvidia };
    let constants = Constants::of(vendor, capability, "");
    (constants[Constant::ThreadsPerSm].0 as u32, constants[Constant::SharedMemory])
}
