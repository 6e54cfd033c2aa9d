//! `tightfit record`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use tightfit_model::Bytes;

use super::{Exit, say};
use crate::commands::record::{self, PublicCommand};
use crate::host::{HostCard, lock};
use crate::judge;
use crate::outcome::Outcome;
use crate::run::{self, Plan, Program};
use crate::target::{DeviceName, Place, SettledDevice};
use crate::text::size::{Size, Timeout};

#[derive(Args)]
pub struct Record {
    /// The folder for the device file, the trace and the scenario
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What the card is, in place of measuring it; AMD's and Intel's cannot be measured
    #[arg(long, value_name = "NAME|FILE")]
    device: Option<DeviceName>,
    /// Put the command's arguments in the scenario
    #[arg(long)]
    with_arguments: bool,
    /// Put this variable and its value in the scenario; repeat it for more
    #[arg(long, value_name = "NAME")]
    with_env: Vec<String>,
    /// Stop the program after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Record {
    pub fn execute(self) -> Result<Exit> {
        let (shown, plan) = (self.shown()?, self.plan()?);
        record::prepare(&self.out)?;
        let finished = run::run(&plan, Place::Gpu)?;
        say(&finished.outcome);
        record::write(&self.out, &plan, &shown, &finished)?;
        let modelled = judge::replay(&finished.trace, None)?;
        if refused_call(&modelled) != refused_call(&finished.outcome) {
            let [real, modelled] = [&finished.outcome, &modelled]
                .map(|outcome| refused_call(outcome).unwrap_or("nothing"));
            say(format_args!(
                "tightfit: the driver refused {real} and the model refuses {modelled}, so a replay will not show the same\n"
            ));
        }
        say(format_args!(
            "tightfit: recorded in {}; attach that folder to the report\n",
            self.out.display()
        ));
        Ok(Exit::from(&finished.outcome))
    }

    fn plan(&self) -> Result<Plan> {
        let program = Program { command: self.command.clone(), ..Program::default() };
        let mut plan = Plan {
            program,
            timeout: self.timeout.map(|timeout| timeout.0),
            uncapped: true,
            symbols: true,
            ..Plan::default()
        };
        if let Some(name) = &self.device {
            plan.target.devices.push(SettledDevice::named(name)?);
            return Ok(plan);
        }
        let _lock = lock::first_card()?;
        let card = HostCard::find()
            .context("cannot measure the card (name one of another vendor with --device)")?;
        let calibration = card.calibrate_gently()?;
        for remark in &calibration.remarks {
            say(format_args!("tightfit: {remark}\n"));
        }
        plan.target.devices.push(calibration.settled);
        if let Some(held) = card.held().filter(|&held| held > Bytes::ZERO) {
            plan.target.hold(Size(held));
        }
        plan.confine_to(&card);
        Ok(plan)
    }

    fn shown(&self) -> Result<PublicCommand> {
        let text = |word: &OsStr| {
            word.to_str()
                .map(str::to_owned)
                .with_context(|| format!("a scenario cannot hold {word:?}, which is not UTF-8"))
        };
        let (program, arguments) =
            self.command.split_first().context("give a command after `--`")?;
        // The program's folder means nothing on another machine, and may name its user.
        let name = Path::new(program).file_name().unwrap_or(program);
        let mut command = vec![name.display().to_string()];
        for argument in arguments.iter().filter(|_| self.with_arguments) {
            command.push(text(argument)?);
        }
        let variable = |name: &String| {
            let value = env::var_os(name).with_context(|| {
                format!("--with-env takes the name of a variable that is set, and `{name}` is not")
            })?;
            Ok((name.clone(), text(&value)?))
        };
        let env = self.with_env.iter().map(variable).collect::<Result<_>>()?;
        Ok(PublicCommand { whole: command.len() == self.command.len(), command, env })
    }
}

fn refused_call(outcome: &Outcome) -> Option<&str> {
    outcome.refusal.as_ref().map(|refusal| refusal.call.as_str())
}
