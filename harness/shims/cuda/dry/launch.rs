//! A launch's arguments: reading them, saving them for later, and skipping the launch.

use std::slice;
use std::sync::Arc;

use tightfit_cuda_abi::{Code, INVALID_VALUE, KernelNode, KernelNode2, Raw, Status};

use crate::code::{self, DryFunction};
use crate::context::{self, Context, current};
use crate::{require, unknown};

pub const CALL: &str = "cuLaunchKernel";

/// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`.
pub const COOPERATIVE: u32 = 2;

/// The keys in a launch's `extra`.
const BUFFER_POINTER: Raw = 1;
const BUFFER_SIZE: Raw = 2;

/// A launch that is made later, with its own copy of the arguments.
pub struct SavedLaunch {
    pub function: &'static DryFunction,
    pub context: context::ContextHandle,
    /// The node's `arguments` point to `_pointers`, which point into `parameters`.
    pub node: KernelNode2,
    /// Whether all of its blocks must be resident at once.
    pub is_cooperative: bool,
    pub parameters: Vec<u8>,
    _pointers: Vec<Raw>,
}

/// Gives `visit` each argument's offset in the parameter block, and its bytes. The program passes
/// either a pointer for each, or one block in `extra`.
#[inline]
fn arguments(
    function: &DryFunction,
    node: &KernelNode,
    mut visit: impl FnMut(usize, &[u8]),
) -> Status {
    let parameters = &function.code.parameters;
    let bytes = |start: Raw, size: usize| {
        require(start != 0, INVALID_VALUE)?;
        // SAFETY: the program gave an argument of the size that the kernel declares, or states one.
        Ok::<_, Code>(unsafe { slice::from_raw_parts(start as *const u8, size) })
    };
    // SAFETY: `arguments` has a word for each parameter, and `extra` has pairs up to a zero.
    let word = |array: Raw, at: usize| unsafe { (array as *const Raw).add(at).read_unaligned() };
    if node.arguments != 0 || parameters.is_empty() {
        for (at, parameter) in parameters.iter().enumerate() {
            let start = word(node.arguments, at);
            visit(parameter.offset as usize, bytes(start, parameter.size as usize)?);
        }
        return Ok(());
    }
    require(node.extra != 0, INVALID_VALUE)?;
    let value = |key| {
        let mut places = (0..).step_by(2).take_while(|&at| word(node.extra, at) != 0);
        let found = places.find(|&at| word(node.extra, at) == key);
        found.map(|at| word(node.extra, at + 1)).filter(|&value| value != 0).ok_or(INVALID_VALUE)
    };
    let size = word(value(BUFFER_SIZE)?, 0).min(function.parameter_size());
    visit(0, bytes(value(BUFFER_POINTER)?, size)?);
    Ok(())
}

/// Skips a launch: whatever the kernel could have written becomes unknown.
#[inline]
pub fn skip(function: &DryFunction, node: &KernelNode, context: &'static Context) -> Status {
    arguments(function, node, |_, bytes| unknown::mark_from_parameter(bytes, function.name, CALL))?;
    if let Some(variables) = function.variables(context)? {
        unknown::mark_from_pointer(variables, function.name, CALL);
    }
    function.name.count_launch();
    Ok(())
}

impl SavedLaunch {
    pub fn new(mut node: KernelNode2, is_cooperative: bool) -> Result<Arc<Self>, Code> {
        let function = code::given(node.function())?;
        let mut parameters = vec![0; function.parameter_size()];
        arguments(function, &node.first, |offset, bytes| {
            parameters[offset..][..bytes.len()].copy_from_slice(bytes);
        })?;
        let offsets = function.code.parameters.iter().map(|it| it.offset as usize);
        let pointers: Vec<_> = offsets.map(|offset| parameters.as_ptr().addr() + offset).collect();
        (node.first.arguments, node.first.extra) = (pointers.as_ptr().addr(), 0);
        let context = context::given(node.context).ok().flatten().or(current().ok());
        Ok(Arc::new(Self {
            function,
            context,
            node,
            is_cooperative,
            parameters,
            _pointers: pointers,
        }))
    }
}
