//! The names of kernels and library calls, for counting launches and explaining unknown bytes.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use tightfit_client::run;
use tightfit_cuda_abi::{Code, NO_DEVICE, note};
use tightfit_model::Note;

use crate::arena::Arena;
use crate::lock;

pub struct KernelName {
    pub text: String,
    launches: &'static AtomicU64,
    /// Whether the trace already says that the host read bytes which this kernel could have
    /// written.
    is_noted: AtomicBool,
}

static NAMES: Arena<KernelName> = Arena::new();
static BY_TEXT: Mutex<BTreeMap<&str, &KernelName>> = Mutex::new(BTreeMap::new());

/// The last kernel that could have written some buffers. A launch sets it with no lock.
#[derive(Default)]
pub struct LastWriter(AtomicUsize);

impl KernelName {
    pub fn of(text: &str) -> Result<&'static Self, Code> {
        let mut known = lock(&BY_TEXT);
        if let Some(name) = known.get(text) {
            return Ok(name);
        }
        let launches = run().ok_or(NO_DEVICE)?.launches_of(text);
        let name = NAMES.add(Self { text: text.to_owned(), launches, is_noted: false.into() })?;
        known.insert(&name.text, name);
        Ok(name)
    }

    pub fn is_noted(&self) -> bool {
        self.is_noted.load(Relaxed)
    }

    #[inline]
    pub fn count_launch(&self) {
        self.launches.fetch_add(1, Relaxed);
    }
}

impl LastWriter {
    pub fn get(&self) -> Option<&'static KernelName> {
        NAMES.get(self.0.load(Relaxed))
    }

    #[inline]
    pub fn set(&self, name: &'static KernelName) {
        // Skipping a needless store keeps threads that launch the same kernel from contending.
        if self.0.load(Relaxed) != ptr::from_ref(name).addr() {
            self.0.store(ptr::from_ref(name).addr(), Relaxed);
        }
    }
}

/// Records that the host is about to read unknown bytes. This takes the shim's lock, so the caller
/// must hold none of the driver's.
pub fn note_reading(call: &'static str, writer: Option<&KernelName>) {
    if !writer.is_some_and(KernelName::is_noted) {
        note(call, Note::ReadUnknown { kernel: writer.map(|name| name.text.clone()) });
        if let Some(name) = writer {
            name.is_noted.store(true, Relaxed);
        }
    }
}
