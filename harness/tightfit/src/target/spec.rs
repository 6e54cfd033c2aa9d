//! A device as it is written: in the catalogue, a device file, a scenario or a trace.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tightfit_model::{ComputeCapability, CudaVersion, Hardware, NvmlAnswer, Partition, Vendor};

use super::catalogue;
use crate::text::size::Size;
use crate::text::yaml::{Version, text_value};

/// Generates [`DeviceSpec`] and the methods that visit all its figures, from one list.
macro_rules! figures {
    ($($(#[$meta:meta])* $name:ident: $type:ty,)*) => {
        /// A device. What it leaves out comes from `like`, or is estimated.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(rename = "Device")]
        pub struct DeviceSpec {
            #[serde(skip_serializing_if = "Option::is_none")]
            pub version: Option<Version>,
            /// The name in reports and snapshots.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub name: Option<String>,
            /// The catalogue device or device file to start from.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub like: Option<DeviceName>,
            /// The group that it is listed under.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub family: Option<String>,
            $($(#[$meta])* #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "crate::text::yaml::not_blank")] pub $name: Option<$type>,)*
            /// Capabilities to take away.
            #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::text::yaml::several")]
            #[schemars(with = "crate::text::yaml::OneOrMore<Switch>")]
            pub without: Vec<Switch>,
            /// Where the figures come from.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub sources: Vec<Source>,
            /// The `assumed` line to report, if a stored file used a name that several cards share.
            #[serde(skip)]
            pub assumed: Option<String>,
            /// Unused. It is accepted so that traces of version 2 still open.
            #[serde(default, skip_serializing)]
            #[schemars(skip)]
            pub namesake_memory: Option<Size>,
        }

        impl DeviceSpec {
            /// The figures that are given, by key.
            pub fn figures(&self) -> Vec<(&'static str, serde_json::Value)> {
                let all = [$((stringify!($name), serde_json::json!(self.$name)),)*];
                all.into_iter().filter(|(_, value)| !value.is_null()).collect()
            }

            pub(super) fn fill_from(&mut self, other: &Self) {
                $(if self.$name.is_none() { self.$name.clone_from(&other.$name); })*
            }
        }
    };
}

figures! {
    /// The name that the driver reports.
    api_name: String,
    vendor: VendorName,
    partition: PartitionName,
    /// `linux`, or `windows`, which covers WSL2.
    os: System,
    /// The total that `nvidia-smi` shows.
    total: Size,
    /// The total that CUDA and OpenCL report.
    memory: Size,
    /// How much less, and how much more, `memory` may be on another driver.
    memory_margin: [Size; 2],
    /// The part of `memory` that counts as used before any context exists.
    driver_use: Size,
    /// Memory that is reported as free but cannot be allocated.
    unreachable: Size,
    /// What a context takes beside its thread stacks.
    context: Size,
    /// OpenCL's `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
    largest_buffer: Size,
    /// Streaming multiprocessors, or OpenCL compute units.
    sm_count: u32,
    threads_per_sm: u32,
    compute_capability: Architecture,
    /// The most shared memory that a block can opt in to.
    shared_memory: Size,
    pools: bool,
    managed: bool,
    vmm: bool,
    /// What NVML's memory queries answer.
    nvml_memory: NvmlAnswerName,
    /// What NVML's process lists answer.
    nvml_processes: NvmlAnswerName,
    /// The most host memory that a process can pin.
    pinned_limit: Size,
    /// The most address space that a process can reserve.
    address_space: Size,
    /// The most that one process may take, with its context, as under MPS.
    process_limit: Size,
    /// The newest CUDA that the driver serves, as `nvidia-smi` shows it.
    cuda_version: Release,
    /// In `exclusive` mode the device has one context at a time.
    compute_mode: ComputeMode,
    /// Whether it can use the memory of another card of its architecture.
    peer_access: bool,
    l2_cache: Size,
    clock_mhz: u32,
    memory_clock_mhz: u32,
    memory_bus_bits: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The keys of the figures. With `key=value`, the source applies only while the figure has that value.
    pub of: Vec<String>,
    pub basis: Basis,
    /// An address, or how the figures were worked out.
    pub from: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// Seen on this very model.
    Measured,
    Estimated,
    /// Given by the user, with no source.
    Stated,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    Pools,
    Managed,
    Vmm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum System {
    Linux,
    #[serde(alias = "wsl", alias = "wsl2")]
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ComputeMode {
    Default,
    #[serde(alias = "exclusive-process", alias = "exclusive_process")]
    Exclusive,
}

impl DeviceSpec {
    pub(super) fn set_hardware(&mut self, hardware: Hardware, from: &str) {
        self.l2_cache = Some(Size(hardware.l2_cache));
        self.clock_mhz = Some(hardware.clock_mhz);
        self.memory_clock_mhz = Some(hardware.memory_clock_mhz);
        self.memory_bus_bits = Some(hardware.memory_bus_bits);
        let keys = ["l2_cache", "clock_mhz", "memory_clock_mhz", "memory_bus_bits"];
        self.cite(&keys, Basis::Estimated, from);
    }

    /// Records a source for each of these figures that has none yet.
    pub fn cite(&mut self, figures: &[&str], basis: Basis, from: &str) {
        let is_new =
            |figure: &&&str| self.sources.iter().all(|it| !it.of.iter().any(|key| key == **figure));
        let of: Vec<String> = figures.iter().filter(is_new).map(|&figure| figure.into()).collect();
        if !of.is_empty() {
            self.sources.push(Source { of, basis, from: from.into() });
        }
    }

    pub(super) fn cite_the_rest(&mut self, basis: Basis, from: &str) {
        let given: Vec<_> = self.figures().into_iter().map(|(key, _)| key).collect();
        self.cite(&given, basis, from);
    }
}

/// Declares the written form of one of the model's enums.
macro_rules! written {
    ($name:ident for $model:ident: $($variant:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variant,)* }

        impl From<$name> for $model {
            fn from(name: $name) -> Self {
                match name { $($name::$variant => Self::$variant,)* }
            }
        }
    };
}
written!(VendorName for Vendor: Nvidia Amd Intel);
written!(PartitionName for Partition: Whole Mig Vgpu);
written!(NvmlAnswerName for NvmlAnswer: Works NotSupported NoPermission);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture(pub ComputeCapability);

impl FromStr for Architecture {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (major, minor) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
        match (major.parse(), minor.parse()) {
            (Ok(major @ 0..30), Ok(minor @ 0..10)) => Ok(Self(ComputeCapability { major, minor })),
            _ => Err(format!("`{text}` is not a compute capability; write it like `8.6`")),
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

text_value!(Architecture, "a compute capability, like `8.6`");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release(pub CudaVersion);

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let branch =
            text.split('.').next().and_then(|first| first.parse().ok()).filter(|&it| it < 1000);
        match (text.parse(), branch.and_then(CudaVersion::of_driver)) {
            (Ok(version @ CudaVersion { major: 7..30, minor: 0..10 }), _) => Ok(Self(version)),
            (_, Some(version)) => Err(format!(
                "`{text}` is a driver's version; write the CUDA that it serves, `{version}`"
            )),
            _ => Err(format!("`{text}` is not a version of CUDA; write it like `12.2`")),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

text_value!(Release, "a version of CUDA, like `12.2`");

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceName {
    Catalogue(Box<DeviceSpec>),
    File(PathBuf),
}

impl DeviceName {
    /// Parses a name from the command line, where a name that several cards share is an error.
    pub fn typed(text: &str) -> Result<Self, String> {
        Self::found_by(catalogue::find, text)
    }

    fn found_by(find: fn(&str) -> Result<DeviceSpec, String>, text: &str) -> Result<Self, String> {
        let text = text.trim();
        let lower = text.to_lowercase();
        if text.contains('/')
            || [".yaml", ".yml", ".json"].iter().any(|ending| lower.ends_with(ending))
        {
            return Ok(Self::File(text.into()));
        }
        find(text).map(|spec| Self::Catalogue(spec.into()))
    }
}

/// Parses a name from a file, where a few shared names have a default meaning.
impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::found_by(catalogue::find_stored, text)
    }
}

impl clap::builder::ValueParserFactory for DeviceName {
    type Parser = fn(&str) -> Result<Self, String>;

    fn value_parser() -> Self::Parser {
        Self::typed
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Catalogue(spec) => f.write_str(spec.name.as_deref().unwrap_or_default()),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

text_value!(DeviceName, "a name from `tightfit devices`, or the path of a device file");

impl From<DeviceName> for DeviceSpec {
    fn from(name: DeviceName) -> Self {
        Self { like: Some(name), ..Self::default() }
    }
}
