//! Everything that a program can free: how it is taken, and how it is given back.

use std::ops::Range;

use super::Process;
use super::blocks::MemoryBlock;
use super::buffer::ResidentRanges;
use crate::constants::Constant;
use crate::device::Capability;
use crate::ledger::Ledger;
use crate::refusal::{Reason, Ruling};
use crate::request::{Request, Space};
use crate::units::{Bytes, DeviceIndex, Handle};
use crate::usage::Kind;

#[derive(Debug)]
pub(super) struct AllocationRecord {
    pub device: DeviceIndex,
    pub size: Bytes,
    kind: Kind,
    references: u32,
    charge: Charge,
}

/// The tag is a whole word, as `MemoryBlock`'s is: copying a value in odd pieces stalls the
/// processor.
#[derive(Debug)]
#[repr(u64)]
enum Charge {
    Block {
        context: Handle,
        block: MemoryBlock,
    },
    Module {
        context: Handle,
        globals: MemoryBlock,
        code: Bytes,
    },
    Pooled {
        pool: Handle,
        taken: Range<u64>,
    },
    Physical,
    Reserved {
        context: Option<Handle>,
        space: Space,
        tables: Bytes,
    },
    /// An OpenCL buffer, with a copy for each device that has used it.
    Buffer {
        context: Handle,
        copies: Vec<(Handle, BufferCopy)>,
    },
}

#[derive(Debug)]
enum BufferCopy {
    Whole(MemoryBlock),
    Parts(ResidentRanges),
}

/// An allocation that holds device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveAllocation {
    pub id: Handle,
    pub device: DeviceIndex,
    pub kind: Kind,
    pub size: Bytes,
}

impl AllocationRecord {
    pub fn belongs_to(&self, owner: Handle) -> bool {
        match &self.charge {
            Charge::Block { context, .. } | Charge::Module { context, .. } => *context == owner,
            Charge::Buffer { context, copies } => {
                *context == owner || copies.iter().any(|(user, _)| *user == owner)
            }
            Charge::Reserved { context, .. } => *context == Some(owner),
            Charge::Pooled { .. } | Charge::Physical => false,
        }
    }

    #[inline]
    fn holds_device_memory(&self) -> bool {
        match &self.charge {
            Charge::Reserved { .. } => false,
            Charge::Buffer { copies, .. } => !copies.is_empty(),
            _ => self.kind != Kind::Libraries,
        }
    }
}

impl Process {
    /// The allocation with this handle, if it holds device memory.
    pub fn allocation(&self, id: Handle) -> Option<LiveAllocation> {
        let found = self.allocations.get(&id).filter(|found| found.holds_device_memory())?;
        Some(LiveAllocation { id, device: found.device, kind: found.kind, size: found.size })
    }

    /// The allocations that hold device memory, in no particular order.
    pub fn allocations(&self) -> impl Iterator<Item = LiveAllocation> {
        self.allocations.iter().filter_map(|(&id, _)| self.allocation(id))
    }

    pub(super) fn allocate(
        &mut self,
        device: DeviceIndex,
        request: &Request,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        let size = request.size();
        let (id, kind, charge) = match *request {
            Request::AllocateShared { context, id, .. } => {
                self.check_largest_buffer(device, size, ledger)?;
                return self.allocate_plain(context, id, size, Kind::Buffers, ledger);
            }
            Request::CreateBuffer { context, id, kind, .. } => {
                (id, kind, self.buffer(device, context, kind, size, ledger)?)
            }
            Request::CreatePhysical { id, .. } => {
                let mut account = self.totals.account(device, ledger);
                account.need(Capability::Vmm, size)?;
                account.take(Kind::Virtual, size.round_up(account.device.page()), size)?;
                (id, Kind::Virtual, Some(Charge::Physical))
            }
            Request::Reserve { context, id, space, .. } => {
                let tables = self.reserve(device, space, size, ledger)?;
                (id, Kind::Context, Some(Charge::Reserved { context, space, tables }))
            }
            Request::LoadModule { context, id, globals, code, runtime } => {
                let loaded = self.in_context(context, ledger, |context, account| {
                    context.load_runtime(account, runtime)?;
                    context.load_code(account, code)?;
                    let globals = context.blocks.allocate(account, Kind::Modules, globals);
                    if globals.is_err() {
                        context.unload_code(account, code);
                    }
                    globals
                })?;
                (id, Kind::Modules, loaded.map(|globals| Charge::Module { context, globals, code }))
            }
            _ => return Ok(()),
        };
        if let Some(charge) = charge {
            self.hold(id, AllocationRecord { device, size, kind, references: 1, charge }, ledger);
        }
        Ok(())
    }

    #[inline(always)]
    fn hold(&mut self, id: Handle, allocation: AllocationRecord, ledger: &mut dyn Ledger) {
        let device = allocation.device;
        let live = if allocation.holds_device_memory() { allocation.size } else { Bytes::ZERO };
        let replaced = self.allocations.insert(id, allocation);
        self.totals.live[device.position()] += live;
        if let Some(replaced) = &replaced {
            self.release(replaced, ledger);
        }
    }

    /// A plain allocation that would fail takes back the pools' idle chunks first.
    pub(super) fn allocate_plain(
        &mut self,
        context: Handle,
        id: Handle,
        size: Bytes,
        kind: Kind,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        let Some(owner) = self.contexts.get_mut(&context) else { return Ok(()) };
        let device = owner.device;
        let block =
            match owner.blocks.allocate(&mut self.totals.account(device, ledger), kind, size) {
                Ok(block) => Some(block),
                Err(_) => {
                    self.trim_pools(device, ledger, |_, pool| {
                        (pool.kind == Kind::Pools).then_some(Bytes::ZERO)
                    });
                    self.block(context, kind, size, ledger)?
                }
            };
        if let Some(block) = block {
            let charge = Charge::Block { context, block };
            self.hold(id, AllocationRecord { device, size, kind, references: 1, charge }, ledger);
        }
        Ok(())
    }

    pub(super) fn allocate_pooled(
        &mut self,
        pool: Handle,
        id: Handle,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        let Some(owner) = self.pools.get_mut(&pool) else { return Ok(()) };
        let (device, kind) = (owner.device, owner.kind);
        let mut account = self.totals.account(device, ledger);
        account.need(Capability::Pools, size)?;
        let charge = Charge::Pooled { pool, taken: owner.allocate(&mut account, size)? };
        self.hold(id, AllocationRecord { device, size, kind, references: 1, charge }, ledger);
        Ok(())
    }

    fn block(
        &mut self,
        context: Handle,
        kind: Kind,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling<Option<MemoryBlock>> {
        self.in_context(context, ledger, |context, account| {
            context.blocks.allocate(account, kind, size)
        })
    }

    fn check_largest_buffer(
        &mut self,
        device: DeviceIndex,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        let mut account = self.totals.account(device, ledger);
        let limit = account.device.largest_buffer;
        if account.device.vendor.enforces_largest_buffer() && size > limit {
            return Err(account.refuse(Reason::LargestBuffer, size, size - limit));
        }
        Ok(())
    }

    fn buffer(
        &mut self,
        device: DeviceIndex,
        context: Handle,
        kind: Kind,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling<Option<Charge>> {
        self.check_largest_buffer(device, size, ledger)?;
        let mut copies = Vec::new();
        if !self.totals.target.devices[device.position()].vendor.defers_buffers()
            && let Some(block) = self.block(context, kind, size, ledger)?
        {
            copies.push((context, BufferCopy::Whole(block)));
        }
        Ok(Some(Charge::Buffer { context, copies }))
    }

    pub(super) fn use_buffer(
        &mut self,
        user: Handle,
        id: Handle,
        offset: Bytes,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        let (Some(buffer), Some(context)) =
            (self.allocations.get_mut(&id), self.contexts.get_mut(&user))
        else {
            return Ok(());
        };
        let Charge::Buffer { copies, .. } = &mut buffer.charge else {
            return Ok(());
        };
        let size = size.min(buffer.size);
        let mut account = self.totals.account(context.device, ledger);
        let copy = match copies.iter_mut().find(|(owner, _)| *owner == user) {
            Some((_, BufferCopy::Whole(_))) => return Ok(()),
            Some((_, BufferCopy::Parts(resident))) => {
                return resident.cover(&mut account, buffer.kind, offset, size);
            }
            None if buffer.size > account.device.page()
                && account.device.vendor.defers_buffers() =>
            {
                let mut resident = ResidentRanges::default();
                resident.cover(&mut account, buffer.kind, offset, size)?;
                BufferCopy::Parts(resident)
            }
            None => BufferCopy::Whole(context.blocks.allocate(
                &mut account,
                buffer.kind,
                buffer.size,
            )?),
        };
        if copies.is_empty() {
            buffer.device = context.device;
            self.totals.live[buffer.device.position()] += buffer.size;
        }
        copies.push((user, copy));
        Ok(())
    }

    /// Returns the device memory that the reservation's page tables take.
    fn reserve(
        &mut self,
        device: DeviceIndex,
        space: Space,
        size: Bytes,
        ledger: &mut dyn Ledger,
    ) -> Ruling<Bytes> {
        let wanted = self.reserved(space) + size;
        let mut account = self.totals.account(device, ledger);
        match space {
            Space::Pinned => {}
            Space::Address => account.need(Capability::Vmm, size)?,
            Space::Managed => account.need(Capability::Managed, size)?,
        }
        let (limit, tables) = match space {
            Space::Pinned => (
                account.device.pinned_limit,
                Bytes(size.0 / account.device.constants[Constant::PinnedPerTableByte].0)
                    .round_down(account.device.page()),
            ),
            Space::Address => (account.device.address_space, Bytes::ZERO),
            Space::Managed => (None, Bytes::ZERO),
        };
        if let Some(limit) = limit.filter(|&limit| wanted > limit) {
            return Err(account.refuse(Reason::Limit(space), size, wanted - limit));
        }
        account.take(Kind::Context, tables, size)?;
        self.totals.spaces[space as usize] = wanted;
        Ok(tables)
    }

    pub(super) fn reserve_for_pool(&mut self, pool: Handle, ledger: &mut dyn Ledger) -> Ruling {
        let reserved = self.reserved(Space::Address);
        let Some(pool) = self.pools.get_mut(&pool) else { return Ok(()) };
        let mut account = self.totals.account(pool.device, ledger);
        let size = account.device.pool_addresses(pool.limit);
        let wanted = reserved - pool.addresses + size;
        if let Some(limit) = account.device.address_space.filter(|&limit| wanted > limit) {
            return Err(account.refuse(Reason::Limit(Space::Address), size, wanted - limit));
        }
        (pool.addresses, self.totals.spaces[Space::Address as usize]) = (size, wanted);
        Ok(())
    }

    pub(super) fn retain(&mut self, id: Handle) {
        if let Some(allocation) = self.allocations.get_mut(&id) {
            allocation.references = allocation.references.saturating_add(1);
        }
    }

    pub(super) fn free(&mut self, id: Handle, ledger: &mut dyn Ledger) {
        match self.allocations.remove(&id) {
            Some(ref last) if last.references == 1 => self.release(last, ledger),
            Some(shared) => {
                self.allocations
                    .insert(id, AllocationRecord { references: shared.references - 1, ..shared });
            }
            None => {}
        }
    }

    #[inline]
    pub(super) fn release(&mut self, allocation: &AllocationRecord, ledger: &mut dyn Ledger) {
        let (device, size) = (allocation.device, allocation.size);
        if allocation.holds_device_memory() {
            self.totals.live[device.position()] -= size;
        }
        match allocation.charge {
            Charge::Block { context, block } => self.free_block(context, block, ledger),
            Charge::Module { context, globals, code } => {
                self.free_block(context, globals, ledger);
                if let Some(context) = self.contexts.get_mut(&context) {
                    context.unload_code(&mut self.totals.account(device, ledger), code);
                }
            }
            Charge::Pooled { pool, ref taken } => {
                if let Some(pool) = self.pools.get_mut(&pool) {
                    pool.free(taken.clone());
                }
            }
            Charge::Physical => {
                let mut account = self.totals.account(device, ledger);
                account.give_back(Kind::Virtual, size.round_up(account.device.page()))
            }
            Charge::Reserved { space, tables, .. } => {
                self.totals.spaces[space as usize] -= size;
                self.totals.account(device, ledger).give_back(Kind::Context, tables);
            }
            Charge::Buffer { ref copies, .. } => {
                for &(context, ref copy) in copies {
                    let block = match copy {
                        BufferCopy::Whole(block) => *block,
                        BufferCopy::Parts(resident) => {
                            MemoryBlock::Pages { kind: allocation.kind, size: resident.size() }
                        }
                    };
                    self.free_block(context, block, ledger);
                }
            }
        }
    }

    #[inline]
    fn free_block(&mut self, context: Handle, block: MemoryBlock, ledger: &mut dyn Ledger) {
        if let Some(context) = self.contexts.get_mut(&context) {
            context.blocks.free(&mut self.totals.account(context.device, ledger), block);
        }
    }
}
