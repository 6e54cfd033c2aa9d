//! From a scenario file to its cases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_saphyr::Location;
use tightfit_model::Bytes;
use tightfit_protocol::files::MAX_PARTIES;

use super::each::{self, Combination};
use super::file::{CommandLine, ReadyFile, ScenarioFile, ServiceFile};
use super::{Case, Choice};
use crate::run::origin::Disclosure;
use crate::run::output::TAIL;
use crate::run::{Plan, Program, Ready, Service, Streams};
use crate::target::{DeviceSpec, Neighbour, SettledDevice, Target};
use crate::text::size::Size;
use crate::text::yaml::{self, Either};
use crate::text::{files, quote};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

struct Loader<'a> {
    path: &'a Path,
    folder: PathBuf,
    file: &'a ScenarioFile,
    combination: &'a Combination,
}

/// `name` starts each case's name.
pub fn load(path: &Path, name: &str) -> Result<Vec<Case>> {
    load_with(path, name, None)
}

/// The same with one value for a name, in place of any that `each` lists.
pub fn load_with(path: &Path, name: &str, varied: Option<&(String, String)>) -> Result<Vec<Case>> {
    let mut file: ScenarioFile = yaml::read(path)?;
    if let Some((varied, _)) = varied {
        each::take_over(&mut file, varied, path)?;
    }
    let folder = std::path::absolute(files::folder_of(path))?;
    let case = |combination| {
        Loader { path, folder: folder.clone(), file: &file, combination }
            .case(name, varied.map(|(name, _)| name.as_str()))
    };
    let combinations = each::combinations(&file, path, varied)?;
    let mut cases: Vec<Case> = combinations.iter().map(case).collect::<Result<_>>()?;
    each::check_all_are_used(&file, path)?;
    if let Some(name) = each::missing_from_a_trace(&file) {
        let why = format!(
            "cases that differ in `{name}` cannot share a trace; write `{{{{{name}}}}}` in the trace's name"
        );
        for case in &mut cases {
            case.shared_trace = Some(why.clone());
        }
    }
    Ok(cases)
}

impl Loader<'_> {
    fn case(&self, name: &str, varied: Option<&str>) -> Result<Case> {
        let file = self.file;
        let at_run = |message| yaml::at(self.path, file.run.referenced, message);
        let expect = self.combination.expectation(file);
        if expect
            .texts()
            .iter()
            .flatten()
            .any(|text| text.trim().is_empty() || text.len() > TAIL / 2)
        {
            let location =
                file.expect.as_ref().map_or(Location::UNKNOWN, |expect| expect.referenced);
            return Err(yaml::at(
                self.path,
                location,
                format!("expected output must be from 1 to {} bytes long", TAIL / 2),
            ));
        }
        if let Some(extra) = file.services.get(MAX_PARTIES) {
            return Err(yaml::at(
                self.path,
                extra.referenced,
                format!("a scenario has at most {MAX_PARTIES} services"),
            ));
        }
        let services = file.services.iter().map(|service| {
            self.service(&service.value)
                .map_err(|message| yaml::at(self.path, service.referenced, message))
        });
        let exclusive = file
            .exclusive
            .iter()
            .filter(|name| !["false", "no"].contains(&name.0.to_lowercase().as_str()));
        let plan = Plan {
            target: self.target()?,
            program: self.program(&file.run.value, &BTreeMap::new(), None).map_err(at_run)?,
            services: services.collect::<Result<_>>()?,
            timeout: Some(file.timeout.map_or(USUAL_TIMEOUT, |timeout| timeout.0)),
            exclusive: exclusive.map(|name| name.0.clone()).collect(),
            fault: file.fault.clone(),
            strict_shared_memory: file.strict_shared_memory,
            keeps_home: file.keep_home,
            kept_writes: self.kept_writes()?,
            allows_network: file.allow_network,
            disclosure: Disclosure::Arguments,
            streams: Streams::Captured,
            look_for: expect.texts(),
            program_folders: super::own_folders(),
            ..Plan::default()
        };
        let choice = |written: &Either<_, super::file::Trace>| match written {
            Either::Short(on) => Ok(Choice::Live(*on)),
            Either::Long(named) => {
                let trace = self
                    .combination
                    .fill(&named.trace.to_string_lossy(), str::to_owned)
                    .map_err(at_run)?;
                Ok(Choice::Trace(files::folder_of(self.path).join(trace)))
            }
        };
        let (label, background) = (self.combination.label(varied), self.background(&plan.target));
        Ok(Case {
            allows_recovery: false,
            name: if label.is_empty() { name.to_owned() } else { format!("{name}@{label}") },
            file: Some(self.path.to_owned()),
            plan,
            shared_trace: None,
            choices: file.on.0.iter().map(choice).collect::<Result<_>>()?,
            built_by: file.built_by.clone(),
            expect,
            pin: file.pin,
            background,
        })
    }

    fn kept_writes(&self) -> Result<Vec<PathBuf>> {
        let Some(written) = &self.file.keep_writes else { return Ok(Vec::new()) };
        let at = |message| yaml::at(self.path, written.referenced, message);
        let place = |path: &PathBuf| match path.to_string_lossy().trim() {
            // It would stand for the scenario's whole folder.
            "" => Err(at("`keep_writes` has an empty path; write one like `cache`")),
            text if text.starts_with('$') => {
                Err(at("`keep_writes` takes no variable; write a path like `cache` or `~/.cache`"))
            }
            _ if path.starts_with("~") => Ok(path.clone()),
            _ => Ok(self.folder.join(path)),
        };
        written.value.0.iter().map(place).collect()
    }

    fn background(&self, target: &Target) -> Vec<String> {
        let file = self.file;
        let report = file.report.iter().map(|report| format!("report    {report}"));
        let names = target.devices.iter().filter_map(|it| it.spec.assumed.as_ref());
        let assumed =
            file.assumed.0.iter().chain(names).map(|assumed| format!("assumed   {assumed}"));
        let frames = file.frames.iter().map(|(kernel, frame)| {
            format!("stated    {kernel} has a frame of {} bytes: {}", frame.bytes, frame.source)
        });
        report.chain(assumed).chain(frames).map(|note| quote::one_line(note.trim_end())).collect()
    }

    fn target(&self) -> Result<Target> {
        let file = self.file;
        let location = file.device.as_ref().map_or(Location::UNKNOWN, |device| device.referenced);
        let written = file.device.iter().flat_map(|device| &device.value.0).map(|device| {
            match device.clone() {
                Either::Short(name) => name.into(),
                Either::Long(spec) => spec,
            }
        });
        let mut specs: Vec<DeviceSpec> = written.collect();
        if let Some(name) = self.combination.device() {
            // The written device's changes hold for each of those listed.
            specs.resize_with(specs.len().max(1), DeviceSpec::default);
            for spec in &mut specs {
                spec.like = Some(name.clone());
            }
        }
        if specs.is_empty() {
            return Err(yaml::at(
                self.path,
                location,
                "the key `device` is missing; `tightfit devices` lists the names",
            ));
        }
        let devices =
            specs.into_iter().map(|spec| SettledDevice::resolve(spec, files::folder_of(self.path)));
        let located = |location| move |error| yaml::at(self.path, location, format!("{error:#}"));
        let mut target = Target {
            devices: devices.collect::<Result<_>>().map_err(located(location))?,
            neighbours: Vec::new(),
            frames: file
                .frames
                .iter()
                .map(|(kernel, frame)| (kernel.clone(), Size(Bytes(frame.bytes.into()))))
                .collect(),
        };
        target.check().map_err(located(location))?;
        if let Some(held) = &file.held {
            target.hold(held.value);
            target.check_as_typed().map_err(located(held.referenced))?;
        }
        for neighbour in &file.neighbours {
            target.neighbours.push(Neighbour { is_listed: true, ..neighbour.value.clone() });
            target.check_as_typed().map_err(located(neighbour.referenced))?;
        }
        Ok(target)
    }

    fn program(
        &self,
        command: &CommandLine,
        env: &BTreeMap<String, String>,
        cwd: Option<&Path>,
    ) -> Result<Program, String> {
        let plain = |text: &String| self.combination.fill(text, str::to_owned);
        let words = match command {
            Either::Short(script) if script.trim().is_empty() => Vec::new(),
            Either::Short(script) => {
                vec![
                    "sh".into(),
                    "-c".into(),
                    self.combination
                        .fill(script, |value| shell_words::quote(value).into_owned())?,
                ]
            }
            Either::Long(words) => words.0.iter().map(plain).collect::<Result<_, _>>()?,
        };
        if words.is_empty() {
            return Err("the command is empty; write it like `[prover, --size, 20]`".into());
        }
        let variable =
            |(name, value): (&String, &String)| match name.is_empty() || name.contains('=') {
                true => Err(format!("`{name}` cannot be a variable's name; write `NAME: value`")),
                false => Ok((name.clone(), plain(value)?)),
            };
        Ok(Program {
            command: words.into_iter().map(Into::into).collect(),
            env: self.file.env.iter().chain(env).map(variable).collect::<Result<_, _>>()?,
            folder: Some(
                cwd.or(self.file.cwd.as_deref())
                    .map_or(self.folder.clone(), |cwd| self.folder.join(cwd)),
            ),
        })
    }

    fn service(&self, service: &ServiceFile) -> Result<Service, String> {
        let in_its_place = |command| self.program(command, &service.env, service.cwd.as_deref());
        let program = in_its_place(&service.run)?;
        let ready = match &service.ready {
            ReadyFile::Output(text) => Ready::Output(text.clone()),
            ReadyFile::File(path) if path.starts_with("$TMPDIR") => Ready::File(path.clone()),
            ReadyFile::File(path) => {
                Ready::File(program.folder.clone().unwrap_or_default().join(path))
            }
            ReadyFile::Port(port) => Ready::Port(*port),
            ReadyFile::Command(command) => Ready::Command(in_its_place(command)?),
            ReadyFile::PausedAt(trigger) => Ready::PausedAt(trigger.clone()),
        };
        Ok(Service { program, ready })
    }
}
