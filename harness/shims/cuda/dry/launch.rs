//! Launches of kernels, and the calls of libraries that stand for them.

use std::slice;
use std::sync::Arc;

use tightfit_cuda_abi::{
    Code, Geometry, INVALID_VALUE, KernelNode, KernelNode2, LaunchConfig, Ptr, Raw, Status,
};

use tightfit_model::occupancy::THREADS_PER_BLOCK;

use crate::code::{self, Function};
use crate::context::{self, Context, current};
use crate::graph::Work;
use crate::name::Name;
use crate::stream::Stream;
use crate::{compute, computes, initialised, lone, queue, reach, require};

pub const CALL: &str = "cuLaunchKernel";

/// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`.
pub const COOPERATIVE: u32 = 2;

const CLUSTER: u32 = 4;

/// The keys in a launch's `extra`.
const BUFFER_POINTER: Raw = 1;
const BUFFER_SIZE: Raw = 2;

/// A launch that is made later, with its own copy of the arguments.
pub struct Launch {
    pub function: &'static Function,
    context: context::Handle,
    /// Its `arguments` are `_pointers`.
    pub node: KernelNode2,
    /// Whether all of its blocks must be resident at once.
    pub is_cooperative: bool,
    pub parameters: Vec<u8>,
    _pointers: Vec<Raw>,
}

/// A library's call that would compute, with all that it was given.
pub struct LibraryCall {
    name: &'static Name,
    call: &'static str,
    words: Vec<Raw>,
}

/// Gives `visit` each argument's offset in the parameter block, and its bytes. The program passes
/// either a pointer for each, or one block in `extra`.
#[inline]
fn arguments(
    function: &Function,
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

/// Makes unknown what the kernel could have written.
#[inline]
fn skip(function: &Function, node: &KernelNode, context: &'static Context) -> Status {
    arguments(function, node, |_, bytes| reach::through_words(bytes, function.name, CALL))?;
    if let Some(variables) = function.variables(context)? {
        reach::through(variables, function.name, CALL);
    }
    function.name.count_launch();
    Ok(())
}

impl Launch {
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

    pub fn perform(&self, waiting: &(dyn Fn() + Sync)) -> Status {
        let context = self.context.map_or_else(current, Ok)?;
        context.has_run(self.function.code.runtime);
        match computes() {
            true => compute::run(self, context, waiting),
            false if lone::is_wanted() && lone::run(self).is_some() => Ok(()),
            false => skip(self.function, &self.node.first, context),
        }
    }
}

impl LibraryCall {
    pub fn perform(&self) {
        let may_point = crate::space::pointer_test();
        for &word in self.words.iter().filter(|&&word| may_point(word)) {
            reach::through(word, self.name, self.call);
        }
        self.name.count_launch();
    }
}

#[inline]
fn launch(node: KernelNode, stream: Stream, is_cooperative: bool) -> Status {
    let (context, function) = (current()?, code::given(node.function)?);
    let Geometry { grid: [x, y, z], shared, .. } = node.geometry;
    let threads = node.geometry.threads();
    let grid = (1..1 << 31).contains(&x) && (1..1 << 16).contains(&y) && (1..1 << 16).contains(&z);
    require(grid && (1..=THREADS_PER_BLOCK).contains(&threads), INVALID_VALUE)?;
    require(shared <= function.most_dynamic_shared(), INVALID_VALUE)?;
    if !queue::is_in_use() && !stream.is_capturing() && !lone::applies(node.geometry) {
        context.has_run(function.code.runtime);
        return skip(function, &node, context);
    }
    let launch = Launch::new(node.into(), is_cooperative)?;
    if computes() {
        compute::check(&launch, context)?;
    }
    stream.submit(Work::Kernel(launch))
}

#[inline]
fn configured(
    config: LaunchConfig,
    stream: Stream,
    [function, arguments, extra]: [Raw; 3],
) -> Status {
    let node = KernelNode { function, geometry: config.geometry, arguments, extra };
    // The engine has no clusters, and a kernel that is launched in them would read wrong numbers.
    if computes()
        && config.attribute(CLUSTER).is_some_and(|size| size[..3].iter().any(|&it| it > 1))
    {
        let name = &code::given(function)?.name.text;
        let code = compute::give_up(CALL, name, "tightfit lacks clusters of blocks");
        current()?.fail(code);
        return Err(code);
    }
    launch(node, stream, config.attribute(COOPERATIVE).is_some_and(|value| value[0] != 0))
}

on_either_default! { |meant|
    cuLaunchKernel / cuLaunchKernel_ptsz
    (function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Raw, extra: Raw) {
        let geometry = Geometry { grid: [x, y, z], block: [i, j, k], shared };
        launch(KernelNode { function, geometry, arguments, extra }, meant(stream), false)
    }

    cuLaunchCooperativeKernel / cuLaunchCooperativeKernel_ptsz
    (function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Raw) {
        let geometry = Geometry { grid: [x, y, z], block: [i, j, k], shared };
        launch(KernelNode { function, geometry, arguments, extra: 0 }, meant(stream), true)
    }

    cuLaunchKernelEx / cuLaunchKernelEx_ptsz
    (config: Ptr<LaunchConfig>, function: Raw, arguments: Raw, extra: Raw) {
        configured(config.get()?, meant(config.get()?.stream), [function, arguments, extra])
    }
}

// For the libraries' stand-ins.
exports! {
    after initialised;

    tightfit_skip_call(call: Ptr<&'static str>, words: Ptr<Raw>, count: usize, stream: Raw) {
        let (call, words) = (call.get()?, crate::graph::handles(words, count)?);
        if computes() {
            let code = compute::give_up(call, call, "tightfit's stand-ins for NVIDIA's libraries compute nothing");
            current()?.fail(code);
            return Err(code);
        }
        let call = LibraryCall { name: Name::of(call)?, call, words };
        Stream::legacy(stream).submit(Work::Library(Arc::new(call)))
    }
}
