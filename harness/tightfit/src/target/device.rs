//! From a device as it is written to the figures that the model needs.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tightfit_model::layout::DEFAULT_FRAME;
use tightfit_model::{
    Bytes, ComputeCapability, Constant, Constants, Device, Hardware, Partition, Vendor,
};

use super::catalogue::driver::{self, Firmware};
use super::spec::{Architecture, ComputeMode, NvmlAnswerName, PartitionName, System, VendorName};
use super::{Basis, DeviceName, DeviceSpec, Switch, catalogue};
use crate::text::size::Size;
use crate::text::yaml::{Either, OneOrMore};
use crate::text::{files, yaml};

/// Device files may build on one another this deep.
const LONGEST_CHAIN: usize = 8;

/// Under Windows, CUDA's total is this much less than the card's.
const WINDOWS_RESERVE: Bytes = Bytes::mib(1);
/// The memory in use on an idle card, from the recording of an H200.
const IDLE_USE: Bytes = Bytes::kib(3328);

/// The keys that matter when a scenario is given in place of a device file.
#[derive(Deserialize)]
struct ScenarioDevice {
    device: Option<OneOrMore<Either<DeviceName, DeviceSpec>>>,
    held: Option<Size>,
    #[serde(default)]
    neighbours: Vec<IgnoredAny>,
}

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
    /// The device that a flag names. A relative path starts from the working folder.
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
            Some(DeviceName::Catalogue(spec)) => Self::complete(*spec)?,
            Some(DeviceName::File(path)) => {
                let path = folder.join(path);
                ensure!(
                    links > 0,
                    "{}: device files are `like` each other in a circle",
                    path.display()
                );
                Self::read(&path, links - 1)?
            }
        };
        base.with(spec)
    }

    fn read(path: &Path, links: usize) -> Result<Self> {
        let text = files::read_text(path, yaml::LARGEST_FILE)?;
        let scenario: ScenarioDevice = yaml::parse(&text, path)?;
        let spec = |device| match device {
            Either::Short(name) => DeviceSpec::from(name),
            Either::Long(spec) => spec,
        };
        let mut devices = scenario.device.into_iter().flat_map(|several| several.0).map(spec);
        let written = match devices.next() {
            Some(first) => {
                ensure!(
                    devices.all(|other| (&other.like, &other.name) == (&first.like, &first.name)),
                    "{} has several different devices; run the scenario, or keep one of them",
                    path.display()
                );
                first
            }
            None => {
                let spec: DeviceSpec = yaml::parse(&text, path)?;
                let stem = || path.file_stem().unwrap_or_default().display().to_string();
                DeviceSpec { name: spec.name.clone().or_else(|| Some(stem())), ..spec }
            }
        };
        let settle = || {
            ensure!(
                scenario.neighbours.is_empty(),
                "a device has no `neighbours`; use `held`, or run the scenario"
            );
            let settled = Self::resolve_chain(written, files::folder_of(path), links)?;
            let Some(Size(held)) = scenario.held else { return Ok(settled) };
            let driver_use = Some(Size(settled.device.driver_use + held));
            settled.with(DeviceSpec { driver_use, ..DeviceSpec::default() })
        };
        settle().with_context(|| format!("in {}", path.display()))
    }

    /// This device with some figures changed. With a new size, the driver's reserve stays the same,
    /// and the largest buffer stays the same share of the memory.
    pub fn with(&self, mut changes: DeviceSpec) -> Result<Self> {
        let base = &self.device;
        let mut inherited = self.spec.clone();
        let mut reserve = base.total - base.memory;
        if changes.memory.is_some() {
            inherited.memory_margin = None;
        }
        if changes.os.is_some_and(|os| (os == System::Windows) != self.is_on_windows()) {
            ensure!(base.partition != Partition::Mig, "MIG works only on Linux");
            inherited.peer_access = None;
            // A vGPU's figures come from its profile, and other vendors have not been measured
            // under Windows.
            if base.partition == Partition::Whole && base.vendor == Vendor::Nvidia {
                (inherited.driver_use, inherited.memory_margin) = (None, None);
                reserve = usual_reserve(changes.os, base.compute_capability, base.total);
                if changes.memory.is_none() {
                    changes.total.get_or_insert(Size(base.total));
                    changes.cite(&["memory"], Basis::Estimated, driver::FIT);
                } else if changes.memory == Some(Size(base.total)) {
                    // A log that rounds CUDA's total does not make the card larger.
                    reserve = Bytes::ZERO;
                }
            }
        }
        let is_another_chip = changes.sm_count.is_some_and(|count| count != base.sm_count)
            || changes.compute_capability.is_some_and(|it| it.0 != base.compute_capability);
        if is_another_chip && self.source("context").0 == Basis::Estimated {
            inherited.context = None;
        }
        if is_another_chip && self.source("l2_cache").0 == Basis::Estimated {
            (inherited.l2_cache, inherited.clock_mhz) = (None, None);
            (inherited.memory_clock_mhz, inherited.memory_bus_bits) = (None, None);
        }
        if changes.partition.is_some_and(|it| Partition::from(it) != base.partition) {
            inherited.peer_access = None;
        }
        if changes.total.is_some() && changes.memory.is_none() {
            let (basis, from) = self.source("memory");
            changes.cite(&["memory"], basis.max(Basis::Estimated), from);
        }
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
        let (changed, kept) = (changes.figures(), inherited.figures());
        for mut source in self.spec.sources.clone() {
            source.of.retain(|figure| {
                let is_it = |(key, _): &(&str, _)| figure.split('=').next() == Some(key);
                !changed.iter().any(is_it) && kept.iter().any(is_it)
            });
            if !source.of.is_empty() {
                changes.sources.push(source);
            }
        }
        changes.fill_from(&inherited);
        changes.name = changes.name.or_else(|| self.spec.name.clone());
        changes.family = changes.family.or_else(|| self.spec.family.clone());
        changes.assumed.clone_from(&self.spec.assumed);
        let mut changed = Self::complete(changes)?;
        // A device from a trace keeps the constants that it was recorded with.
        let kind = |it: &Device| (it.vendor, it.compute_capability, it.api_name.clone());
        if kind(&changed.device) == kind(base) {
            changed.device.constants = base.constants;
        }
        Ok(changed)
    }

    /// Estimates the figures that `spec` leaves out, and marks them as estimates.
    pub(super) fn complete(mut spec: DeviceSpec) -> Result<Self> {
        spec.switch_off();
        let given = spec.figures();
        let vendor = *spec.vendor.get_or_insert(VendorName::Nvidia);
        let on_nvidia =
            |size: Bytes| Size(if vendor == VendorName::Nvidia { size } else { Bytes::ZERO });
        let nvidia = vendor == VendorName::Nvidia;
        let usual = if nvidia {
            ComputeCapability { major: 8, minor: 6 }
        } else {
            ComputeCapability::default()
        };
        let compute_capability = spec.compute_capability.get_or_insert(Architecture(usual)).0;
        let os = spec.os;
        let reserve = |total| on_nvidia(usual_reserve(os, compute_capability, total)).0;
        let memory = match (spec.memory, spec.total) {
            (Some(memory), _) => memory.0,
            (None, Some(Size(total))) => spec.memory.insert(Size(total - reserve(total))).0,
            (None, None) => bail!("a device needs `like`, `memory` or `total`"),
        };
        let (threads, shared) = geometry(compute_capability);
        let (sm_count, threads) =
            (*spec.sm_count.get_or_insert(68), *spec.threads_per_sm.get_or_insert(threads));
        let context = driver::used_by_a_context(compute_capability, sm_count, threads) - IDLE_USE;
        let name = spec.name.get_or_insert_with(|| "custom".into()).clone();
        let api_name = spec.api_name.get_or_insert_with(|| name.clone()).clone();
        let partition = (*spec.partition.get_or_insert(PartitionName::Whole)).into();
        let windows = os == Some(System::Windows);
        let usually_has_peers = partition == Partition::Whole
            && !windows
            && catalogue::has_peers(spec.family.as_deref(), compute_capability);
        let mut device = Device {
            constants: Constants::of(vendor.into(), compute_capability, &api_name),
            api_name,
            name,
            vendor: vendor.into(),
            partition,
            total: spec.total.get_or_insert(Size(memory + reserve(memory))).0,
            memory,
            driver_use: spec.driver_use.unwrap_or(on_nvidia(IDLE_USE)).0,
            unreachable: spec.unreachable.get_or_insert(on_nvidia(Bytes::mib(3))).0,
            context: spec.context.get_or_insert(on_nvidia(context)).0,
            largest_buffer: spec.largest_buffer.get_or_insert(Size(Bytes(memory.0 / 4))).0,
            sm_count,
            threads_per_sm: threads,
            compute_capability,
            shared_memory: spec.shared_memory.get_or_insert(Size(shared)).0,
            pools: *spec.pools.get_or_insert(nvidia),
            managed: *spec.managed.get_or_insert(nvidia),
            vmm: *spec.vmm.get_or_insert(nvidia),
            nvml_memory: (*spec.nvml_memory.get_or_insert(NvmlAnswerName::Works)).into(),
            nvml_processes: (*spec.nvml_processes.get_or_insert(NvmlAnswerName::Works)).into(),
            pinned_limit: spec.pinned_limit.map(|size| size.0),
            address_space: spec.address_space.map(|size| size.0),
            process_limit: spec.process_limit.map(|size| size.0),
            exclusive: spec.compute_mode == Some(ComputeMode::Exclusive),
            peer_access: spec.peer_access.unwrap_or(usually_has_peers),
            windows,
            cuda_version: spec.cuda_version.map(|release| release.0),
            hardware: if nvidia {
                spec.hardware(compute_capability, sm_count)
            } else {
                Hardware::default()
            },
        };
        ensure!(memory > Bytes::ZERO, "the device has no memory left after the driver's reserve");
        ensure!(
            memory <= device.total,
            "`memory` ({memory}) is larger than `total` ({})",
            device.total
        );
        ensure!((1..=4096).contains(&device.sm_count), "`sm_count` must be from 1 to 4096");
        ensure!(device.threads_per_sm <= 8192, "`threads_per_sm` must be at most 8192");
        if spec.driver_use.is_none() && nvidia && windows {
            device.driver_use = windows_use(&device);
        }
        spec.driver_use = Some(Size(device.driver_use));
        for (key, _) in spec.figures().into_iter().filter(|figure| !given.contains(figure)) {
            spec.cite(&[key], Basis::Estimated, how_it_is_estimated(key, &spec));
        }
        Ok(Self { spec, device })
    }

    pub fn source(&self, figure: &str) -> (Basis, &str) {
        let is_it =
            |written: &String| match written.split_once('=') {
                None => written == figure,
                Some((key, value)) => {
                    key == figure
                        && self.spec.figures().iter().any(|(own, has)| {
                            *own == key && has.to_string().trim_matches('"') == value
                        })
                }
            };
        let source = self.spec.sources.iter().find(|source| source.of.iter().any(is_it));
        source.map_or((Basis::Stated, ""), |source| (source.basis, &source.from))
    }

    pub fn is_on_windows(&self) -> bool {
        self.spec.os == Some(System::Windows)
    }
}

fn usual_reserve(os: Option<System>, capability: ComputeCapability, total: Bytes) -> Bytes {
    match os {
        Some(System::Windows) => WINDOWS_RESERVE,
        _ => driver::reserve(capability, total, Firmware::Recent),
    }
}

/// What Windows keeps out of a program's budget: as measured on this card, or else from the fit.
fn windows_use(device: &Device) -> Bytes {
    let same = |card: &&catalogue::Card| {
        card.api_name() == device.api_name && card.total() == device.total
    };
    match catalogue::cards().iter().find(same).and_then(catalogue::Card::windows_free) {
        Some(free) => {
            device.total - WINDOWS_RESERVE - free - device.context - device.stacks(DEFAULT_FRAME)
        }
        None => IDLE_USE + driver::windows_share(device.total),
    }
}

fn how_it_is_estimated(figure: &str, spec: &DeviceSpec) -> &'static str {
    match figure {
        "context" | "driver_use" | "unreachable" if spec.vendor != Some(VendorName::Nvidia) => {
            "not recorded on this vendor's driver, so nothing is charged"
        }
        "driver_use" if spec.os == Some(System::Windows) => driver::FIT,
        "context" | "total" | "memory" => driver::FIT,
        "driver_use" | "unreachable" => {
            "as on the project's recording of an H200, driver 580.178.04"
        }
        "largest_buffer" => "a quarter of memory, as in NVIDIA's recent listings",
        "threads_per_sm" | "shared_memory" => "follows from the compute capability",
        _ => "tightfit's default",
    }
}

impl DeviceSpec {
    fn hardware(&self, capability: ComputeCapability, sm_count: u32) -> Hardware {
        let usual = LazyCell::new(|| catalogue::usual_hardware(capability, sm_count));
        Hardware {
            l2_cache: self.l2_cache.map_or_else(|| usual.l2_cache, |size| size.0),
            clock_mhz: self.clock_mhz.unwrap_or_else(|| usual.clock_mhz),
            memory_clock_mhz: self.memory_clock_mhz.unwrap_or_else(|| usual.memory_clock_mhz),
            memory_bus_bits: self.memory_bus_bits.unwrap_or_else(|| usual.memory_bus_bits),
        }
    }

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
