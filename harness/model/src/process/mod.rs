//! One process as its driver sees it.

mod allocation;
mod blocks;
mod buffer;
mod context;
mod limits;
mod pool;

use std::sync::Arc;

use allocation::AllocationRecord;
pub use allocation::LiveAllocation;
use context::ContextState;
use limits::unsupported;
use pool::PoolAllocator;
pub use pool::PoolState;

use crate::constants::Constant;
use crate::handle_map::HandleMap;
use crate::ledger::{Account, Ledger};
use crate::recent_map::RecentMap;
use crate::refusal::{Reason, Refusal, Ruling};
use crate::request::{FrameSource, Kernel, Request, Space};
use crate::setup::{Target, names_kernel};
use crate::uncharged::Uncharged;
use crate::units::{Bytes, DeviceIndex, Handle};
use crate::usage::{Kind, Usage};

/// The process's totals, apart from its objects so that both can be borrowed at once.
#[derive(Debug)]
struct ProcessTotals {
    target: Arc<Target>,
    usage: Vec<Usage>,
    /// The sizes that the program asked for and has not freed.
    live: Vec<Bytes>,
    spaces: [Bytes; 3],
}

impl ProcessTotals {
    fn account<'a>(&'a mut self, index: DeviceIndex, ledger: &'a mut dyn Ledger) -> Account<'a> {
        let position = index.position();
        Account {
            index,
            device: &self.target.devices[position],
            usage: &mut self.usage[position],
            ledger,
        }
    }
}

#[derive(Debug)]
pub struct Process {
    totals: ProcessTotals,
    contexts: RecentMap<Handle, ContextState>,
    pools: RecentMap<Handle, PoolAllocator>,
    kernels: HandleMap<Handle, Kernel>,
    allocations: RecentMap<Handle, AllocationRecord>,
    uncharged: Vec<[u64; Uncharged::ALL.len()]>,
}

impl Process {
    pub fn new(target: Arc<Target>) -> Self {
        let count = target.devices.len();
        let (usage, live) = (vec![Usage::default(); count], vec![Bytes::ZERO; count]);
        Self {
            totals: ProcessTotals { target, usage, live, spaces: Default::default() },
            contexts: RecentMap::default(),
            pools: RecentMap::default(),
            kernels: HandleMap::default(),
            allocations: RecentMap::default(),
            uncharged: vec![Default::default(); count],
        }
    }

    /// Answers a request as the target's driver would.
    ///
    /// The three most frequent requests are matched first, inlined into the caller, for speed.
    #[inline(always)]
    pub fn apply(
        &mut self,
        request: &Request,
        ledger: &mut dyn Ledger,
    ) -> Result<(), Box<Refusal>> {
        match *request {
            Request::Allocate { context, id, size, kind } => {
                self.allocate_plain(context, id, size, kind, ledger)
            }
            Request::PoolAllocate { pool, id, size } => {
                self.allocate_pooled(pool, id, size, ledger)
            }
            Request::Free { id } => {
                self.free(id, ledger);
                Ok(())
            }
            _ => self.apply_rarer(request, ledger),
        }
    }

    fn apply_rarer(&mut self, request: &Request, ledger: &mut dyn Ledger) -> Ruling {
        match *request {
            Request::DescribeKernel { id, ref kernel } => {
                self.kernels.insert(id, kernel.clone());
            }
            Request::Retain { id } => self.retain(id),
            _ => {
                if let Some(device) = self.device_of(request) {
                    let target = &self.totals.target;
                    let figures = &target.devices[device.position()];
                    if target.checks_limits
                        && let Some(reason) = unsupported(request, target, figures)
                    {
                        let mut account = self.totals.account(device, ledger);
                        return Err(account.refuse(reason, Bytes::ZERO, Bytes::ZERO));
                    }
                    return match request.settled_on(figures) {
                        Some(settled) => self.apply(&settled, ledger),
                        None => self.apply_on(device, request, ledger),
                    };
                }
            }
        }
        Ok(())
    }

    /// The request with its sizes worked out for the device that it is about.
    pub fn settled(&self, request: Request) -> Request {
        if let Request::UseBuffer { context, id, offset, size } = request {
            let whole = self.allocations.get(&id).map_or(size, |buffer| buffer.size);
            return Request::UseBuffer { context, id, offset, size: size.min(whole) };
        }
        // A library's size is a constant with a range, so each replay must work it out again.
        if let Request::UseLibrary { .. } = request {
            return request;
        }
        let device = self.device_of(&request).map(|it| &self.totals.target.devices[it.position()]);
        device.and_then(|device| request.settled_on(device)).unwrap_or(request)
    }

    fn apply_on(
        &mut self,
        device: DeviceIndex,
        request: &Request,
        ledger: &mut dyn Ledger,
    ) -> Ruling {
        match *request {
            Request::CreateContext { context, .. } => {
                self.destroy_context(context, ledger);
                let created = ContextState::create(&mut self.totals.account(device, ledger))?;
                self.contexts.insert(context, created);
            }
            Request::DestroyContext { context } => self.destroy_context(context, ledger),
            Request::CreateStream { context } => {
                self.in_context(context, ledger, |context, account| {
                    context.change_streams(account, 1)
                })?;
            }
            Request::DestroyStream { context } => {
                self.in_context(context, ledger, |context, account| {
                    context.change_streams(account, -1)
                })?;
            }
            Request::SetStackLimit { context, frame } => {
                self.in_context(context, ledger, |context, account| {
                    context.set_stack_limit(account, frame)
                })?;
            }
            Request::SetHeapLimit { context, size } => {
                if let Some(context) = self.contexts.get_mut(&context) {
                    context.heap_limit = size;
                }
            }
            Request::SetPrintfLimit { context, size } => {
                self.in_context(context, ledger, |context, account| {
                    context.set_printf_limit(account, size)
                })?;
            }
            Request::Launch { context, kernel } => {
                let frame = self.frame(kernel, device).map_or(Bytes::ZERO, |(frame, _)| frame);
                let uses_heap = self.kernels.get(&kernel).is_some_and(|kernel| kernel.uses_heap);
                self.in_context(context, ledger, |context, account| {
                    context.launch(account, frame, uses_heap)
                })?;
            }
            Request::CreatePool { pool, .. } if self.pools.contains_key(&pool) => {}
            Request::CreatePool { pool, kind, limit, .. } => {
                let chunk =
                    self.totals.target.devices[device.position()].constants[Constant::Chunk];
                self.pools.insert(pool, PoolAllocator::new(device, chunk, kind, limit));
            }
            Request::ReservePoolAddresses { pool } => self.reserve_for_pool(pool, ledger)?,
            Request::DestroyPool { pool } => {
                if let Some(pool) = self.pools.get_mut(&pool) {
                    pool.destroyed = true;
                    self.totals.spaces[Space::Address as usize] -=
                        std::mem::take(&mut pool.addresses);
                }
                self.trim_pools(device, ledger, |id, _| (id == pool).then_some(Bytes::ZERO));
            }
            Request::SetPoolThreshold { pool, keep } => {
                if let Some(pool) = self.pools.get_mut(&pool) {
                    pool.state.threshold = keep;
                }
            }
            Request::TrimPool { pool, keep } => {
                self.trim_pools(device, ledger, |id, _| (id == pool).then_some(keep))
            }
            Request::Synchronize { .. } => self.trim_pools(device, ledger, |_, pool| {
                Some(if pool.destroyed { Bytes::ZERO } else { pool.state.threshold })
            }),
            Request::Need { capability, size, .. } => {
                self.totals.account(device, ledger).need(capability, size)?
            }
            Request::NeedSharedMemory { size, .. } | Request::NeedLocalMemory { size, .. } => {
                let mut account = self.totals.account(device, ledger);
                let limit = match request {
                    Request::NeedLocalMemory { .. } => account.device.local_memory(),
                    _ => account.device.shared_memory,
                };
                if size > limit {
                    return Err(account.refuse(Reason::SharedMemory, size, size - limit));
                }
            }
            Request::Count { what, amount, .. } => {
                self.uncharged[device.position()][what as usize] = amount;
            }
            Request::UseBuffer { context, id, offset, size } => {
                self.use_buffer(context, id, offset, size, ledger)?
            }
            _ => self.allocate(device, request, ledger)?,
        }
        Ok(())
    }

    /// The device that a request is about, if the target has it.
    pub fn device_of(&self, request: &Request) -> Option<DeviceIndex> {
        match *request {
            Request::CreateContext { device, .. }
            | Request::CreatePhysical { device, .. }
            | Request::Reserve { device, .. }
            | Request::CreatePool { device, .. }
            | Request::Synchronize { device }
            | Request::Check { device, .. }
            | Request::CheckCooperative { device, .. }
            | Request::CheckLaunch { device, .. }
            | Request::Count { device, .. }
            | Request::Need { device, .. }
            | Request::NeedPtx { device, .. }
            | Request::NeedDriver { device, .. }
            | Request::NeedLibrary { device, .. }
            | Request::NeedFloats { device, .. }
            | Request::NeedPeer { device, .. }
            | Request::NeedLocalMemory { device, .. }
            | Request::NeedSharedMemory { device, .. } => {
                (device.position() < self.totals.usage.len()).then_some(device)
            }
            Request::DestroyContext { context }
            | Request::CreateStream { context }
            | Request::DestroyStream { context }
            | Request::SetStackLimit { context, .. }
            | Request::SetHeapLimit { context, .. }
            | Request::SetPrintfLimit { context, .. }
            | Request::AllocateShaped { context, .. }
            | Request::CreateImage { context, .. }
            | Request::UseLibrary { context, .. }
            | Request::LoadCode { context, .. }
            | Request::Allocate { context, .. }
            | Request::AllocateShared { context, .. }
            | Request::LoadModule { context, .. }
            | Request::Launch { context, .. }
            | Request::CreateBuffer { context, .. }
            | Request::UseBuffer { context, .. } => Some(self.contexts.get(&context)?.device),
            Request::DestroyPool { pool }
            | Request::ReservePoolAddresses { pool }
            | Request::SetPoolThreshold { pool, .. }
            | Request::TrimPool { pool, .. }
            | Request::PoolAllocate { pool, .. } => Some(self.pools.get(&pool)?.device),
            Request::Retain { id } | Request::Free { id } => {
                Some(self.allocations.get(&id)?.device)
            }
            Request::DescribeKernel { .. } => None,
        }
    }

    /// The kind of memory whose shortage could refuse this request on this target. A scenario's
    /// fault counts exactly the requests for which there is one.
    pub fn fallible(&self, request: &Request) -> Option<Kind> {
        let device = &self.totals.target.devices[self.device_of(request)?.position()];
        let deferred = device.vendor.defers_buffers();
        match *request.settled_on(device).as_ref().unwrap_or(request) {
            Request::CreateContext { .. } => Some(Kind::Context),
            Request::Allocate { kind, .. } => Some(kind),
            Request::CreateBuffer { kind, .. } if !deferred => Some(kind),
            Request::UseBuffer { .. } if deferred => Some(Kind::Buffers),
            Request::AllocateShared { .. } | Request::Reserve { .. } => Some(Kind::Buffers),
            Request::CreatePhysical { .. } => Some(Kind::Virtual),
            Request::PoolAllocate { .. } => Some(Kind::Pools),
            Request::LoadModule { .. } => Some(Kind::Modules),
            Request::Launch { .. } => Some(Kind::Stacks),
            _ => None,
        }
    }

    /// The refusal that a scenario's fault gives a request. No state changes.
    pub fn inject(&mut self, request: &Request, ledger: &mut dyn Ledger) -> Option<Box<Refusal>> {
        let (device, kind) = (self.device_of(request)?, self.fallible(request)?);
        let size = self.settled(request.clone()).size();
        Some(self.totals.account(device, ledger).refuse(Reason::Injected(kind), size, Bytes::ZERO))
    }

    fn in_context<T>(
        &mut self,
        context: Handle,
        ledger: &mut dyn Ledger,
        change: impl FnOnce(&mut ContextState, &mut Account) -> Ruling<T>,
    ) -> Ruling<Option<T>> {
        let Some(context) = self.contexts.get_mut(&context) else {
            return Ok(None);
        };
        change(context, &mut self.totals.account(context.device, ledger)).map(Some)
    }

    fn destroy_context(&mut self, context: Handle, ledger: &mut dyn Ledger) {
        if !self.contexts.contains_key(&context) {
            return;
        }
        let owned =
            self.allocations.iter().filter(|(_, allocation)| allocation.belongs_to(context));
        for id in owned.map(|(&id, _)| id).collect::<Vec<_>>() {
            if let Some(allocation) = self.allocations.remove(&id) {
                self.release(&allocation, ledger);
            }
        }
        if let Some(context) = self.contexts.remove(&context) {
            let device = context.device;
            context.destroy(&mut self.totals.account(device, ledger));
        }
    }

    /// Trims each of the device's pools for which `keep` gives a size.
    fn trim_pools(
        &mut self,
        device: DeviceIndex,
        ledger: &mut dyn Ledger,
        keep: impl Fn(Handle, &PoolAllocator) -> Option<Bytes>,
    ) {
        let mut account = self.totals.account(device, ledger);
        self.pools.retain(|&id, pool| {
            if let Some(keep) = keep(id, pool).filter(|_| pool.device == device) {
                pool.trim(&mut account, keep);
            }
            !pool.destroyed || pool.state.reserved > Bytes::ZERO
        });
    }

    /// Device memory taken, with every rounding and reservation.
    pub fn usage(&self, device: DeviceIndex) -> &Usage {
        &self.totals.usage[device.position()]
    }

    /// The sizes that the program asked of the device and has not freed.
    pub fn live(&self, device: DeviceIndex) -> Bytes {
        self.totals.live[device.position()]
    }

    /// The amount in the latest `Request::Count`.
    pub fn counted(&self, device: DeviceIndex, what: Uncharged) -> u64 {
        self.uncharged[device.position()][what as usize]
    }

    /// The most device memory that this uncharged kind could take.
    pub fn bound(&self, device: DeviceIndex, what: Uncharged) -> Bytes {
        let figures = &self.totals.target.devices[device.position()];
        what.bound(self.counted(device, what), figures, self.usage(device))
    }

    pub fn reserved(&self, space: Space) -> Bytes {
        self.totals.spaces[space as usize]
    }

    #[inline]
    pub fn pool(&self, pool: Handle) -> Option<PoolState> {
        Some(self.pools.get(&pool)?.state)
    }

    /// What the device's pools have reserved, and how much of that is in use.
    pub fn pooled(&self, device: DeviceIndex) -> (Bytes, Bytes) {
        let pools = self.pools.values().filter(|pool| pool.device == device);
        pools.fold(Default::default(), |(reserved, used), pool| {
            (reserved + pool.state.reserved, used + pool.state.used)
        })
    }

    /// The chunks of the device's pools that hold any live byte, and so cannot be given back.
    pub fn pooled_busy(&self, device: DeviceIndex) -> Bytes {
        let pools = self.pools.values().filter(|pool| pool.device == device);
        pools.map(|pool| pool.busy).sum()
    }

    pub fn stack_limit(&self, context: Handle) -> Option<Bytes> {
        Some(self.contexts.get(&context)?.stack_limit)
    }

    pub fn printf_limit(&self, context: Handle) -> Option<Bytes> {
        Some(self.contexts.get(&context)?.printf_limit)
    }

    pub fn kernel(&self, kernel: Handle) -> Option<&Kernel> {
        self.kernels.get(&kernel)
    }

    /// The frame that a kernel has on one of the target's devices.
    pub fn frame(&self, kernel: Handle, device: DeviceIndex) -> Option<(Bytes, FrameSource)> {
        let (kernel, target) = (self.kernels.get(&kernel)?, &self.totals.target);
        Some(match target.frames.iter().find(|(name, _)| names_kernel(name, &kernel.name)) {
            Some(&(_, frame)) => (frame, FrameSource::Stated),
            None => kernel.frame_on(target.devices.get(device.position())?.compute_capability),
        })
    }
}
