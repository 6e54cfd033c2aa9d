//! Launches, kernel nodes and a kernel's attributes.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use tightfit_cuda_abi::{Code, INVALID_VALUE, KernelNode, Ptr, Raw, Status, ask};

use crate::call::RuntimeCall;
use crate::driver::*;
use crate::errors::{INVALID_CONFIGURATION, MISSING_CONFIGURATION};
use crate::{code, device};

/// Each kind goes to the same driver function that NVIDIA's runtime uses, so that a launch is
/// recorded under one name, dry or on a GPU.
#[derive(Clone, Copy)]
enum LaunchKind {
    Plain,
    Cooperative,
    Configured,
}

/// The driver's number for each field of `cudaFuncAttributes`.
const SIZES: [u32; 3] = [1, 2, 3];
const NUMBERS: [u32; 13] = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14];

thread_local! {
    /// The configurations of `<<<…>>>`. They nest, because evaluating an argument can launch a
    /// kernel.
    static PUSHED: ManuallyDrop<RefCell<Vec<Config>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

impl Config {
    /// Within the limits that every card since compute capability 3.0 has.
    fn has_possible_shape(&self) -> bool {
        let within = |sizes: Dimensions, limits: [u32; 3]| {
            sizes.0.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
        };
        within(self.grid, [i32::MAX as u32, 65535, 65535])
            && within(self.block, [1024, 1024, 64])
            && self.block.0.iter().product::<u32>() <= 1024
    }

    /// # Safety
    /// `arguments` has a pointer to each of the kernel's arguments.
    #[inline]
    unsafe fn launch(
        mut self,
        call: RuntimeCall,
        kind: LaunchKind,
        host: Raw,
        arguments: Ptr<Raw>,
    ) -> Status {
        device::enter()?;
        let kernel = code::kernel(host)?;
        self.stream = call.stream(self.stream);
        let shared = u32::try_from(self.shared).map_err(|_| INVALID_VALUE)?;
        let ([x, y, z], [i, j, k], stream) = (self.grid.0, self.block.0, self.stream);
        // SAFETY: the caller's promise.
        let status = unsafe {
            match kind {
                LaunchKind::Plain => {
                    cuLaunchKernel(kernel, x, y, z, i, j, k, shared, stream, arguments, Ptr::NULL)
                }
                LaunchKind::Cooperative => {
                    cuLaunchCooperativeKernel(kernel, x, y, z, i, j, k, shared, stream, arguments)
                }
                LaunchKind::Configured => {
                    cuLaunchKernelEx((&mut self).into(), kernel, arguments, Ptr::NULL)
                }
            }
        };
        status.map_err(|code| {
            if code == INVALID_VALUE && !self.has_possible_shape() {
                INVALID_CONFIGURATION
            } else {
                code
            }
        })
    }
}

/// The node, with its host function replaced by the driver's kernel.
fn resolved(node: Ptr<KernelNode>) -> Result<KernelNode, Code> {
    device::enter()?;
    let node = node.get()?;
    Ok(KernelNode { function: code::kernel(node.function)?, ..node })
}

functions! {
    __cudaPushCallConfiguration(call, grid: Dimensions, block: Dimensions, shared: usize, stream: Raw) {
        let config = Config { grid, block, shared, stream, ..Config::default() };
        PUSHED.with(|pushed| pushed.borrow_mut().push(config));
        Ok(())
    }

    __cudaPopCallConfiguration(call, grid: Ptr<Dimensions>, block: Ptr<Dimensions>, shared: Ptr<usize>, stream: Ptr<Raw>) {
        let config = PUSHED.with(|pushed| pushed.borrow_mut().pop()).ok_or(MISSING_CONFIGURATION)?;
        grid.set(config.grid).and(block.set(config.block))?;
        shared.set(config.shared).and(stream.set(config.stream))
    }

    cudaLaunchCooperativeKernel(call, host: Raw, grid: Dimensions, block: Dimensions, arguments: Ptr<Raw>, shared: usize, stream: Raw) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { Config { grid, block, shared, stream, ..Config::default() }.launch(call, LaunchKind::Cooperative, host, arguments) }
    }

    cudaLaunchKernel | __cudaLaunchKernel
    (call, host: Raw, grid: Dimensions, block: Dimensions, arguments: Ptr<Raw>, shared: usize, stream: Raw) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { Config { grid, block, shared, stream, ..Config::default() }.launch(call, LaunchKind::Plain, host, arguments) }
    }

    cudaLaunchKernelExC(call, config: Ptr<Config>, host: Raw, arguments: Ptr<Raw>) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { config.get()?.launch(call, LaunchKind::Configured, host, arguments) }
    }

    cudaGraphAddKernelNode(call, out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { cuGraphAddKernelNode(out, graph, after, count, (&mut resolved(kernel)?).into()) }
    }

    cudaGraphKernelNodeSetParams(call, node: Raw, kernel: Ptr<KernelNode>) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { cuGraphKernelNodeSetParams(node, (&mut resolved(kernel)?).into()) }
    }

    cudaGraphExecKernelNodeSetParams(call, executable: Raw, node: Raw, kernel: Ptr<KernelNode>) {
        // SAFETY: the program passed these arguments for this kernel.
        unsafe { cuGraphExecKernelNodeSetParams(executable, node, (&mut resolved(kernel)?).into()) }
    }

    cudaGraphKernelNodeGetParams(call, node: Raw, out: Ptr<KernelNode>) {
        let kernel = ask(|kernel| cuGraphKernelNodeGetParams(node, kernel))?;
        out.set(KernelNode { function: code::host_function(kernel.function), ..kernel })
    }

    cudaFuncGetAttributes(call, out: Ptr<i32>, host: Raw) {
        tightfit_cuda_abi::require(!out.is_null(), INVALID_VALUE)?;
        device::enter()?;
        let function = code::function(host)?;
        let value = |which| ask(|value| cuFuncGetAttribute(value, which, function));
        // The structure as words: three `size_t`, the numbers, and then reserved ones.
        let sizes = SIZES.into_iter().flat_map(|which| [value(which), Ok(0)]);
        let words = sizes.chain(NUMBERS.map(value)).chain(std::iter::repeat(Ok(0)));
        // SAFETY: the program's headers gave the structure this size.
        let places = unsafe { out.each(if call.major() < 12 { 14 } else { 36 }) };
        places.zip(words).try_for_each(|(place, word)| place.set(word?))
    }
}
