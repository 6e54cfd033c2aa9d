//! Runs the gauge, which makes the driver's calls for us, and reads its output.

use std::ffi::OsString;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use tightfit_model::Bytes;
use tightfit_protocol::gauge::Figure;

use crate::host::memory_file::{memory_file, path_of};

/// What the gauge printed.
pub struct Readings(pub String);

pub struct Reading {
    pub figures: Readings,
    /// Why the gauge stopped short.
    pub failure: Option<String>,
}

impl Readings {
    pub fn text(&self, figure: Figure) -> Option<&str> {
        figure.find(&self.0)
    }

    pub fn number(&self, figure: Figure) -> Option<u32> {
        self.text(figure)?.parse().ok()
    }

    pub fn size(&self, figure: Figure) -> Option<Bytes> {
        self.text(figure)?.parse().ok().map(Bytes)
    }

    pub fn is(&self, figure: Figure) -> bool {
        self.number(figure) > Some(0)
    }
}

impl Reading {
    pub fn whole(self) -> Result<Readings> {
        match self.failure {
            Some(failure) => bail!("cannot use the card: {failure}"),
            None => Ok(self.figures),
        }
    }
}

impl From<Output> for Reading {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let said = String::from_utf8_lossy(&stderr).lines().last().map(str::to_owned);
        Self {
            figures: Readings(String::from_utf8_lossy(&stdout).into_owned()),
            failure: (!status.success())
                .then(|| said.unwrap_or_else(|| format!("the driver ended with {status}"))),
        }
    }
}

pub fn start(arguments: &[&str]) -> Result<Child> {
    start_with(arguments, &[])
}

pub fn start_with(arguments: &[&str], variables: &[(&str, OsString)]) -> Result<Child> {
    let program = memory_file("gauge", tightfit_shims::GAUGE)?;
    let mut command = Command::new(path_of(&program));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.envs(variables.iter().cloned());
    command.spawn().context("cannot start the program that measures the card")
}

pub fn read(command: &str) -> Result<Reading> {
    Ok(start(&[command])?.wait_with_output()?.into())
}
