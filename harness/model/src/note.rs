//! Facts that a shim records and that move no memory. The harness turns them into words.

use crate::release::{ComputeCapability, CudaVersion};
use crate::units::{Bytes, DeviceIndex};

wire_enum! {
    /// A fact about the device that a program can size its work from.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Query {
        TotalMemory = 0,
        FreeMemory = 1,
        Name = 2,
        SmCount = 3,
        ComputeCapability = 4,
        /// Whether there are pools, managed memory or virtual memory.
        Capability = 5,
        SharedMemory = 6,
        DriverVersion = 50,
        /// Which device each of CUDA's numbers means.
        DeviceOrder = 51,
        PeerAccess = 52,
        /// The L2 cache, the clocks or the memory's bus.
        Hardware = 53,
    }
}

wire_enum! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Note {
        Read { query: Query } = 0,
        /// The model granted a request and the host's own driver refused it.
        HostRefused { code: i32, size: Bytes } = 1,
        /// Only in traces of version 1: a reason not to trust a pass.
        Doubt { text: String } = 2,
        /// Only in traces of version 1: something that the verdict's reader should know.
        Remark { text: String } = 3,
        /// Only in traces of version 1: the program cannot run in this place at all.
        CannotRun { text: String } = 4,
        /// What the host's card really held for the process, and what the model would charge there.
        RealUse { device: DeviceIndex, real: Bytes, modelled: Bytes } = 5,
        /// The call succeeded, and can take memory that the rules do not cover.
        Unmodelled = 6,
        /// The call succeeded on an object that the shim never saw made, as after `fork`.
        UnseenObject = 7,
        /// The driver loaded an image that the harness could not read.
        UnreadModule = 8,
        PartlyReadModule = 9,
        /// A module was loaded through a private table, as by the CUDA 11 runtime.
        UnseenModule = 10,
        /// A dry run could not read an image, and so could not load it.
        RejectedImage = 11,
        DriverDidNotStart { code: i32 } = 13,
        TooFewDevices { wanted: u32, shown: u32 } = 14,
        /// Only in older traces: `CUDA_VISIBLE_DEVICES` named the host's cards.
        HostChoseCards = 15,
        /// The program read a figure that was capped at the host's.
        HostIsSmaller = 16,
        HostArchitecture { target: ComputeCapability } = 17,
        /// tightfit's stand-in for a library does not have this function, or this use of it.
        Lacking { function: String } = 18,
        /// This file started a copy of NVIDIA's runtime, which only a real driver can serve.
        VendorRuntime { file: String } = 19,
        /// Only in traces up to version 2: as `ReadUnknown`, of a run that had no controls.
        ReadSkippedResults = 20,
        /// The driver refused the request that the rules last granted, so that request held no
        /// memory.
        Withdrawn = 21,
        /// The driver handed out a version of a hooked function that the shim does not wrap.
        Unwrapped { function: String } = 22,
        /// The host's OpenCL compiler rejected source that the target's compiler may accept.
        HostCompilerRejected = 23,
        /// A query that the real driver may answer was refused as unsupported.
        Unanswered { query: String } = 24,
        /// A kernel that was chosen for the host's architecture got more shared memory than the
        /// target has.
        HostSharedMemory { kernel: String, size: Bytes } = 25,
        /// The program made the host's driver show more cards than the target has.
        MoreDevices { wanted: u32, shown: u32 } = 26,
        /// Only in traces of version 2: the host read a count that sizes a framework's result.
        ReadSkippedCount { kernel: String } = 27,
        /// The host read bytes that this skipped kernel or library call may have written, and got
        /// the run's filler. With no name, the bytes come from an upload that was too large to
        /// keep.
        ReadUnknown { kernel: Option<String> } = 28,
        /// The kernel cannot run on the CPU, since its image has no PTX.
        NoPtx { kernel: String } = 29,
        /// The kernel or library call cannot run on the CPU, for this reason.
        NotComputed { kernel: String, reason: String } = 30,
        /// A kernel on the CPU stopped as it would on a card: at a wild address, a trap or an
        /// assertion.
        KernelFault { kernel: String, fault: String } = 31,
        /// A kernel on the CPU did something whose result PTX leaves undefined, and went on.
        Undefined { kernel: String, what: String } = 32,
        /// One of a worker thread's first launches, from which the harness tells which threads do
        /// the same job. `kernel` is a hash of the name.
        EarlyLaunch { device: DeviceIndex, kernel: u64 } = 49,
        /// The program read the version of the host's driver, where the target states another.
        HostDriverVersion { target: CudaVersion } = 50,
        /// The target's devices are peers, and the program was told that the host's cards are not.
        HostLacksPeerAccess = 51,
        /// On a GPU, the program itself changed the order in which CUDA numbers the cards.
        HostOrder = 52,
        /// The driver is too old to show this many of the target's devices beside a MIG slice.
        HiddenByMig { count: u32 } = 53,
        /// A size came from a count that is unknown but has a bound, such as a mask's true
        /// elements.
        Bounded { operator: String } = 80,
        /// The host read a flag that depends on a made-up value, such as a generated token.
        ReadChoice { is_in_a_loop: bool } = 81,
        /// PyTorch read unknown bytes in a process where its small tensors are not computed.
        Unattached { why: String } = 82,
        /// What a framework's allocator held, by use, and the most that it has ever had in use.
        FrameworkUse { framework: String, device: DeviceIndex, parts: Vec<(String, Bytes)>, most_used: Bytes, is_reservation: bool } = 83,
        /// The process ended on a framework's own error for a lack of device memory.
        FrameworkRanOut { framework: String } = 84,
        /// A library's stand-in gave a workspace's size. The real one may be this much less or
        /// more.
        Workspace { less: Bytes, more: Bytes } = 85,
        /// A kernel that was built with `-G` was launched.
        DebugBuild = 60,
        /// A skipped kernel calls `malloc`, and the program has left the heap at its default size.
        UncheckedHeap { kernel: String } = 61,
        /// The host's driver could not load code that the target would have.
        HostLacksCode { host: ComputeCapability } = 62,
        /// The program read the host's architecture, and then loaded code that the target lacks.
        ChoseForHost { host: ComputeCapability } = 63,
    }
}
