//! Checks a launch, and holds what all its blocks share.

use std::sync::Mutex;

use super::memory::WarpMemory;
use super::{LaneResult, worker};
use crate::address::{WORKSPACE, split};
use crate::code::{LaunchConstant, SharedLayout};
use crate::raw::{OwnedMemory, Plane};
use crate::{Error, Host, KernelFault, KernelId, Launch, LinkedProgram, UndefinedResult};

const MOST_THREADS: u64 = 1024;
/// More shared memory than any GPU has.
const MOST_SHARED: u64 = 1 << 20;

/// GPUs round shared memory up to a unit of at most this size. A kernel that strays into the
/// padding works there, so it must work here too.
const SHARED_UNIT: u64 = 256;

pub struct Grid<'a> {
    pub program: &'a LinkedProgram,
    pub kernel: usize,
    pub launch: &'a Launch<'a>,
    pub host: &'a dyn Host,
    pub blocks: u64,
    pub threads_in_block: u32,
    /// For each warp of a block, the three coordinates of its threads.
    pub threads: Vec<[Plane; 3]>,
    pub shared_size: usize,
    shared_layout: &'a SharedLayout,
    pub parameters: OwnedMemory,
    /// Its size and then a counter, as `cooperative_groups/details/driver_abi.h` lays it out.
    pub workspace: OwnedMemory,
    /// Rust has no 128-bit atomics, so they take this lock. They are atomic only within this
    /// launch.
    pub wide_atomics: Mutex<()>,
}

pub fn launch(
    program: &LinkedProgram,
    kernel: KernelId,
    launch: &Launch,
    host: &dyn Host,
) -> Result<UndefinedResult, Error> {
    let function = &program.functions[kernel.0];
    let count = |size: [u32; 3]| {
        size.into_iter().try_fold(1u64, |all, it| all.checked_mul(it.into())).unwrap_or(0)
    };
    let (blocks, threads_in_block) = (count(launch.grid), count(launch.block));
    let parameter_bytes = function.layout.last().map_or(0, |last| last.end);
    let bad = |why: &str| Err(KernelFault::BadLaunch(why.to_owned()).into());
    if blocks == 0 || !(1..=MOST_THREADS).contains(&threads_in_block) {
        return bad("its grid or its block is empty or too large");
    } else if launch.parameters.len() < parameter_bytes {
        return bad("it has too few bytes of parameters");
    } else if launch.variables.len() != program.variables().len() {
        return bad("it does not have an address for each variable");
    } else if function.header.is_clustered {
        return Err(KernelFault::Lacking(".reqnctapercluster".to_owned()).into());
    }
    program.code(kernel.0)?;
    let shared_layout = program.shared_layout(kernel);
    let shared_size = (shared_layout.dynamic_start + u64::from(launch.dynamic_shared))
        .next_multiple_of(SHARED_UNIT);
    if shared_size > MOST_SHARED {
        return bad("it has too much shared memory");
    }
    worker::run(&Grid {
        program,
        kernel: kernel.0,
        launch,
        host,
        blocks,
        threads_in_block: threads_in_block as u32,
        threads: coordinates(launch.block, threads_in_block as usize),
        shared_size: shared_size as usize,
        shared_layout,
        parameters: OwnedMemory::holding(&launch.parameters[..parameter_bytes]),
        workspace: OwnedMemory::holding(&8u64.to_le_bytes()),
        wide_atomics: Mutex::new(()),
    })
}

fn coordinates(size: [u32; 3], count: usize) -> Vec<[Plane; 3]> {
    let (mut warps, mut next) = (vec![[Plane::default(); 3]; count.div_ceil(32)], [0; 3]);
    for thread in 0..count {
        for (plane, coordinate) in warps[thread / 32].iter_mut().zip(next) {
            plane.0[thread % 32] = coordinate;
        }
        next = match next {
            [x, y, z] if x + 1 < size[0] => [x + 1, y, z],
            [_, y, z] if y + 1 < size[1] => [0, y + 1, z],
            [_, _, z] => [0, 0, z + 1],
        };
    }
    warps
}

impl Grid<'_> {
    pub fn block_at(&self, number: u64) -> [u32; 3] {
        let [width, height, _] = self.launch.grid.map(u64::from);
        [number % width, number / width % height, number / width / height].map(|it| it as u32)
    }

    pub fn multiprocessor_of(&self, [x, y, z]: [u32; 3]) -> u32 {
        let [width, height, _] = self.launch.grid;
        let number = z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x);
        number % self.launch.multiprocessors.max(1)
    }

    /// If reading the constant faults, the fault is reported in `lane`.
    pub fn constant(
        &self,
        constant: LaunchConstant,
        lane: usize,
        memory: &mut WarpMemory,
    ) -> LaneResult<Plane> {
        let launch = self.launch;
        let word = match constant {
            LaunchConstant::Lanes(numbers) => {
                return Ok(Plane(numbers.map(|number| number as u32)));
            }
            LaunchConstant::Word(word) => word,
            LaunchConstant::BlockSize(axis) => launch.block[usize::from(axis)],
            LaunchConstant::GridSize(axis) => launch.grid[usize::from(axis)],
            LaunchConstant::DynamicShared => launch.dynamic_shared,
            LaunchConstant::TotalShared => self.shared_size as u32,
            LaunchConstant::Multiprocessors => launch.multiprocessors.max(1),
            LaunchConstant::Workspace { high } if launch.cooperative => {
                split(WORKSPACE)[usize::from(high)]
            }
            LaunchConstant::Workspace { .. } => 0,
            LaunchConstant::Parameter(offset) => {
                let bytes = launch.parameters[offset as usize..].iter().take(4);
                bytes.rfold(0, |word, &byte| word << 8 | u32::from(byte))
            }
            LaunchConstant::Address { variable, high } => {
                split(launch.variables[variable as usize])[usize::from(high)]
            }
            LaunchConstant::Content { variable, offset } => {
                let address = launch.variables[variable as usize].wrapping_add(offset.into());
                memory.read(lane, address, 4)?[0]
            }
            LaunchConstant::Shared(name) => self.shared_layout.offset(name),
        };
        Ok(Plane([word; 32]))
    }
}
