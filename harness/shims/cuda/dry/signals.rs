//! The stream operations that write a word of memory, or wait for one.

use tightfit_cuda_abi::{Address, FillShape, INVALID_VALUE, Ptr, Raw, Status};

use crate::stream::StreamId;
use crate::transfer::Transfer;
use crate::work::{StreamWork, Wait};
use crate::{initialised, require};

/// `CUstreamBatchMemOpParams`.
#[repr(C)]
#[derive(Clone, Copy)]
struct MemoryOperation {
    kind: u32,
    address: Address,
    value: u64,
    flags: u32,
    rest: [u64; 2],
}

/// The upper half is written first, because a reader usually polls the lower.
fn write(stream: StreamId, address: Address, value: u64, size: usize) -> Status {
    for at in (0..size).step_by(4).rev() {
        let (to, value) = (address.wrapping_add(at), (value >> (8 * at)) as u32);
        let shape = FillShape { to, pitch: 0, value, element: 4, width: 1, height: 1 };
        stream.submit(StreamWork::Transfer(Transfer::fill(shape)?))?;
    }
    Ok(())
}

fn wait(stream: StreamId, address: Address, value: u64, size: usize, flags: u32) -> Status {
    require(address.is_multiple_of(size), INVALID_VALUE)?;
    stream.submit(StreamWork::Wait(Wait { address, value, size, flags }))
}

on_either_default! { |to_stream|
    cuStreamWriteValue32 | cuStreamWriteValue32_v2 / cuStreamWriteValue32_ptsz | cuStreamWriteValue32_v2_ptsz
    (stream: Raw, address: Address, value: u32) {
        write(to_stream(stream), address, value.into(), 4)
    }

    cuStreamWriteValue64 | cuStreamWriteValue64_v2 / cuStreamWriteValue64_ptsz | cuStreamWriteValue64_v2_ptsz
    (stream: Raw, address: Address, value: u64) {
        write(to_stream(stream), address, value, 8)
    }

    cuStreamWaitValue32 | cuStreamWaitValue32_v2 / cuStreamWaitValue32_ptsz | cuStreamWaitValue32_v2_ptsz
    (stream: Raw, address: Address, value: u32, flags: u32) {
        wait(to_stream(stream), address, value.into(), 4, flags)
    }

    cuStreamWaitValue64 | cuStreamWaitValue64_v2 / cuStreamWaitValue64_ptsz | cuStreamWaitValue64_v2_ptsz
    (stream: Raw, address: Address, value: u64, flags: u32) {
        wait(to_stream(stream), address, value, 8, flags)
    }

    cuStreamBatchMemOp | cuStreamBatchMemOp_v2 / cuStreamBatchMemOp_ptsz | cuStreamBatchMemOp_v2_ptsz
    (stream: Raw, count: u32, operations: Ptr<MemoryOperation>) {
        // SAFETY: the program gave that many.
        for operation in unsafe { operations.each(count as usize) } {
            let MemoryOperation { kind, address, value, flags, .. } = operation.get()?;
            match kind {
                1 => wait(to_stream(stream), address, value, 4, flags),
                2 => write(to_stream(stream), address, value, 4),
                4 => wait(to_stream(stream), address, value, 8, flags),
                5 => write(to_stream(stream), address, value, 8),
                // A flush and a barrier. Work is done in order anyway.
                3 | 6 => Ok(()),
                _ => Err(INVALID_VALUE),
            }?;
        }
        Ok(())
    }
}
