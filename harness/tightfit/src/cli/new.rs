//! `tightfit new`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, print, say};
use crate::commands::new::{LARGEST_LISTING, Listing, Selector, Wishes, this_machine};
use crate::text::files;
use crate::text::size::Size;

#[derive(Args)]
pub struct New {
    /// What nvidia-smi, clinfo or deviceQuery printed, or a whole report [default: standard input,
    /// or this machine if there is none]
    #[arg(value_name = "FILE|-")]
    listing: Option<PathBuf>,
    /// Which GPU, like 1, or MIG slice, like 0:2, where there are different ones
    #[arg(long, value_name = "N")]
    gpu: Option<Selector>,
    /// The total that CUDA and OpenCL report, where the text does not give it
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// The program and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl New {
    pub fn execute(self) -> Result<Exit> {
        let listing = match &self.listing {
            Some(path) if path != Path::new("-") => {
                Listing::read(&files::read_text(path, LARGEST_LISTING)?)?
            }
            None if io::stdin().is_terminal() => this_machine::listing()?,
            _ => match files::read_text_from(
                io::stdin(),
                Path::new("standard input"),
                LARGEST_LISTING,
            )?
            .trim()
            {
                "" => this_machine::listing()?,
                text => Listing::read(text)?,
            },
        };
        let (memory, cwd) = (self.memory.map(|size| size.0), folder_for(&self.command));
        let wishes = Wishes { gpu: self.gpu, memory, command: self.command, cwd };
        let (scenario, question) = listing.scenario(&wishes)?;
        if let Some(question) = &question {
            say(format_args!("tightfit: {question}\n"));
        }
        print(&scenario)
    }
}

/// A scenario's command runs in the scenario's folder, and this one may name files of today's.
fn folder_for(command: &[String]) -> Option<String> {
    let is_local = |word: &String| {
        Path::new(word).is_relative() && (word.starts_with("./") || Path::new(word).exists())
    };
    let here = std::env::current_dir().ok().filter(|_| command.iter().any(is_local))?;
    let output = std::fs::read_link("/proc/self/fd/1").ok().filter(|path| path.is_file());
    match output.as_ref().and_then(|file| files::folder_of(file).strip_prefix(&here).ok()) {
        Some(below) => {
            Some(vec![".."; below.components().count()].join("/")).filter(|up| !up.is_empty())
        }
        None => Some(here.display().to_string()),
    }
}
