//! Keeps a fork from overlapping the loading of the runtime. A child that was forked in the middle
//! would find the library listed but not relocated, and crash in it.
//!
//! Each side waits for a limited time, because the other may be waiting for a lock that it holds.

use core::ffi::c_int;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

const MOST_MILLISECONDS: u32 = 2000;

static LOADS: AtomicU32 = AtomicU32::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

type Handler = extern "C" fn();

unsafe extern "C" {
    safe fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> c_int;
    safe fn usleep(microseconds: u32) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER: Handler = register;

extern "C" fn register() {
    extern "C" fn before() {
        FORKS.fetch_add(1, SeqCst);
        wait_out(&LOADS);
    }
    extern "C" fn parent() {
        FORKS.fetch_sub(1, SeqCst);
    }
    extern "C" fn child() {
        FORKS.store(0, SeqCst);
        LOADS.store(0, SeqCst);
    }
    pthread_atfork(before, parent, child);
}

fn wait_out(count: &AtomicU32) {
    let mut left = MOST_MILLISECONDS;
    while left > 0 && count.load(SeqCst) > 0 {
        usleep(1000);
        left -= 1;
    }
}

pub fn apart_from_forks(load: impl FnOnce() -> bool) -> bool {
    LOADS.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) > 0 {
        LOADS.fetch_sub(1, SeqCst);
        wait_out(&FORKS);
        LOADS.fetch_add(1, SeqCst);
    }
    let is_loaded = load();
    LOADS.fetch_sub(1, SeqCst);
    // A fork that began before the load will not take the new library's locks, so wait for it to
    // end.
    wait_out(&FORKS);
    is_loaded
}
