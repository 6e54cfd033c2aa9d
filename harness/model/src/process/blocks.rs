//! Plain allocations: whole pages, except that small ones share.

use crate::constants::Constant;
use crate::ledger::Account;
use crate::refusal::Ruling;
use crate::spans::Spans;
use crate::units::Bytes;
use crate::usage::Kind;

#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub(super) enum MemoryBlock {
    Pages { kind: Kind, size: Bytes },
    Shared { start: u64, length: u64 },
}

/// The pages that one context's small allocations share.
#[derive(Debug, Default)]
pub(super) struct SharedPages {
    free: Spans,
    pages_made: u64,
}

impl SharedPages {
    pub fn allocate(
        &mut self,
        account: &mut Account,
        kind: Kind,
        size: Bytes,
    ) -> Ruling<MemoryBlock> {
        if size > account.device.page() || size == Bytes::ZERO {
            let pages = size.round_up(account.device.page());
            account.take(kind, pages, size)?;
            return Ok(MemoryBlock::Pages { kind, size: pages });
        }
        let length = size.round_up(account.device.constants[Constant::Block]).0;
        if let Some(span) = self.free.best_fit(length) {
            let start = span.start;
            self.free.take(span, length);
            return Ok(MemoryBlock::Shared { start, length });
        }
        account.take(Kind::Buffers, account.device.page(), size)?;
        // A gap after each page keeps its free spans from joining the next one's.
        let start = self.pages_made * 2 * account.device.page().0;
        self.pages_made += 1;
        self.free.insert(start + length..start + account.device.page().0);
        Ok(MemoryBlock::Shared { start, length })
    }

    pub fn free(&mut self, account: &mut Account, block: MemoryBlock) {
        match block {
            MemoryBlock::Pages { kind, size } => account.give_back(kind, size),
            MemoryBlock::Shared { start, length } => {
                let span = self.free.join(start..start + length);
                if span.end - span.start == account.device.page().0 {
                    account.give_back(Kind::Buffers, account.device.page());
                } else {
                    self.free.insert(span);
                }
            }
        }
    }
}
