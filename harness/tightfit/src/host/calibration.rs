//! Measures the host's card, and writes a device file for it.

use anyhow::Result;
use tightfit_model::{Bytes, ComputeCapability, CudaVersion, Device};
use tightfit_protocol::gauge::Figure;

use super::HostCard;
use super::gauge::{self, Readings};
use crate::target::spec::{
    Architecture, ComputeMode, NvmlAnswerName, PartitionName, Release, VendorName,
};
use crate::target::{Basis, DeviceSpec, SettledDevice, Source};
use crate::text::size::Size;
use crate::text::yaml::Version;

pub struct Calibration {
    pub settled: SettledDevice,
    /// What could not be measured, and where the driver departs from the rules.
    pub remarks: Vec<String>,
}

impl SettledDevice {
    /// The device as a file that depends on no catalogue entry.
    pub fn file(&self) -> Result<String> {
        Ok(serde_saphyr::to_string(&DeviceSpec { version: Some(Version), ..self.spec.clone() })?)
    }
}

impl HostCard {
    /// Measures every figure. If the card is idle, this fills it for a moment.
    pub fn calibrate(&self) -> Result<Calibration> {
        let unfilled = self.why_not_to_fill();
        let mut calibration =
            self.measure(if unfilled.is_some() { "measure" } else { "measure-full" })?;
        if let Some(why) = unfilled {
            let remark =
                format!("`unreachable` is an estimate: the card was not filled, since {why}");
            calibration.remarks.push(remark);
        }
        Ok(calibration)
    }

    /// Measures only what is safe while other programs use the card. It never fills the card.
    pub fn calibrate_gently(&self) -> Result<Calibration> {
        self.measure("measure")
    }

    fn measure(&self, command: &str) -> Result<Calibration> {
        let mut spec = self.described();
        let reading = gauge::read(command)?;
        let mut remarks = Vec::new();
        if let Some(failure) = reading.failure {
            remarks.push(format!("some figures are estimates, since {failure}"));
        }
        if spec.total.is_none() {
            remarks.push(
                "`total` and `driver_use` are estimates, since NVML gives no memory figures".into(),
            );
        }
        let described = SettledDevice::try_from(spec.clone())?.device;
        self.add_measured(&mut spec, &described, &reading.figures);
        let driver = self.0.text(Figure::Driver).map(|version| format!(", driver {version}"));
        let mut from = format!("tightfit calibrate{}", driver.unwrap_or_default());
        if let Some(departure) = stack_departure(&described, &reading.figures) {
            from += &format!("; {departure}");
            remarks.push(departure);
        }
        let of = spec.figures().into_iter().map(|(key, _)| key.to_owned()).collect();
        spec.sources.push(Source { of, basis: Basis::Measured, from });
        Ok(Calibration { settled: SettledDevice::try_from(spec)?, remarks })
    }

    /// The figures that the driver gives when asked.
    fn described(&self) -> DeviceSpec {
        let figures = &self.0;
        let name = figures.text(Figure::Name).unwrap_or_default();
        let (major, minor) = (
            figures.number(Figure::Major).unwrap_or(0),
            figures.number(Figure::Minor).unwrap_or(0),
        );
        let answer = |name| {
            Some(match figures.number(name)? {
                0 => NvmlAnswerName::Works,
                4 => NvmlAnswerName::NoPermission,
                _ => NvmlAnswerName::NotSupported,
            })
        };
        let partition = if figures.is(Figure::Vgpu) {
            PartitionName::Vgpu
        } else if figures.is(Figure::Mig) || name.contains(" MIG ") {
            PartitionName::Mig
        } else {
            PartitionName::Whole
        };
        let memory = figures.size(Figure::Memory);
        let given = |figure| figures.number(figure).filter(|&number| number > 0);
        DeviceSpec {
            name: Some(short_name(name)),
            api_name: Some(name.to_owned()),
            vendor: Some(VendorName::Nvidia),
            partition: Some(partition),
            total: figures.size(Figure::Total).filter(|&total| Some(total) >= memory).map(Size),
            memory: memory.map(Size),
            sm_count: figures.number(Figure::SmCount),
            threads_per_sm: figures.number(Figure::ThreadsPerSm),
            compute_capability: Some(Architecture(ComputeCapability { major, minor })),
            shared_memory: figures
                .size(Figure::SharedMemory)
                .filter(|&size| size > Bytes::ZERO)
                .map(Size),
            pools: Some(figures.is(Figure::Pools)),
            managed: Some(figures.is(Figure::Managed)),
            vmm: Some(figures.is(Figure::Vmm)),
            nvml_memory: answer(Figure::MemoryAnswer),
            nvml_processes: answer(Figure::ProcessesAnswer),
            cuda_version: given(Figure::CudaVersion).map(|it| Release(CudaVersion::of_number(it))),
            compute_mode: figures.is(Figure::ComputeMode).then_some(ComputeMode::Exclusive),
            l2_cache: given(Figure::L2Cache).map(|bytes| Size(Bytes(bytes.into()))),
            clock_mhz: given(Figure::ClockKhz).map(|khz| khz / 1000),
            memory_clock_mhz: given(Figure::MemoryClockKhz).map(|khz| khz / 1000),
            memory_bus_bits: given(Figure::MemoryBusBits),
            ..DeviceSpec::default()
        }
    }

    /// The figures that follow from the fall in free memory.
    fn add_measured(
        &self,
        spec: &mut DeviceSpec,
        device: &Device,
        measured: &Readings,
    ) -> Option<()> {
        let one = measured.size(Figure::FreeWithOneContext)?;
        let context = one - measured.size(Figure::FreeWithTwoContexts)?;
        spec.context = Some(Size(context - device.stacks(measured.size(Figure::Frame)?)));
        spec.driver_use = self.held().map(|held| Size(device.memory - held - context - one));
        spec.unreachable =
            Some(Size(measured.size(Figure::FreeWhenFull)?.round_down(Bytes::mib(1))));
        Some(())
    }
}

/// Says if the driver's stacks differ from the rules, which no figure in a device file could
/// correct.
fn stack_departure(device: &Device, measured: &Readings) -> Option<String> {
    let frame = measured.size(Figure::Frame)?;
    let real =
        measured.size(Figure::FreeWithTwoContexts)? - measured.size(Figure::FreeWithDoubleFrame)?;
    let modelled = device.stacks(frame * 2) - device.stacks(frame);
    (real != modelled)
        .then(|| format!("doubling the stack limit took {real}, where the rules say {modelled}"))
}

/// In the catalogue's style: `NVIDIA GeForce RTX 5080` gives `rtx-5080`.
fn short_name(api_name: &str) -> String {
    let lower = api_name.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    words
        .filter(|word| !["", "nvidia", "geforce", "tesla"].contains(word))
        .collect::<Vec<_>>()
        .join("-")
}
