//! Recognises a call stack without unwinding it, which would be most of a large allocation's time.
//!
//! The first unwinding tells where on the stack each return address lies. If a later call starts at
//! the same depth, and those slots hold the same addresses, it has the same callers.

use std::ffi::{c_int, c_void};
use std::ptr;

use tightfit_model::HandleMap;

use crate::{python, sys};

/// More callers than a site keeps.
const DEEPEST: usize = 64;
/// Past these two limits, a stack is unwound every time.
const MOST_AT_ONE_DEPTH: usize = 32;
const MOST_DEPTHS: usize = 4096;

/// The stack slot and the value of each return address, innermost first.
type ReturnSlots = Vec<(usize, usize)>;

/// A stack's return addresses, or `None` if it cannot be recognised, and the number of its site.
type CachedStack = (Option<ReturnSlots>, u32);

/// The stacks seen so far, keyed by the address of the call's name and by the stack pointer.
#[derive(Default)]
pub(super) struct StackCache(HandleMap<(usize, usize), Vec<CachedStack>>);

impl StackCache {
    /// The number of this call's site. `number` is called only for a stack that is not cached.
    #[inline(never)]
    pub fn site(&mut self, name: &'static str, number: impl FnOnce() -> u32) -> u32 {
        let local = 0u8;
        let depth = ptr::from_ref(std::hint::black_box(&local)) as usize;
        // A script's lines are part of a site, and differ while the interpreter's own stack does
        // not.
        if python::is_running() {
            return number();
        }
        if self.0.len() == MOST_DEPTHS {
            self.0.clear();
        }
        let known = self.0.entry((name.as_ptr() as usize, depth)).or_default();
        // SAFETY: each slot was on the stack above this depth, and is read only if all the callers
        // inside it are the same.
        let holds = |&(place, address): &(usize, usize)| unsafe { read(place) } == address;
        let is_current = |slots: &ReturnSlots| slots.iter().all(holds);
        if let Some(&(_, site)) =
            known.iter().find(|(slots, _)| slots.as_ref().is_some_and(is_current))
        {
            return site;
        }
        // This comes first, because it releases the ledger's mutex before the slow unwinding.
        let site = number();
        if known.len() < MOST_AT_ONE_DEPTH {
            known.push((return_slots_above(depth), site));
        }
        site
    }
}

/// # Safety
/// `place` is on this thread's stack, in a call that has not returned.
unsafe fn read(place: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<usize>(place).read_volatile() }
}

/// `None` unless every return address lies just below its caller's stack pointer, as on x86-64
/// outside a signal handler.
fn return_slots_above(depth: usize) -> Option<ReturnSlots> {
    unsafe extern "C" fn visit(context: *mut c_void, slots: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live context and the vector that we gave it.
        let (top, address, slots) = unsafe {
            (
                sys::_Unwind_GetCFA(context),
                sys::_Unwind_GetIP(context),
                &mut *slots.cast::<ReturnSlots>(),
            )
        };
        slots.push((top.saturating_sub(size_of::<usize>()), address));
        c_int::from(slots.len() == DEEPEST)
    }
    let mut slots = ReturnSlots::new();
    // SAFETY: `visit` matches the data.
    unsafe { sys::_Unwind_Backtrace(visit, (&raw mut slots).cast()) };
    // The calls inside `site` have returned, and the outermost has no return address.
    let inner = slots.iter().position(|&(place, _)| place > depth)?;
    slots.drain(..inner);
    slots.pop_if(|&mut (_, address)| address == 0);
    // SAFETY: the unwinder has just found a return address there.
    let is_there =
        |&(place, address): &(usize, usize)| place > depth && unsafe { read(place) } == address;
    (!slots.is_empty() && slots.iter().all(is_there)).then_some(slots)
}
