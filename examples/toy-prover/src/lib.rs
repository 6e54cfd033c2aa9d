//! Squares a column of a trace on the GPU. Nothing in `src` knows of tightfit.

use std::error::Error;
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const SOURCE: &str = "kernel void square(global const ulong *column, global ulong *squares) {
    size_t row = get_global_id(0);
    squares[row] = column[row] * column[row];
}";

/// The rows of a trace that holds `values`: the next power of two.
pub fn rows_for(values: usize) -> usize {
    values.next_power_of_two()
}

/// Squares `values`, in a trace of `rows` rows.
///
/// ```
/// assert_eq!(toy_prover::square(&[5], 4).unwrap(), [25]);
/// ```
pub fn square(values: &[u64], rows: usize) -> Result<Vec<u64>, Box<dyn Error>> {
    assert!(values.len() <= rows);
    let device = *get_all_devices(CL_DEVICE_TYPE_GPU)?.first().ok_or("there is no GPU")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "")?;
    let kernel = Kernel::create(&program, "square")?;
    let mut result = vec![0; values.len()];
    // SAFETY: both buffers have `rows` elements, and no transfer or launch goes past `values`.
    unsafe {
        let mut column = Buffer::<u64>::create(&context, CL_MEM_READ_WRITE, rows, null_mut())?;
        let squares = Buffer::<u64>::create(&context, CL_MEM_READ_WRITE, rows, null_mut())?;
        queue.enqueue_write_buffer(&mut column, CL_BLOCKING, 0, values, &[])?;
        ExecuteKernel::new(&kernel)
            .set_arg(&column)
            .set_arg(&squares)
            .set_global_work_size(values.len())
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&squares, CL_BLOCKING, 0, &mut result, &[])?;
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    #[test]
    fn rows_are_a_power_of_two() {
        assert_eq!(super::rows_for(1000), 1024);
    }

    #[test]
    fn squares_are_right() {
        assert_eq!(super::square(&[2, 3, 4], 1 << 23).unwrap(), [4, 9, 16]);
    }
}
