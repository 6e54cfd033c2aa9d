//! `printf`, `assert`, `malloc` and `free`, and the rare accesses that are too wide for an opcode.

use std::sync::PoisonError;

use super::execute::WarpContext;
use super::frame::Frame;
use super::memory::WarpMemory;
use super::{LaneResult, lanes, printf};
use crate::address::{join, split};
use crate::code::{ControlSite, HostService};
use crate::{KernelFault, StateSpace};

/// A longer string is cut.
const LONGEST_STRING: u64 = 1 << 20;

#[inline(never)]
pub fn serve(
    service: HostService,
    site: &ControlSite,
    frame: &mut Frame,
    mask: u32,
    context: &mut WarpContext,
) -> LaneResult {
    for lane in lanes(mask) {
        let mut arguments = [0; 11];
        for (argument, &slot) in arguments.iter_mut().zip(&site.sources) {
            *argument = frame.plane(slot).0[lane];
        }
        let results = serve_lane(service, arguments, lane, context)?;
        for (&slot, word) in site.results.iter().zip(results) {
            frame.planes[usize::from(slot)].0[lane] = word;
        }
    }
    Ok(())
}

fn serve_lane(
    service: HostService,
    words: [u32; 11],
    lane: usize,
    context: &mut WarpContext,
) -> LaneResult<[u32; 4]> {
    let (host, memory) = (context.grid.host, &mut context.memory);
    let wide = |index: usize| join(words[index], words[index + 1]);
    let mut result = 0;
    match service {
        HostService::Print if wide(0) == 0 => result = u64::MAX,
        HostService::Print => {
            let (text, count) = printf::format(wide(0), wide(2), lane, memory)?;
            host.print(&text);
            result = count;
        }
        HostService::Assert => {
            let mut text = |index| {
                Ok(String::from_utf8_lossy(&string(wide(index), lane, memory)?).into_owned())
            };
            let [claim, file, function]: [LaneResult<String>; 3] = [text(0), text(2), text(5)];
            let (claim, file, function, line) = (claim?, file?, function?, words[4]);
            let [x, y, z] = context.block;
            let [i, j, k] = context.grid.threads[context.warp].each_ref().map(|axis| axis.0[lane]);
            let place = format!("block: [{x},{y},{z}], thread: [{i},{j},{k}]");
            let text = format!("{file}:{line}: {function}: {place} Assertion `{claim}` failed.");
            return Err(KernelFault::Assert(text).in_lane(lane));
        }
        HostService::Malloc => result = host.malloc(wide(0)),
        HostService::Free if wide(0) == 0 || host.free(wide(0)) => {}
        HostService::Free => {
            return Err(KernelFault::IllegalAddress {
                space: StateSpace::Global,
                address: wide(0),
                write: true,
            }
            .in_lane(lane));
        }
        HostService::Swap128 => return swap_128(words, lane, context),
        HostService::Copy => copy(wide(0), wide(2), words[4].into(), lane, memory)?,
    }
    let [low, high] = split(result);
    Ok([low, high, 0, 0])
}

fn swap_128(words: [u32; 11], lane: usize, context: &mut WarpContext) -> LaneResult<[u32; 4]> {
    let [low, high, _, _, _, _, new @ .., compares] = words;
    let _held = context.grid.wide_atomics.lock().unwrap_or_else(PoisonError::into_inner);
    let old = context.memory.read(lane, join(low, high), 16)?;
    if compares == 0 || old == words[2..6] {
        context.memory.write(lane, join(low, high), 16, new)?;
    }
    Ok(old)
}

fn copy(
    mut to: u64,
    mut from: u64,
    mut left: u64,
    lane: usize,
    memory: &mut WarpMemory,
) -> LaneResult {
    while left > 0 {
        let bytes = 1 << (to | from).trailing_zeros().min(left.ilog2()).min(4);
        let words = memory.read(lane, from, bytes as usize)?;
        memory.write(lane, to, bytes as usize, words)?;
        (to, from, left) = (to.wrapping_add(bytes), from.wrapping_add(bytes), left - bytes);
    }
    Ok(())
}

pub fn string(address: u64, lane: usize, memory: &mut WarpMemory) -> LaneResult<Vec<u8>> {
    string_up_to(address, LONGEST_STRING, lane, memory)
}

pub fn string_up_to(
    address: u64,
    most: u64,
    lane: usize,
    memory: &mut WarpMemory,
) -> LaneResult<Vec<u8>> {
    let mut bytes = Vec::new();
    for offset in 0..most.min(LONGEST_STRING) {
        match memory.read(lane, address.wrapping_add(offset), 1)?[0] {
            0 => break,
            byte => bytes.push(byte as u8),
        }
    }
    Ok(bytes)
}
