//! The flags that say what to run and as if on what. Several commands share them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::run::origin::Disclosure;
use crate::run::{Plan, Program};
use crate::scenario::{self, Case, Choice};
use crate::target::{DeviceName, DeviceSpec, Place, SettledDevice, Switch, Target};
use crate::text::files;
use crate::text::size::{Size, Timeout};

#[derive(Args, Clone, Debug)]
pub struct MachineFlags {
    /// A name from `tightfit devices`, or a device file; repeat it for a machine with several
    #[arg(long, value_name = "NAME|FILE")]
    pub device: Vec<DeviceName>,
    /// The total that CUDA and OpenCL report, in place of the device's own
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// What a neighbour holds on each device
    #[arg(long, value_name = "SIZE")]
    pub held: Option<Size>,
    /// Capabilities to take away
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "LIST")]
    pub without: Vec<Switch>,
}

impl MachineFlags {
    /// What the flags lay over each device.
    pub fn changes(&self) -> DeviceSpec {
        DeviceSpec { memory: self.memory, without: self.without.clone(), ..DeviceSpec::default() }
    }

    pub fn apply(&self, target: &mut Target) -> Result<()> {
        let changes = self.changes();
        if !self.device.is_empty() {
            target.devices = self.device.iter().map(SettledDevice::named).collect::<Result<_>>()?;
        } else if target.devices.is_empty() {
            ensure!(
                self.memory.is_some(),
                "name a device with --device; `tightfit devices` lists them"
            );
            target.devices.push(SettledDevice::resolve(changes.clone(), Path::new(""))?);
        }
        target.change_devices(&changes)?;
        if let Some(held) = self.held {
            target.hold(held);
            target.check_as_typed()?;
        }
        target.check()
    }

    /// For each device, the machine `own` with that device in every slot.
    pub fn one_for_each(&self, own: &Target, devices: &[SettledDevice]) -> Result<Vec<Target>> {
        let machine = |settled: &SettledDevice| {
            let mut machine =
                Target { devices: vec![settled.clone(); own.devices.len()], ..own.clone() };
            if let Some(held) = self.held {
                machine.hold(held);
            }
            machine
        };
        let machines: Vec<Target> = devices.iter().map(machine).collect();
        // A neighbour may fill a small device. If even the largest cannot hold it, the unit was
        // probably mistyped.
        let largest = machines.iter().max_by_key(|machine| machine.devices[0].device.total);
        if let Some(largest) = largest
            && self.held.is_some()
        {
            largest.check_as_typed()?;
        }
        Ok(machines)
    }
}

#[derive(Args, Clone, Debug)]
pub struct GuardFlags {
    /// Let a dry run or a search really write under this path; repeat it for more
    #[arg(long, value_name = "PATH")]
    keep_writes: Vec<PathBuf>,
    /// Give the program your own home folder, caches and all, even where no view protects it
    #[arg(long)]
    keep_home: bool,
    /// Let a dry run reach other machines after it has read made-up results
    #[arg(long)]
    allow_network: bool,
}

impl GuardFlags {
    pub fn apply(&self, plan: &mut Plan) {
        plan.kept_writes.extend_from_slice(&self.keep_writes);
        plan.keeps_home |= self.keep_home;
        plan.allows_network |= self.allow_network;
    }
}

#[derive(Args, Clone, Debug)]
pub struct Subject {
    /// A scenario file, which the flags override
    pub scenario: Option<PathBuf>,
    #[command(flatten)]
    pub machine: MachineFlags,
    /// Where the kernels run [default: gpu, else dry for CUDA and cpu for OpenCL]
    #[arg(long, ignore_case = true)]
    pub on: Option<Place>,
    /// Stop the program after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Timeout>,
    #[command(flatten)]
    pub guard: GuardFlags,
    /// Pass a program that succeeds without what it was refused, as by a fall back to the CPU
    #[arg(long)]
    pub allow_recovered: bool,
    /// The program and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    /// A name, and the value that `largest` gives it.
    #[arg(skip)]
    pub varied: Option<(String, String)>,
}

impl Subject {
    /// The scenario's cases, or the one that the command makes, with the flags laid over them.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = match &self.scenario {
            Some(path)
                if self.command.is_empty() && !path.exists() && path.extension().is_none() =>
            {
                bail!(
                    "there is no scenario {0}; to run a program, put `--` before it: `-- {0}`",
                    path.display()
                )
            }
            Some(path) => {
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                scenario::load_with(
                    path,
                    &name,
                    self.varied.as_ref().filter(|_| self.command.is_empty()),
                )?
            }
            None if self.command.is_empty() => bail!("give a scenario, or a command after `--`"),
            None => vec![Case { name: self.command[0].display().to_string(), ..Case::default() }],
        };
        for case in &mut cases {
            self.machine.apply(&mut case.plan.target)?;
            if !self.machine.device.is_empty() {
                let names =
                    case.plan.target.devices.iter().filter_map(|it| it.spec.assumed.as_ref());
                case.background.extend(names.map(|assumed| format!("assumed   {assumed}")));
            }
            case.plan.timeout = self.timeout.map(|timeout| timeout.0).or(case.plan.timeout);
            self.guard.apply(&mut case.plan);
            case.allows_recovery |= self.allow_recovered;
            if let Some(on) = self.on {
                case.choices = vec![Choice::Live(on)];
            }
            if !self.command.is_empty() {
                let had_choices = !case.choices.is_empty();
                case.choices.retain(|choice| matches!(choice, Choice::Live(_)));
                ensure!(
                    !had_choices || !case.choices.is_empty(),
                    "the scenario only replays a trace, which cannot run another command; add --on"
                );
                case.plan.disclosure = Disclosure::Digest;
                let env = std::mem::take(&mut case.plan.program.env);
                case.plan.program = Program {
                    command: scenario::fill(&self.command, self.varied.as_ref())?,
                    env,
                    folder: None,
                };
            }
        }
        for case in &cases {
            case.mark_inputs();
        }
        files::mark_input(Path::new("/dev/stdin"));
        Ok(cases)
    }
}
