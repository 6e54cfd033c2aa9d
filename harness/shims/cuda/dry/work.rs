//! One piece of work, as a stream or a graph's node holds it, and how each kind is carried out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread;
use std::time::Duration;

use tightfit_cuda_abi::{
    Address, AllocationNode, Code, INVALID_VALUE, LOCATION_DEVICE, Location, Ordinal, Raw, Status,
};

use crate::context::current;
use crate::kernel_name::KernelName;
use crate::launch::{self, SavedLaunch};
use crate::space::{self, RegionKind};
use crate::transfer::Transfer;
use crate::{compute, computes, require, single_thread, unknown};

pub type HostFunction = extern "C" fn(data: Raw);

pub type Callback = extern "C" fn(stream: Raw, status: Code, data: Raw);

#[derive(Clone)]
pub enum StreamWork {
    Kernel(Arc<SavedLaunch>),
    Library(Arc<LibraryCall>),
    Transfer(Transfer),
    Host(HostFunction, Raw),
    /// A callback, its stream and its data. A graph cannot have one.
    Callback(Callback, Raw, Raw),
    Wait(Wait),
    Child(Raw),
    Allocate(AllocationNode),
    Free(Address),
    /// An empty node or an event's, with its `CUgraphNodeType`.
    Nothing(u32),
}

impl StreamWork {
    pub fn allocation(ordinal: Ordinal, address: Address, size: usize) -> Self {
        let mut node = AllocationNode::default();
        node.pool.placement.location = Location { kind: LOCATION_DEVICE, id: ordinal };
        (node.address, node.size) = (address, size);
        Self::Allocate(node)
    }

    /// Whether the work can block on something that the host has yet to do.
    pub fn may_wait(&self) -> bool {
        self.calls_the_host() || matches!(self, Self::Kernel(_) | Self::Wait(_)) && computes()
    }

    pub fn calls_the_host(&self) -> bool {
        matches!(self, Self::Host(..) | Self::Callback(..))
    }

    /// Whether the work uses memory that the program may change as soon as the call returns.
    pub fn uses_the_callers_memory(&self) -> bool {
        matches!(self, Self::Transfer(transfer) if transfer.is_pageable())
    }

    /// Does the work. `waiting` is called whenever the work is blocked on the host.
    pub fn perform(&self, waiting: &(dyn Fn() + Sync)) -> Status {
        match self {
            Self::Kernel(launch) => run_kernel(launch, waiting)?,
            Self::Wait(wait) => wait.perform(waiting)?,
            Self::Library(call) => call.perform(),
            Self::Transfer(transfer) => transfer.perform()?,
            Self::Host(function, data) => {
                unknown::refill_after_wait("cuLaunchHostFunc");
                function(*data);
            }
            Self::Callback(callback, stream, data) => {
                unknown::refill_after_wait("cuStreamAddCallback");
                callback(*stream, 0, *data);
            }
            // The allocation may still hold what the graph's last launch left there.
            Self::Allocate(node) => space::open().free(node.address, &[RegionKind::Fixed])?,
            Self::Free(address) => space::open().free(*address, &space::FREEABLE)?,
            Self::Child(_) | Self::Nothing(_) => {}
        }
        Ok(())
    }
}

fn run_kernel(saved: &SavedLaunch, waiting: &(dyn Fn() + Sync)) -> Status {
    let context = saved.context.map_or_else(current, Ok)?;
    context.has_run(saved.function.code.runtime);
    if computes() {
        return compute::run(saved, context, waiting);
    }
    if single_thread::applies(saved.node.first.geometry) && single_thread::run(saved).is_some() {
        return Ok(());
    }
    launch::skip(saved.function, &saved.node.first, context)
}

/// A skipped call to a library such as cuBLAS. Any of its argument words may be a pointer.
pub struct LibraryCall {
    pub name: &'static KernelName,
    pub call: &'static str,
    pub words: Vec<Raw>,
}

impl LibraryCall {
    fn perform(&self) {
        let may_point = space::pointer_test();
        for &word in self.words.iter().filter(|&&word| may_point(word)) {
            unknown::mark_from_pointer(word, self.name, self.call);
        }
        self.name.count_launch();
    }
}

/// A wait for a word of `size` bytes. Its flags are `CUstreamWaitValue_flags`.
#[derive(Clone, Copy)]
pub struct Wait {
    pub address: Address,
    pub value: u64,
    pub size: usize,
    pub flags: u32,
}

impl Wait {
    fn is_over(&self) -> Result<bool, Code> {
        let found = space::open().host_range(self.address).ok_or(INVALID_VALUE)?;
        require(self.address + self.size <= found.range.end, INVALID_VALUE)?;
        let host = found.host + self.address - found.range.start;
        // SAFETY: the word is aligned, and `found` holds its memory.
        let word = unsafe {
            match self.size {
                4 => AtomicU32::from_ptr(host as _).load(Acquire).into(),
                _ => AtomicU64::from_ptr(host as _).load(Acquire),
            }
        };
        // Shifting to the top of 64 bits makes both sizes wrap around in the same way.
        let unused = 64 - 8 * self.size;
        let [word, value, all] = [word, self.value, u64::MAX].map(|it| it << unused);
        Ok(match self.flags & 3 {
            0 => word.wrapping_sub(value).cast_signed() >= 0,
            1 => word == value,
            2 => word & value != 0,
            _ => word | value != all,
        })
    }

    /// A dry run does not wait, because the work that follows is not really run.
    fn perform(&self, waiting: &dyn Fn()) -> Status {
        while computes() && !self.is_over()? {
            waiting();
            thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }
}
