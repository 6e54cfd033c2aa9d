//! What PyTorch, JAX or TensorFlow report about their own allocators, which the requests do not
//! show.

use std::collections::BTreeMap;

use tightfit_model::{Bytes, DeviceIndex, Kind, Note, ProcessId};

use crate::outcome::note::{NoteCode, Notes};
use crate::outcome::{Cause, CauseKind, DeviceUse, FrameworkUse, Outcome, Part, Verdict};

#[derive(Default)]
pub(super) struct Frameworks {
    /// Each process's latest report for each device. It describes the peak, or the point where it
    /// ran out.
    uses: BTreeMap<(DeviceIndex, ProcessId), FrameworkUse>,
    /// The framework whose own error for a lack of memory ended a process.
    pub ran_out: Option<String>,
    pub generated: bool,
    pub unattached: Option<String>,
}

impl Frameworks {
    pub fn follow(&mut self, process: ProcessId, note: &Note) {
        match note {
            Note::FrameworkUse { framework, device, parts, most_used, is_reservation } => {
                let part =
                    |(name, size): &(String, Bytes)| Part { name: name.clone(), bytes: size.0 };
                let (name, parts) = (framework.clone(), parts.iter().map(part).collect());
                let found = FrameworkUse {
                    name,
                    parts,
                    most_used_bytes: most_used.0,
                    reserves: *is_reservation,
                };
                self.uses.insert((*device, process), found);
            }
            Note::FrameworkRanOut { framework } => self.ran_out = Some(framework.clone()),
            Note::ReadChoice { is_in_a_loop } => self.generated |= is_in_a_loop,
            Note::Unattached { why } => self.unattached = Some(why.clone()),
            _ => {}
        }
    }

    /// The report of the process that holds the most on this device.
    pub fn on(&self, device: usize) -> Option<FrameworkUse> {
        let uses = self.uses.iter().filter(|((on, _), _)| on.position() == device);
        uses.map(|(_, it)| it).max_by_key(|it| it.bytes()).cloned()
    }

    pub fn cause(&self, devices: &[DeviceUse]) -> Option<Cause> {
        let (name, held) = (self.ran_out.as_deref()?, devices.iter().map(pool).max()?);
        let detail = match name {
            "JAX" => "see its message; XLA_PYTHON_CLIENT_MEM_FRACTION sets its share of the card",
            _ => "see its message",
        };
        Some(Cause {
            kind: CauseKind::Allocator,
            text: format!("{name}'s own allocator, which held {held}, refused a request"),
            detail: Some(detail.into()),
            kernel: None,
            bytes: held.0,
        })
    }

    pub fn add_notes(&self, devices: &[DeviceUse], verdict: Verdict, notes: &mut Notes) {
        if self.generated && (verdict.is_success() || verdict == Verdict::OutOfMemory) {
            let text = "this is the worst case: a dry run's choices, such as generated tokens, \
                never end a loop early, so generation runs to its longest output";
            notes.add(NoteCode::WorstCase, text);
        }
        if let Some(why) = &self.unattached {
            notes.add(
                NoteCode::Unattached,
                format!("PyTorch's small tensors were not computed: {why}"),
            );
        }
        for device in devices.iter().filter(|_| verdict.is_success()) {
            if let (Some(framework), Some(need)) = (&device.framework, device.without_idle_pool()) {
                let (name, used) = (&framework.name, Bytes(framework.bytes()));
                let text = format!(
                    "the peak is a reservation: {name} took {} for a pool and used at most {used} of it, so the run needs about {need}",
                    pool(device)
                );
                notes.add(NoteCode::Reservation, text);
            }
        }
    }
}

fn pool(device: &DeviceUse) -> Bytes {
    [Kind::Buffers, Kind::Virtual, Kind::Pools]
        .map(|kind| device.held_at_peak(kind))
        .into_iter()
        .sum()
}

impl Outcome {
    pub fn has_a_cache(&self) -> bool {
        self.devices.iter().any(DeviceUse::has_a_cache)
    }
}

impl DeviceUse {
    /// Whether a framework keeps freed memory, and gives it back when it is refused more.
    pub fn has_a_cache(&self) -> bool {
        self.framework.as_ref().is_some_and(|it| !it.reserves)
    }

    /// The peak without that memory. On a large card, a growing KV cache can leave many times its
    /// own size there.
    pub fn without_idle_cache(&self) -> u64 {
        let framework = self.framework.as_ref().filter(|it| !it.reserves);
        let idle = framework.map_or(0, |it| it.bytes().saturating_sub(it.most_used_bytes));
        self.peak_bytes.saturating_sub(idle)
    }

    /// The peak without the unused part of a framework's reservation. `None` if nothing reserves.
    pub fn without_idle_pool(&self) -> Option<Bytes> {
        let used = self.framework.as_ref().filter(|it| it.reserves)?.bytes();
        Some(Bytes(self.peak_bytes) - (pool(self) - Bytes(used)))
    }
}
