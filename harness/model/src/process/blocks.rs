//! Plain allocations: whole pages, except that small ones share.

use crate::layout::{BLOCK, PAGE};
use crate::ledger::Account;
use crate::refusal::Refused;
use crate::spans::Spans;
use crate::units::Bytes;
use crate::usage::Kind;

#[derive(Clone, Copy, Debug)]
pub(super) enum Block {
    Pages { kind: Kind, size: Bytes },
    Shared { start: u64, length: u64 },
}

/// One context's shared pages.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    free: Spans,
    pages_made: u64,
}

impl Blocks {
    pub fn allocate(
        &mut self,
        account: &mut Account,
        kind: Kind,
        size: Bytes,
    ) -> Result<Block, Refused> {
        if size > PAGE || size == Bytes::ZERO {
            let pages = size.round_up(PAGE);
            account.take(kind, pages, size)?;
            return Ok(Block::Pages { kind, size: pages });
        }
        let length = size.round_up(BLOCK).0;
        if let Some(span) = self.free.best_fit(length) {
            let start = span.start;
            self.free.take(span, length);
            return Ok(Block::Shared { start, length });
        }
        account.take(Kind::Buffers, PAGE, size)?;
        // A gap after each page keeps its free spans from joining the next one's.
        let start = self.pages_made * 2 * PAGE.0;
        self.pages_made += 1;
        self.free.insert(start + length..start + PAGE.0);
        Ok(Block::Shared { start, length })
    }

    pub fn free(&mut self, account: &mut Account, block: Block) {
        match block {
            Block::Pages { kind, size } => account.give_back(kind, size),
            Block::Shared { start, length } => {
                let span = self.free.join(start..start + length);
                if span.end - span.start == PAGE.0 {
                    account.give_back(Kind::Buffers, PAGE);
                } else {
                    self.free.insert(span);
                }
            }
        }
    }
}
