//! The supervisor's part in the guard: it enters the run's view, and monitors the system calls with
//! which the command writes files and reaches the network.

mod calls;
mod inputs;
mod mounts;
mod network;
mod seccomp;
mod writes;

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use calls::SyscallAction;
use inputs::InputMonitor;
pub use mounts::build_view;
use network::NetworkMonitor;
use seccomp::{Listener, SyscallReply};
use tightfit_protocol::guard::{self, Orders, Report, Writes};
use writes::WriteMonitor;

/// How often the ledger's flag is polled, which is how long a process waits for its first unknown
/// bytes.
const FLAG_INTERVAL: Duration = Duration::from_millis(4);

/// Puts this thread, and so the command, under the run's guard. No other thread may exist yet.
pub fn enter(folder: &Path, harness: u32) -> io::Result<()> {
    let explain = |error| io::Error::other(format!("its guard could not be set up: {error}"));
    let file = BufReader::new(File::open(folder.join(guard::ORDERS)).map_err(explain)?);
    let orders = Orders::read(file).ok_or_else(|| explain(ErrorKind::InvalidData.into()))?;
    if !orders.namespaces.is_empty() {
        let working_folder = env::current_dir()?;
        mounts::join(&orders.namespaces).map_err(explain)?;
        env::set_current_dir(working_folder)?;
    }
    monitor(folder, harness, &orders).map_err(explain)
}

struct Reports(File);

impl Reports {
    fn add(&self, report: Report) {
        let _ = (&self.0).write_all(&report.to_bytes());
    }
}

fn monitor(folder: &Path, harness: u32, orders: &Orders) -> io::Result<()> {
    if orders.writes == Writes::Real && !orders.guards_network && !orders.reports_inputs {
        return Ok(());
    }
    let open = || File::options().create(true).append(true).open(folder.join(guard::REPORTS));
    let mut files = WriteMonitor::new(folder, orders, Reports(open()?));
    let mut network = match orders.guards_network {
        true => Some(NetworkMonitor::new(folder, harness, Reports(open()?), orders.forbids_ports)?),
        false => None,
    };
    let mut inputs = orders.reports_inputs.then_some(InputMonitor::new(Reports(open()?)));
    // The monitor starts first, so that the filter does not apply to its own calls.
    let (sender, receiver) = mpsc::channel::<Option<Listener>>();
    thread::Builder::new().spawn(move || {
        let listener = receiver.recv().ok().flatten();
        loop {
            let is_open = network.as_mut().is_some_and(NetworkMonitor::is_open);
            match &listener {
                Some(listener) if listener.has_call(is_open.then_some(FLAG_INTERVAL)) => {
                    answer(listener, &mut files, network.as_mut(), inputs.as_mut());
                }
                Some(_) => {}
                None if is_open => thread::sleep(FLAG_INTERVAL),
                None => return,
            }
        }
    })?;
    let listener = match Listener::install(&calls::to_monitor(orders)) {
        Err(error) if orders.forbids_ports => return Err(error),
        listener => listener.ok(),
    };
    if listener.is_none() {
        Reports(open()?).add(Report::Unmonitored);
    }
    sender.send(listener).map_err(io::Error::other)
}

fn answer(
    listener: &Listener,
    files: &mut WriteMonitor,
    mut network: Option<&mut NetworkMonitor>,
    inputs: Option<&mut InputMonitor>,
) {
    let Some(call) = listener.receive() else { return };
    let action = calls::action_of(&call);
    if let (Some(inputs), Some(action)) = (inputs, action) {
        inputs.follow(&call, action);
    }
    if let (Some(network), Some(action)) = (&mut network, action)
        && network.refuses_port(&call, action)
    {
        return listener.reply(&call, SyscallReply::Fail(network::EACCES));
    }
    let reply = match (action, network) {
        (Some(SyscallAction::Write(write)), _) => files.answer(&call, write),
        (Some(SyscallAction::Send(destination)), Some(network)) => {
            network.answer(&call, destination)
        }
        _ => SyscallReply::Continue,
    };
    listener.reply(&call, reply);
}
