//! A cache of the launches that are known to take no memory. Any thread can read it with no lock.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use tightfit_cuda_abi::Raw;
use tightfit_model::HandleMap;

use crate::{driver, early_launches};

struct CachedLaunch {
    function: Raw,
    stream: Raw,
    /// The context that must be current, unless the function or the stream has its own.
    context: Option<Raw>,
    /// The largest block that this entry covers.
    threads: AtomicU32,
    /// The entry is valid for as long as this equals `EPOCH`.
    epoch: AtomicU64,
}

/// Every entry that was ever made. None is freed, because a thread may be reading it.
#[derive(Default)]
pub struct LaunchCache(HandleMap<(Raw, Raw, Option<Raw>), &'static CachedLaunch>);

/// Past this many, a new kind of launch takes the lock each time.
const MOST: usize = 1 << 18;
const SLOT_BITS: u32 = 12;

static SLOTS: [AtomicPtr<CachedLaunch>; 1 << SLOT_BITS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Rises whenever a cached launch may take memory again, or a handle may mean something else.
static EPOCH: AtomicU64 = AtomicU64::new(1);

pub fn epoch() -> u64 {
    EPOCH.load(Acquire)
}

pub fn forget_all() {
    EPOCH.fetch_add(1, Release);
}

/// Two neighbouring slots, so that two cards can run one kernel without evicting each other.
#[inline(always)]
fn slots(function: Raw, stream: Raw) -> [&'static AtomicPtr<CachedLaunch>; 2] {
    let mixed = (function ^ stream.rotate_left(20)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let at = mixed >> (usize::BITS - SLOT_BITS);
    [&SLOTS[at], &SLOTS[at ^ 1]]
}

#[inline(always)]
pub fn contains(function: Raw, stream: Raw, threads: u32) -> bool {
    let holds = |slot: &AtomicPtr<CachedLaunch>| {
        // SAFETY: a slot is null, or points to an entry that is never freed.
        unsafe { slot.load(Acquire).as_ref() }.is_some_and(|it| {
            (it.function, it.stream, it.epoch.load(Relaxed)) == (function, stream, epoch())
                && threads <= it.threads.load(Relaxed)
                && it.context.is_none_or(|context| context == driver::current_context())
        })
    };
    let [first, second] = slots(function, stream);
    (holds(first) || holds(second)) && early_launches::needs_no_note(function)
}

impl LaunchCache {
    /// `epoch` must have been read before the rules checked the launch.
    pub fn add(
        &mut self,
        function: Raw,
        stream: Raw,
        context: Option<Raw>,
        threads: u32,
        epoch: u64,
    ) {
        let key = (function, stream, context);
        if self.0.len() >= MOST && !self.0.contains_key(&key) {
            return;
        }
        let new = || {
            let (threads, epoch) = Default::default();
            &*Box::leak(Box::new(CachedLaunch { function, stream, context, threads, epoch }))
        };
        let entry = *self.0.entry(key).or_insert_with(new);
        entry.threads.store(threads, Relaxed);
        entry.epoch.store(epoch, Relaxed);
        let ([first, second], added) = (slots(function, stream), ptr::from_ref(entry).cast_mut());
        let older = first.swap(added, Release);
        if older != added {
            second.store(older, Release);
        }
    }
}
