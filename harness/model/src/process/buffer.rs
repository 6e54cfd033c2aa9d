//! The parts of an OpenCL buffer that are on one device.

use std::collections::BTreeMap;

use crate::ledger::Account;
use crate::refusal::Ruling;
use crate::units::Bytes;
use crate::usage::Kind;

/// Ranges of whole pages, which neither touch nor overlap. A sub-buffer takes only its own pages.
#[derive(Debug, Default)]
pub(super) struct ResidentRanges {
    end_by_start: BTreeMap<Bytes, Bytes>,
}

impl ResidentRanges {
    pub fn size(&self) -> Bytes {
        self.end_by_start.iter().map(|(&start, &end)| end - start).sum()
    }

    pub fn cover(
        &mut self,
        account: &mut Account,
        kind: Kind,
        offset: Bytes,
        size: Bytes,
    ) -> Ruling {
        let (mut start, mut end) = (
            offset.round_down(account.device.page()),
            (offset + size).round_up(account.device.page()),
        );
        let touching: Vec<(Bytes, Bytes)> = self
            .end_by_start
            .range(..=end)
            .rev()
            .map(|(&from, &to)| (from, to))
            .take_while(|&(_, to)| to >= start)
            .collect();
        for &(from, to) in &touching {
            (start, end) = (start.min(from), end.max(to));
        }
        let present: Bytes = touching.iter().map(|&(from, to)| to - from).sum();
        account.take(kind, end - start - present, size)?;
        for (from, _) in touching {
            self.end_by_start.remove(&from);
        }
        self.end_by_start.insert(start, end);
        Ok(())
    }
}
