//! What the harness tells a supervisor, and the log that the supervisor writes.

use std::fmt;

/// A variable named with this prefix reaches the command without it. The prefix keeps the loader
/// from putting the shims into the supervisor itself.
pub const SET_PREFIX: &str = "TIGHTFIT_SET_";

/// One line of the log.
#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// The command could not be started, for this reason.
    Unstartable(String),
    /// The command's own process.
    Started(u32),
    /// A process ended by itself, with this wait status.
    Ended(u32, i32),
    /// The supervisor ended a process.
    Stopped(u32),
    /// This program has a GPU driver loaded, and no shim.
    Bypass(String),
}

impl Line {
    pub fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.split_once(' ')?;
        Some(match word {
            "unstartable" => Self::Unstartable(rest.into()),
            "started" => Self::Started(rest.parse().ok()?),
            "ended" => {
                let (pid, status) = rest.split_once(' ')?;
                Self::Ended(pid.parse().ok()?, status.parse().ok()?)
            }
            "stopped" => Self::Stopped(rest.parse().ok()?),
            "bypass" => Self::Bypass(rest.into()),
            _ => return None,
        })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unstartable(why) => write!(f, "unstartable {}", why.replace('\n', " ")),
            Self::Started(pid) => write!(f, "started {pid}"),
            Self::Ended(pid, status) => write!(f, "ended {pid} {status}"),
            Self::Stopped(pid) => write!(f, "stopped {pid}"),
            Self::Bypass(program) => write!(f, "bypass {}", program.replace('\n', " ")),
        }
    }
}
