//! Following a trace while remembering where each piece of live memory came from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use tightfit_model::layout::{DEFAULT_FRAME, PAGE};
use tightfit_model::{
    Bytes, DeviceIndex, Event, Handle, Kind, Process, ProcessId, Request, Site, Usage,
};

use crate::trace::{Playback, Step};

/// The memory that one call site in one process holds, in pieces of one size.
#[derive(Clone, Debug)]
pub struct Holding {
    pub process: ProcessId,
    pub kind: Kind,
    /// `None` for what no call of the program's accounts for: contexts, rounding, a pool's spare.
    pub site: Option<Arc<Site>>,
    /// The size of each piece. For thread stacks, each thread's frame.
    pub size: Bytes,
    pub count: u64,
    pub bytes: Bytes,
    /// How many of the pieces have a launch or a free between them.
    pub passes: u64,
}

struct LivePiece {
    site: u32,
    kind: Kind,
    size: Bytes,
    /// Less than `size` for an OpenCL buffer of which only parts have been used.
    bytes: Bytes,
    pass: u64,
}

/// The call that last raised a context's stack limit.
struct Raise {
    site: u32,
    device: DeviceIndex,
    frame: Bytes,
}

#[derive(Default)]
struct Origins {
    pieces: HashMap<(Handle, DeviceIndex), LivePiece>,
    raises: HashMap<Handle, Raise>,
    /// What the process held on each device after its last request.
    totals: Vec<Bytes>,
    pass: u64,
}

pub struct Holdings {
    pub playback: Playback,
    origins: BTreeMap<ProcessId, Origins>,
}

impl Holdings {
    pub fn new(playback: Playback) -> Self {
        Self { playback, origins: BTreeMap::new() }
    }

    pub fn step(&mut self) -> Result<Option<Step>> {
        let Some(step) = self.playback.step()? else {
            return Ok(None);
        };
        match (&step.record.event, self.playback.machine.process(step.record.process)) {
            (Event::Gone { process }, _) => drop(self.origins.remove(process)),
            (Event::Request { site, request, .. }, Some(model)) => {
                let origins = self.origins.entry(step.record.process).or_default();
                origins.totals.resize(self.playback.target.devices.len(), Bytes::ZERO);
                if step.refusal.is_none() {
                    origins.follow(model, *site, request);
                }
                for (device, total) in
                    DeviceIndex::all(origins.totals.len()).zip(&mut origins.totals)
                {
                    *total = model.usage(device).total();
                }
            }
            _ => {}
        }
        Ok(Some(step))
    }

    /// The call that gave a context's threads their present frame, and that frame.
    pub fn raise(&self, process: ProcessId, context: Handle) -> Option<(&Site, Bytes)> {
        let raise = self.origins.get(&process)?.raises.get(&context)?;
        Some((self.playback.site(process, raise.site), raise.frame))
    }

    /// Everything that the run's processes hold on the device now, largest first.
    ///
    /// A refusal can make the driver release memory, so `before` gives what the refused process
    /// held until then.
    pub fn live(&self, device: DeviceIndex, before: Option<(ProcessId, &Usage)>) -> Vec<Holding> {
        let mut holdings = Vec::new();
        for (&process, origins) in &self.origins {
            let usage = match (before, self.playback.machine.process(process)) {
                (Some((refused, usage)), _) if refused == process => usage,
                (_, Some(model)) => model.usage(device),
                (_, None) => continue,
            };
            holdings.extend(self.of_process(process, origins, device, *usage));
        }
        holdings.sort_by_key(|holding| Reverse(holding.bytes));
        holdings
    }

    fn of_process(
        &self,
        process: ProcessId,
        origins: &Origins,
        device: DeviceIndex,
        mut rest: Usage,
    ) -> Vec<Holding> {
        let mut groups: BTreeMap<_, (u64, Bytes, BTreeSet<u64>)> = BTreeMap::new();
        let mut add = |key, bytes, pass| {
            let (count, sum, passes) = groups.entry(key).or_default();
            (*count, *sum) = (*count + 1, *sum + bytes);
            passes.insert(pass);
        };
        for (_, piece) in origins.pieces.iter().filter(|((_, on), _)| *on == device) {
            add((piece.kind, piece.site, piece.size), piece.bytes, piece.pass);
        }
        let card = &self.playback.target.devices[device.position()].device;
        for raise in origins.raises.values().filter(|raise| raise.device == device) {
            add((Kind::Stacks, raise.site, raise.frame), card.stacks(raise.frame), 0);
        }
        let mut holdings = Vec::new();
        for ((kind, site, size), (count, bytes, passes)) in groups {
            // Small pieces of any kind share pages that count as buffers.
            let from = if rest[kind] == Bytes::ZERO && size < PAGE { Kind::Buffers } else { kind };
            let bytes = bytes.min(rest[from]);
            rest[from] -= bytes;
            let (site, passes) = (Some(self.playback.shared_site(process, site)), passes.len());
            holdings.push(Holding {
                process,
                kind,
                site,
                size,
                count,
                bytes,
                passes: passes as u64,
            });
        }
        holdings.extend(rest.held().map(|(kind, bytes)| Holding {
            process,
            kind,
            site: None,
            size: Bytes::ZERO,
            count: 0,
            bytes,
            passes: 0,
        }));
        holdings.retain(|holding| holding.bytes > Bytes::ZERO);
        holdings
    }
}

impl Origins {
    fn follow(&mut self, model: &Process, site: u32, request: &Request) {
        match *request {
            Request::Allocate { id, .. }
            | Request::AllocateShared { id, .. }
            | Request::CreatePhysical { id, .. }
            | Request::PoolAllocate { id, .. }
            | Request::LoadModule { id, .. }
            | Request::CreateBuffer { id, .. }
            | Request::UseBuffer { id, .. } => self.take(model, site, request, id),
            Request::Free { id } => {
                self.pass += 1;
                if model.allocation(id).is_none() {
                    for device in DeviceIndex::all(self.totals.len()) {
                        self.pieces.remove(&(id, device));
                    }
                }
            }
            Request::CreateContext { context, .. } | Request::DestroyContext { context } => {
                self.raises.remove(&context);
                self.pieces.retain(|&(id, _), _| model.allocation(id).is_some());
            }
            Request::Launch { context, .. } | Request::SetStackLimit { context, .. } => {
                self.pass += 1;
                let known = self.raises.get(&context).map(|raise| raise.frame);
                match (model.stack_limit(context), model.device_of(request)) {
                    (frame, _) if frame == known => {}
                    (Some(frame), Some(device)) if frame > DEFAULT_FRAME => {
                        self.raises.insert(context, Raise { site, device, frame });
                    }
                    _ => drop(self.raises.remove(&context)),
                }
            }
            _ => {}
        }
    }

    fn take(&mut self, model: &Process, site: u32, request: &Request, id: Handle) {
        let (Some(live), Some(device)) = (model.allocation(id), model.device_of(request)) else {
            return;
        };
        let (kind, size, pass) = (live.kind, live.size, self.pass);
        let bytes = match request {
            Request::UseBuffer { .. } if size > PAGE => {
                model.usage(device).total() - self.totals[device.position()]
            }
            _ => size,
        };
        let fresh = LivePiece { site, kind, size, bytes: Bytes::ZERO, pass };
        let piece = self.pieces.entry((id, device)).or_insert(fresh);
        piece.bytes = size.min(piece.bytes + bytes);
    }
}
