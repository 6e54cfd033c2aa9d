//! Totals each function's frame, and its use of `printf` and `malloc`, over everything that it
//! calls.

use tightfit_model::{Bytes, DeviceRuntime};

/// The node that every indirect call points to. Its callees are all the functions whose address is
/// taken.
pub(super) const INDIRECT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CallNeeds {
    pub frame: Bytes,
    pub runtime: DeviceRuntime,
}

#[derive(Clone, Debug)]
pub(super) struct CallNode {
    pub own: CallNeeds,
    /// Positions in the module's list of functions.
    pub callees: Vec<usize>,
    /// A callee that is a kernel is launched and not called, so it has a stack of its own.
    pub is_kernel: bool,
}

impl CallNeeds {
    const NONE: Self = Self { frame: Bytes::ZERO, runtime: DeviceRuntime::None };
}

impl Default for CallNode {
    fn default() -> Self {
        Self { own: CallNeeds::NONE, callees: Vec::new(), is_kernel: false }
    }
}

/// The driver's service that a call to this external function needs.
pub(super) fn runtime_of(external: &[u8]) -> DeviceRuntime {
    match external {
        b"vprintf" => DeviceRuntime::Printf,
        b"malloc" | b"free" | b"__nv_aligned_device_malloc" => DeviceRuntime::Malloc,
        _ => DeviceRuntime::None,
    }
}

/// Each function's own frame plus its deepest callee's. As in `ptxas`, recursion adds nothing: the
/// program has to set the stack limit for it.
pub(super) fn needs(functions: &[CallNode]) -> Vec<CallNeeds> {
    #[derive(Clone, Copy, PartialEq)]
    enum VisitState {
        Unseen,
        Open,
        Done,
    }
    let mut visits = vec![VisitState::Unseen; functions.len()];
    let mut totals = vec![CallNeeds::NONE; functions.len()];
    // The walk keeps its own stack, since a chain of calls can be as long as the image.
    let mut pending: Vec<_> = (0..functions.len()).map(|function| (function, false)).collect();
    while let Some((function, returning)) = pending.pop() {
        let CallNode { own, callees, .. } = &functions[function];
        let is_called = |&callee: &usize| functions.get(callee).is_some_and(|it| !it.is_kernel);
        let callees = callees.iter().copied().filter(is_called);
        if returning {
            let recurses = callees.clone().any(|callee| visits[callee] == VisitState::Open);
            let below = callees.map(|callee| totals[callee].frame).max().unwrap_or_default();
            let frame = if recurses { Bytes::ZERO } else { own.frame + below };
            totals[function] = CallNeeds { frame, runtime: own.runtime };
            visits[function] = VisitState::Done;
        } else if visits[function] == VisitState::Unseen {
            visits[function] = VisitState::Open;
            pending.push((function, true));
            pending.extend(callees.map(|callee| (callee, false)));
        }
    }
    spread_runtime(functions, &mut totals);
    totals
}

/// For each function, the largest frame of the kernels that it can launch, directly or indirectly.
/// `frame` returns a kernel's frame.
pub(super) fn launched(
    functions: &[CallNode],
    frame: impl Fn(usize) -> Bytes,
) -> Vec<Option<Bytes>> {
    let (callers, mut largest) = (callers(functions), vec![None; functions.len()]);
    let mut kernels: Vec<_> = (0..functions.len()).filter(|&at| functions[at].is_kernel).collect();
    // With the largest first, each function is visited once.
    kernels.sort_by_key(|&kernel| std::cmp::Reverse(frame(kernel)));
    for kernel in kernels {
        let mut reached = vec![kernel];
        while let Some(callee) = reached.pop() {
            for &caller in &callers[callee] {
                if largest[caller].is_none() {
                    largest[caller] = Some(frame(kernel));
                    reached.push(caller);
                }
            }
        }
    }
    largest
}

fn callers(functions: &[CallNode]) -> Vec<Vec<usize>> {
    let mut callers = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        for &callee in function.callees.iter().filter(|&&callee| callee < functions.len()) {
            callers[callee].push(caller);
        }
    }
    callers
}

/// Propagates the use of `printf` and `malloc` to every caller, through cycles too.
fn spread_runtime(functions: &[CallNode], totals: &mut [CallNeeds]) {
    let callers = callers(functions);
    let mut changed: Vec<_> = (0..functions.len()).collect();
    while let Some(callee) = changed.pop() {
        for &caller in &callers[callee] {
            if totals[caller].runtime < totals[callee].runtime {
                totals[caller].runtime = totals[callee].runtime;
                changed.push(caller);
            }
        }
    }
}
