//! Exit codes. `git bisect run` reads the first three as good, bad and skip.

use std::process::ExitCode;

use crate::outcome::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Pass,
    Inconclusive,
    Fail,
    BadInput,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Inconclusive => Self::Inconclusive,
            _ if verdict.is_pass() => Self::Pass,
            _ => Self::Fail,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Pass => 0,
            Exit::Fail => 1,
            Exit::BadInput => crate::testing::trials::BAD_INPUT,
            Exit::Inconclusive => 125,
        })
    }
}
