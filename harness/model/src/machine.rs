//! The replay of a whole run: every process and neighbour on the target's devices.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::event::{Answer, Event, Record};
use crate::ledger::Ledger;
use crate::process::Process;
use crate::refusal::Refusal;
use crate::setup::Target;
use crate::units::{Bytes, DeviceIndex, MAX_DEVICES, ProcessId};
use crate::usage::Usage;

type PerDevice = [Bytes; MAX_DEVICES];

/// Applies recorded events to a target, in the order in which the shared ledger saw them.
#[derive(Debug)]
pub struct Machine {
    target: Arc<Target>,
    processes: BTreeMap<ProcessId, (Process, PerDevice)>,
    neighbours: Vec<Bytes>,
    /// What processes and neighbours hold together.
    used: PerDevice,
}

struct MachineLedger<'a> {
    used: &'a mut PerDevice,
    own: &'a mut PerDevice,
}

impl Ledger for MachineLedger<'_> {
    fn held_by_others(&mut self, device: DeviceIndex) -> Bytes {
        self.used[device.position()] - self.own[device.position()]
    }

    fn publish(&mut self, device: DeviceIndex, total: Bytes) {
        self.used[device.position()] = self.held_by_others(device) + total;
        self.own[device.position()] = total;
    }
}

impl Machine {
    /// Devices past [`MAX_DEVICES`], and their neighbours, are left out.
    pub fn new(mut target: Target) -> Self {
        target.devices.truncate(MAX_DEVICES);
        let neighbours = target.neighbours_at_start();
        let mut used = PerDevice::default();
        for (neighbour, &share) in target.neighbours.iter().zip(&neighbours) {
            if let Some(used) = used.get_mut(neighbour.device.position()) {
                *used += share;
            }
        }
        Self { target: Arc::new(target), processes: BTreeMap::new(), neighbours, used }
    }

    pub fn apply(&mut self, record: &Record) -> Result<(), Box<Refusal>> {
        match &record.event {
            Event::Start { .. } => {
                let fresh = || (Process::new(self.target.clone()), PerDevice::default());
                self.processes.entry(record.process).or_insert_with(fresh);
            }
            Event::Request { request, answer, .. } => {
                if let Some((process, own)) = self.processes.get_mut(&record.process) {
                    let mut view = MachineLedger { used: &mut self.used, own };
                    return match answer {
                        Answer::Injected => process.inject(request, &mut view).map_or(Ok(()), Err),
                        _ => process.apply(request, &mut view),
                    };
                }
            }
            Event::Gone { process } => {
                if let Some((_, own)) = self.processes.remove(process) {
                    for (used, own) in self.used.iter_mut().zip(own) {
                        *used -= own;
                    }
                }
            }
            &Event::Neighbour { position, present } => {
                self.move_neighbour(position as usize, present)
            }
            Event::Site { .. } | Event::Note { .. } | Event::Exit { .. } | Event::Thread { .. } => {
            }
        }
        Ok(())
    }

    fn move_neighbour(&mut self, position: usize, present: bool) {
        let Some(neighbour) = self.target.neighbours.get(position) else {
            return;
        };
        let Some(device) = self.target.devices.get(neighbour.device.position()) else {
            return;
        };
        let used = &mut self.used[neighbour.device.position()];
        *used -= self.neighbours[position];
        self.neighbours[position] =
            if present { neighbour.share(device, *used) } else { Bytes::ZERO };
        *used += self.neighbours[position];
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn process(&self, id: ProcessId) -> Option<&Process> {
        self.processes.get(&id).map(|(process, _)| process)
    }

    pub fn processes(&self) -> impl Iterator<Item = (ProcessId, &Process)> {
        self.processes.iter().map(|(&id, (process, _))| (id, process))
    }

    /// What processes and neighbours hold together.
    pub fn used(&self, device: DeviceIndex) -> Bytes {
        self.used[device.position()]
    }

    /// What the run's own processes hold.
    pub fn usage(&self, device: DeviceIndex) -> Usage {
        let mut usage = Usage::default();
        for (_, process) in self.processes() {
            usage += process.usage(device);
        }
        usage
    }

    /// The neighbours that hold anything on the device, by name.
    pub fn neighbours(&self, device: DeviceIndex) -> impl Iterator<Item = (&str, Bytes)> {
        let shares = self.target.neighbours.iter().zip(&self.neighbours);
        shares
            .filter(move |&(neighbour, &share)| neighbour.device == device && share > Bytes::ZERO)
            .map(|(neighbour, &share)| (neighbour.name.as_str(), share))
    }
}
