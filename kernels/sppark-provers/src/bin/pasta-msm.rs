//! One multi-scalar multiplication on the Pallas curve, of 2^N points.

use std::alloc::{Layout, alloc_zeroed};
use std::slice;

/// Zeros that take no host memory. The library sizes its work by the count alone.
///
/// # Safety
/// Zeros are a valid `T`.
unsafe fn zeros<T>(count: usize) -> &'static [T] {
    let layout = Layout::array::<T>(count).expect("the size fits in memory");
    // SAFETY: the layout is not empty, the memory is never freed, and the caller's promise.
    unsafe {
        let start = alloc_zeroed(layout);
        assert!(!start.is_null(), "the host has no room for {count} elements");
        slice::from_raw_parts(start.cast(), count)
    }
}

fn main() {
    let size = std::env::args().nth(1).and_then(|size| size.parse::<u32>().ok());
    let size =
        size.filter(|size| (16..=30).contains(size)).expect("usage: pasta-msm N, from 16 to 30");
    // SAFETY: zeros are the point at infinity, and the scalar 0.
    let (points, scalars) = unsafe { (zeros(1 << size), zeros(1 << size)) };
    pasta_msm::pallas(points, scalars);
    println!("multiplied 2^{size} points");
}
