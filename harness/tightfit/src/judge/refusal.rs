//! A refusal as the outcome gives it: the call, the code, and who held the memory.

use std::collections::BTreeMap;

use tightfit_model::{Bytes, ProcessId};

use crate::outcome::{Holder, Refusal};
use crate::trace::Playback;

impl Refusal {
    /// Just after the step that was refused.
    pub(super) fn describe(
        playback: &Playback,
        process: ProcessId,
        site: u32,
        refusal: &tightfit_model::Refusal,
        number: u64,
    ) -> Self {
        let (site, member) = (playback.site(process, site), &playback.members[&process]);
        let (code, code_name) = refusal
            .reason
            .code(member.api, &playback.target.devices[refusal.device.position()].device);
        Self {
            call: site.call.clone(),
            code,
            code_name: code_name.into(),
            kernel: site.kernel.clone(),
            requested_bytes: refusal.requested.0,
            free_bytes: refusal.free.0,
            shortfall_bytes: refusal.shortfall.0,
            wanted: refusal.reason.to_string(),
            device: refusal.device.0,
            program: member.program.clone(),
            holders: holders(playback, process, refusal),
            number,
            reason: Some(refusal.reason),
            stack: site.stack.clone(),
        }
    }
}

fn holders(
    playback: &Playback,
    refused: ProcessId,
    refusal: &tightfit_model::Refusal,
) -> Vec<Holder> {
    let (machine, members) = (&playback.machine, &playback.members);
    let mut sizes: BTreeMap<(Option<&str>, &str), Bytes> = BTreeMap::new();
    for (id, process) in machine.processes() {
        let usage = if id == refused { &refusal.own } else { process.usage(refusal.device) };
        let owner =
            (members[&id].pid != members[&refused].pid).then_some(members[&id].program.as_str());
        usage
            .held()
            .for_each(|(kind, size)| *sizes.entry((owner, kind.name())).or_default() += size);
    }
    for (name, size) in machine.neighbours(refusal.device) {
        *sizes.entry((Some(name), "neighbour")).or_default() += size;
    }
    let holder = |((owner, kind), size): ((Option<&str>, &str), Bytes)| Holder {
        kind: kind.into(),
        owner: owner.map(Into::into),
        bytes: size.0,
    };
    let mut holders: Vec<Holder> = sizes.into_iter().map(holder).collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders
}
