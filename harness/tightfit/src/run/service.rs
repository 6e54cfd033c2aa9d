//! Programs that are started before the command, and stopped after it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::Result;
use tightfit_protocol::files;

use super::supervised::{Role, SupervisedCommand};
use crate::host::interrupt::{WaitResult, wait_until};
use crate::run::stage::Stage;
use crate::run::{Plan, Program, Ready, Streams};
use crate::trace::{Ending, ProcessStatus};

pub fn start(stage: &Stage, plan: &Plan, position: usize) -> Result<SupervisedCommand> {
    let service = &plan.services[position];
    let mut look_for = plan.look_for.clone();
    if let Ready::Output(text) = &service.ready {
        for texts in &mut look_for {
            texts.push(text.clone());
        }
    }
    let streams =
        if plan.streams == Streams::Captured { Streams::Captured } else { Streams::Echoed };
    SupervisedCommand::start(stage, &service.program, Role::Service(position), streams, look_for)
}

/// `None` when the service ended without becoming ready.
pub fn await_ready(
    stage: &Stage,
    plan: &Plan,
    position: usize,
    supervised: &mut SupervisedCommand,
    deadline: Option<Instant>,
) -> Result<Option<WaitResult>> {
    let mut ready = Ok(false);
    let waited = wait_until(deadline, || {
        let ended = supervised.has_ended() && supervised.has_been_read();
        ready = match &plan.services[position].ready {
            Ready::Output(text) => {
                Ok(supervised.output().iter().any(|stream| stream.line_with(text).is_some()))
            }
            Ready::File(path) => Ok(stage.shows(
                &path
                    .strip_prefix("$TMPDIR")
                    .map_or(path.clone(), |name| stage.path("tmp").join(name)),
            )),
            Ready::Port(port) => Ok(listens(*port)),
            Ready::Command(check) => succeeds(stage, check, deadline),
            Ready::PausedAt(_) => Ok(stage.path(&files::paused(position as u32)).exists()),
        };
        ended || !matches!(ready, Ok(false))
    });
    Ok((ready? || waited != WaitResult::Done).then_some(waited))
}

fn listens(port: u16) -> bool {
    let addresses = [
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
    ];
    addresses
        .iter()
        .any(|address| TcpStream::connect_timeout(address, Duration::from_secs(1)).is_ok())
}

fn succeeds(stage: &Stage, check: &Program, deadline: Option<Instant>) -> Result<bool> {
    let mut supervised = SupervisedCommand::start(
        stage,
        check,
        Role::ReadyCheck,
        Streams::Captured,
        Default::default(),
    )?;
    wait_until(deadline, || supervised.has_ended());
    Ok(supervised.finish(&mut Ending::default())? == ProcessStatus::Exited(0))
}
