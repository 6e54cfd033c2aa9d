//! Computes a kernel of one thread in a dry run, if it uses only small buffers whose bytes are
//! known. Some runtimes use such a kernel to ask their own device code for a size.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tightfit_cuda_abi::{Address, Geometry};
use tightfit_ptx::{Host, Region};

use crate::contents::Content;
use crate::launch::SavedLaunch;
use crate::space::{self, RegionKind};
use crate::{computes_single_threads, lock, pages, transfer};

const LARGEST_BUFFER: usize = 64 << 10;
const LONGEST: Duration = Duration::from_secs(1);

#[inline]
pub fn applies(geometry: Geometry) -> bool {
    geometry.grid == [1; 3] && geometry.block == [1; 3] && computes_single_threads()
}

/// A buffer's start, its bytes before the launch, and those that the kernel works on.
type ScratchBuffer = (Address, Vec<u8>, Vec<u8>);

struct ScratchHost {
    buffers: Mutex<Vec<ScratchBuffer>>,
    started: Instant,
    wanted_the_heap: AtomicBool,
}

fn known_buffer(address: Address) -> Option<(Address, Vec<u8>)> {
    let mut space = space::open();
    let (start, region) = space.containing(address).ok()?;
    let (size, mut pieces, mut bytes) = (region.size, Vec::new(), Vec::new());
    if size > LARGEST_BUFFER || !matches!(region.used_as, RegionKind::Plain | RegionKind::Pooled) {
        return None;
    }
    space.buffer(start)?.contents.read(start, size, &mut pieces);
    for (size, content) in pieces {
        let at = bytes.len();
        bytes.resize(at + size, 0);
        match content {
            Content::Bytes(upload, from) => {
                bytes[at..].copy_from_slice(&upload.bytes()[from..][..size])
            }
            Content::Pattern(pattern) => pages::fill(&mut bytes[at..], pattern),
            Content::Unknown(_) => return None,
        }
    }
    Some((start, bytes))
}

impl Host for ScratchHost {
    fn region(&self, address: u64) -> Option<Region<'_>> {
        let (start, bytes) = known_buffer(address as Address)?;
        let mut buffers = lock(&self.buffers);
        if buffers.iter().all(|buffer| buffer.0 != start) {
            buffers.push((start, bytes.clone(), bytes));
        }
        let (_, _, bytes) = buffers.iter_mut().find(|buffer| buffer.0 == start)?;
        // SAFETY: these bytes stay where they are, and nothing else touches them, until the launch
        // ends.
        Some(unsafe { Region::new(start as u64, bytes.as_mut_ptr(), bytes.len() as u64, true) })
    }

    fn malloc(&self, _: u64) -> u64 {
        self.wanted_the_heap.store(true, Relaxed);
        0
    }

    fn should_stop(&self) -> bool {
        self.started.elapsed() > LONGEST
    }
}

/// `None` if the kernel must be skipped after all. That includes a kernel that changes nothing,
/// which may be a stub for another architecture.
pub fn run(launch: &SavedLaunch) -> Option<()> {
    let (ptx, geometry) = (launch.function.ptx()?, launch.node.first.geometry);
    let program = ptx.program.as_ref().ok()?;
    // The module's variables may be unknown, so they are put at address 0, where any use faults.
    let variables = vec![0; program.variables().len()];
    let shape = tightfit_ptx::Launch {
        dynamic_shared: geometry.shared,
        grid: geometry.grid,
        block: geometry.block,
        parameters: &launch.parameters,
        variables: &variables,
        ..Default::default()
    };
    let (buffers, wanted_the_heap) = Default::default();
    let scratch = ScratchHost { buffers, started: Instant::now(), wanted_the_heap };
    program.launch(program.kernel(&launch.function.name.text)?, &shape, &scratch).ok()?;
    let buffers = lock(&scratch.buffers);
    if scratch.wanted_the_heap.load(Relaxed) || buffers.iter().all(|(_, old, new)| old == new) {
        return None;
    }
    for (start, _, bytes) in buffers.iter() {
        transfer::initialise(*start, bytes.len(), Some(bytes)).ok()?;
    }
    launch.function.name.count_launch();
    Some(())
}
