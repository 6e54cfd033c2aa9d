//! A scenario as it is written. The doc comments become the JSON schema's descriptions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::expect::ExpectOrVerdict;
use crate::render::Pin;
use crate::target::{DeviceName, DeviceSpec, Fault, Neighbour, Place, Trigger};
use crate::text::size::{Size, Timeout};
use crate::text::yaml::{Either, OneOrMore, Version};

/// A program, the device to run it as if on, and what must happen.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub struct ScenarioFile {
    #[expect(dead_code, reason = "it is checked as it is read")]
    pub version: Option<Version>,
    /// The address of the report that this reproduces.
    pub report: Option<String>,
    /// The inputs that the report does not give.
    #[serde(default)]
    pub assumed: OneOrMore<String>,
    /// The device; or a list of them, for a machine with several.
    #[schemars(with = "Option<OneOrMore<Either<DeviceName, DeviceSpec>>>")]
    pub device: Option<Spanned<OneOrMore<Either<DeviceName, DeviceSpec>>>>,
    /// What a neighbour holds on each device, throughout.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "crate::text::yaml::not_blank"
    )]
    #[schemars(with = "Option<Size>")]
    pub held: Option<Spanned<Size>>,
    /// Neighbours with names, or that come and go.
    #[serde(default)]
    #[schemars(with = "Vec<Neighbour>")]
    pub neighbours: Vec<Spanned<Neighbour>>,
    /// Stack frames by kernel name, for a program that carries no code for the target.
    #[serde(default)]
    pub frames: BTreeMap<String, StatedFrame>,
    /// The program and its arguments; or one string, for `sh -c`.
    #[schemars(with = "CommandLine")]
    pub run: Spanned<CommandLine>,
    /// How to get the program. With this, a program that is missing skips the scenario.
    pub built_by: Option<String>,
    /// Variables for the program and its services.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: BTreeMap<String, String>,
    /// The working folder. It is the scenario's own by default, and relative to that.
    pub cwd: Option<PathBuf>,
    /// 30 minutes by default.
    pub timeout: Option<Timeout>,
    /// Where to run: the first that this machine can do. By default on a GPU, or else dry for CUDA
    /// and on the CPU for OpenCL.
    #[serde(default)]
    pub on: OneOrMore<Either<Place, Trace>>,
    /// Programs to start first, in order, and to stop when `run` ends.
    #[serde(default)]
    #[schemars(with = "Vec<ServiceFile>")]
    pub services: Vec<Spanned<ServiceFile>>,
    /// A name, such as a socket's, that no two runs on a machine may hold at once.
    pub exclusive: Option<Exclusive>,
    /// On a GPU of another architecture, hold kernels to the device's shared memory all the same.
    #[serde(default)]
    pub strict_shared_memory: bool,
    /// Give the programs your own home folder, caches and all, even where no view protects it.
    #[serde(default)]
    pub keep_home: bool,
    /// Paths under which the writes of a dry run or a search are real. Each is relative to the
    /// scenario, or starts with `~/`.
    #[schemars(with = "Option<OneOrMore<PathBuf>>")]
    pub keep_writes: Option<Spanned<OneOrMore<PathBuf>>>,
    /// Let a dry run reach other machines after it has read made-up results.
    #[serde(default)]
    pub allow_network: bool,
    pub fault: Option<Fault>,
    /// Values to run with, in every combination. `device` names devices; `{{NAME}}` in a command
    /// or a variable stands for any other.
    #[schemars(with = "Option<BTreeMap<String, Vec<Scalar>>>")]
    pub each: Option<Spanned<BTreeMap<String, Vec<Spanned<String>>>>>,
    #[schemars(with = "Option<ExpectOrVerdict>")]
    pub expect: Option<Spanned<ExpectOrVerdict>>,
    /// Other expectations for some of the combinations. The first that matches holds.
    #[serde(default)]
    #[schemars(with = "Vec<Exception>")]
    pub except: Vec<Spanned<Exception>>,
    #[serde(default)]
    pub pin: Pin,
}

pub type CommandLine = Either<String, Words>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Words(#[schemars(with = "Vec<Scalar>")] pub Vec<String>);

/// What YAML lets one write for a piece of text.
#[derive(JsonSchema)]
#[schemars(inline, untagged)]
#[expect(dead_code, reason = "it only describes the schema")]
enum Scalar {
    Text(String),
    Number(f64),
    Switch(bool),
}

/// A name; or `true`, for a name that all such scenarios share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Exclusive(#[schemars(with = "Scalar")] pub String);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatedFrame {
    /// For each thread, over the kernel's whole call tree.
    pub bytes: u32,
    /// Where the figure comes from.
    pub source: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    /// A recorded trace to replay, relative to the scenario.
    pub trace: PathBuf,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Service")]
pub struct ServiceFile {
    pub run: CommandLine,
    /// Added to the scenario's.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub ready: ReadyFile,
}

/// When the next program may start.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Ready")]
pub enum ReadyFile {
    /// It has printed this, on either stream.
    #[serde(alias = "stdout", alias = "stderr")]
    Output(String),
    /// This file or socket exists. A path may start with `$TMPDIR/`.
    File(PathBuf),
    /// It listens on this port of this machine.
    Port(u16),
    /// This command succeeds.
    Command(CommandLine),
    /// It has made this call. It is then frozen, and keeps its memory.
    PausedAt(Trigger),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// Values from `each`.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub when: BTreeMap<String, String>,
    pub expect: ExpectOrVerdict,
}
