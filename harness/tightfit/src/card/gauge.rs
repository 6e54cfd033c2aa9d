//! Running the small program that makes the driver's calls for us.

use std::collections::BTreeMap;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use tightfit_model::Bytes;

use crate::stage::{memory_file, path_of};

/// What the gauge printed, by name.
#[derive(Default)]
pub struct Figures(BTreeMap<String, String>);

pub struct Reading {
    pub figures: Figures,
    /// Why the gauge stopped short.
    pub failure: Option<String>,
}

impl Figures {
    pub fn parse(lines: &str) -> Self {
        let pairs = lines.lines().filter_map(|line| line.split_once(' '));
        Self(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    pub fn size(&self, name: &str) -> Option<Bytes> {
        self.text(name)?.parse().ok().map(Bytes)
    }

    pub fn is(&self, name: &str) -> bool {
        self.number(name) > Some(0)
    }
}

impl Reading {
    pub fn whole(self) -> Result<Figures> {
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
            figures: Figures::parse(&String::from_utf8_lossy(&stdout)),
            failure: (!status.success())
                .then(|| said.unwrap_or_else(|| format!("the driver ended with {status}"))),
        }
    }
}

pub fn start(arguments: &[&str]) -> Result<Child> {
    let program = memory_file("gauge", tightfit_shims::GAUGE)?;
    let mut command = Command::new(path_of(&program));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().context("cannot start the program that measures the card")
}

pub fn read(command: &str) -> Result<Reading> {
    Ok(start(&[command])?.wait_with_output()?.into())
}
