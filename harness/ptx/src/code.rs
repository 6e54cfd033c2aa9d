//! The bytecode that the interpreter runs, and the layout of a kernel's shared memory.

use std::collections::hash_map::Entry;

use crate::float::Rounding;
use crate::hash::Map;
use crate::{KernelFault, KernelId, LinkedProgram};

/// The index of a plane in a frame.
pub type PlaneIndex = u16;

pub const SLOTS: usize = 8;

/// Computes one lane's result, for instructions that are too rare to have an [`Opcode`].
pub type LaneFunction = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub struct Bytecode {
    pub ops: Vec<Op>,
    pub sites: Vec<ControlSite>,
    pub lane_functions: Vec<LaneFunction>,
    /// How many planes a frame has.
    pub planes: usize,
    /// The planes that are filled when a frame is made, and never written again.
    pub constants: Vec<(PlaneIndex, LaunchConstant)>,
    /// The planes that carry values from one basic block to the next.
    pub variables: Vec<PlaneIndex>,
    /// The planes that receive the function's arguments.
    pub parameters: Vec<PlaneIndex>,
    pub needs: MemoryNeeds,
}

/// The stack and shared memory that a function needs.
#[derive(Default)]
pub struct MemoryNeeds {
    pub stack_size: u32,
    pub stack_align: u32,
    pub shared: Vec<SharedVariable>,
}

#[derive(Clone, Copy)]
pub struct Op {
    pub opcode: Opcode,
    /// The number of results, if lanes that are not running must keep their old values in them.
    /// Zero if the results are temporaries, which no such lane can need.
    pub kept: u8,
    pub immediate: u32,
    /// The sources are at the start, and the results at the end.
    pub slots: [PlaneIndex; SLOTS],
}

/// The operands are called `a`, `b`, `c` and so on. A 64-bit value is two operands with the low
/// word first, written `b:a`. A carry is a predicate. A comparison's result is xored with the
/// immediate, which can therefore negate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Opcode {
    Copy,
    /// `a` if `c` is true, otherwise `b`.
    Select,
    Add,
    Subtract,
    Multiply,
    MultiplyHigh,
    MultiplyAdd,
    Min,
    Max,
    MinSigned,
    MaxSigned,
    And,
    Or,
    Xor,
    AndNot,
    Xor3,
    /// `(a << b) + c`
    ShiftAdd,
    /// `(a >> b) & c`
    ShiftAnd,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// The high word of `b:a << c`, for `c` up to 32.
    FunnelLeft,
    /// The low word of `b:a >> c`, for `c` up to 32.
    FunnelRight,
    CountOnes,
    LeadingZeros,
    ReverseBits,
    Permute,
    Divide,
    Equal,
    Less,
    LessSigned,
    /// `a + b + carry`, and the carry out.
    AddCarry,
    /// `a + !b + carry`, and the carry out. As on a card, a borrow is the lack of a carry.
    SubtractCarry,
    /// `b:a + d:c + carry`, and the carry out.
    AddCarry64,
    SubtractCarry64,
    /// `b:a + carry`, and the carry out.
    Carry64,
    MultiplyLowCarry,
    MultiplyHighCarry,
    /// Both halves of `a * b + d:c + carry`, and the carry out.
    MultiplyWideCarry,
    MultiplyWide,
    MultiplyWideSigned,
    MultiplyAddWide,
    MultiplyAddWideSigned,
    /// `(b:a << c) + e:d`, for `c` below 32.
    ShiftAdd64,
    /// `(a << b) + d:c`, where `a` is signed and `b` is below 31.
    ShiftAddSigned64,
    /// `a + b`, minus `c` if the sum is at least `c`.
    AddModulo,
    /// `a - b`, plus `c` if `a < b`.
    SubtractModulo,
    /// The high word of `b:a + m * d`, where `m` is the low word of `a * c`.
    Montgomery,
    /// [`Self::Montgomery`] of `a * b`, minus `d` if the result is at least `d`.
    MontgomeryProduct,
    Add64,

    Subtract64,
    Equal64,
    Less64,
    LessSigned64,
    ShiftLeft64,
    ShiftRight64,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    FloatDivide,
    FloatFma,
    FloatRoot,
    FloatMin,
    FloatMax,
    FloatFlush,
    FloatEqual,
    FloatLess,
    FloatAtMost,
    FloatRound(Rounding),
    FloatToSigned,
    SignedToFloat,
    Double(DoubleOp),
    /// Calls the [`LaneFunction`] that the immediate names, with three values of 64 bits.
    EachLane,
    Special(SpecialRegister),
    /// The immediate is added to the address.
    Load(Access),
    Store(Access),
    /// Replaces the value at an address by a [`LaneFunction`] of that value and two operands.
    Atomic(Access),
    /// Marks a read of memory that another thread may change, so the warp may be in a spin loop.
    Poll,
    Sleep,
    Fence {
        sequential: bool,
    },
    /// Allocates `a` bytes of stack, aligned to the immediate.
    Allocate,
    RestoreStack,
    /// The immediate is the target.
    Jump,
    Branch {
        negated: bool,
    },
    BranchEqual {
        negated: bool,
    },
    BranchLess {
        negated: bool,
    },
    BranchLessSigned {
        negated: bool,
    },
    /// The immediate names a [`ControlSite`].
    Site,
    /// The two commonest kinds of site. For speed, their operands are copied into the op.
    Shuffle,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubleOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Fma,
    Root,
    Equal,
    Less,
    AtMost,
    FromFloat,
    ToFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub bytes: u8,
    pub flags: u8,
}

impl Access {
    /// The address must be in global memory.
    pub const GLOBAL: u8 = 1;
    /// Other threads may see the access, so a value of several words must not be torn.
    pub const WHOLE: u8 = 2;
    /// Several one-word accesses were merged into this one, so it needs only a word's alignment.
    pub const WORDS: u8 = 4;
    /// All lanes are known to have the same address.
    pub const UNIFORM: u8 = 8;
    /// The atomic is an addition, so the interpreter can skip its lane function.
    pub const ADDS: u8 = 16;
    /// A merged load may span a word that the kernel did not ask for, and that need not be mapped.
    /// The flags hold that word's index times this.
    pub const HOLE: u8 = 32;

    #[inline(always)]
    pub fn is_hole(self, word: usize) -> bool {
        word != 0 && word == usize::from(self.flags / Self::HOLE)
    }

    #[inline(always)]
    pub fn is(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn align(self) -> u8 {
        if self.is(Self::WORDS) { 4 } else { self.bytes }
    }
}

/// A special register whose value can change during a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpecialRegister {
    Thread(u8),
    Block(u8),
    Warp,
    Multiprocessor,
    ActiveMask,
    StackBase,
    StackTop,
    /// A 64-bit value.
    Nanoseconds,
}

/// A value that stays the same throughout a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchConstant {
    Word(u32),
    /// A small number for each lane.
    Lanes([i8; 32]),
    BlockSize(u8),
    GridSize(u8),
    DynamicShared,
    TotalShared,
    Multiprocessors,
    Workspace {
        high: bool,
    },
    /// The word at this offset in the kernel's parameters.
    Parameter(u32),
    Address {
        variable: u32,
        high: bool,
    },
    /// A word of a variable in constant memory.
    Content {
        variable: u32,
        offset: u32,
    },
    Shared(SharedName),
}

/// An instruction at which lanes may leave the function or wait. It ends its basic block.
pub struct ControlSite {
    pub action: SiteAction,
    pub sources: Vec<PlaneIndex>,
    pub results: Vec<PlaneIndex>,
    /// The targets of a [`SiteAction::Table`].
    pub targets: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SiteAction {
    Table,
    Exit,
    Return,
    Call(usize),
    /// The last two sources are the function pointer.
    CallPointer,
    /// The sources are the barrier's number, its thread count (zero for all) and a predicate. The
    /// results count the threads in which the predicate was true, and false.
    Barrier {
        waits: bool,
    },
    /// The first source is the mask of the lanes that take part, called the members.
    Collective(CollectiveOp),
    Service(HostService),
    Fail(KernelFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveOp {
    Synchronise,
    /// The sources are a value and a lane's number. The result is the value in that lane.
    Shuffle,
    /// The results are the masks of the members whose predicate is true, and false.
    Ballot,
    /// The source is a 64-bit value. The results are the masks of the members that have the same
    /// value, and of all members.
    Match,
    /// With [`Opcode::Add`], [`Opcode::Min`] or the like.
    Reduce(Opcode),
}

/// An operation that runs for one lane at a time, outside the interpreter's loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostService {
    Print,
    Assert,
    Malloc,
    Free,
    /// The sources are an address, the expected value, the new value and whether to compare. The
    /// result is the old value.
    Swap128,
    /// The sources are the destination, the origin and the number of bytes.
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SharedName {
    Module(u32),
    /// A function's index, and the index of one of its `.shared` declarations.
    Own(u32, u32),
    /// The area that the system reserves, where cooperative groups keep their scratch space.
    Reserved,
}

#[derive(Clone, Copy)]
pub struct SharedVariable {
    pub name: SharedName,
    /// Zero for the dynamic shared memory.
    pub size: u64,
    pub align: u64,
}

/// The offsets in shared memory of all the variables that one kernel can reach.
pub struct SharedLayout {
    offsets: Map<SharedName, u64>,
    pub dynamic_start: u64,
}

impl LaunchConstant {
    pub fn lane_number() -> Self {
        Self::Lanes(std::array::from_fn(|lane| lane as i8))
    }
}

impl Bytecode {
    pub fn obstacles(&self) -> impl Iterator<Item = &KernelFault> {
        self.sites.iter().filter_map(|site| match &site.action {
            SiteAction::Fail(fault) if *fault != KernelFault::Trap => Some(fault),
            _ => None,
        })
    }
}

impl SharedLayout {
    /// Prepares every function that the kernel may call.
    pub fn of(program: &LinkedProgram, kernel: KernelId) -> Self {
        let (mut offsets, mut end, mut dynamic_align) = (Map::default(), 0u64, 16);
        let mut seen = vec![false; program.functions.len()];
        let (mut waiting, mut calls_pointers) = (vec![kernel.0], false);
        while let Some(function) = waiting.pop() {
            if std::mem::replace(&mut seen[function], true) {
                continue;
            }
            // An invalid function fails the launch only if it is called.
            let Ok(code) = program.code(function) else { continue };
            for &SharedVariable { name, size, align } in &code.needs.shared {
                if size == 0 {
                    dynamic_align = align.max(dynamic_align);
                } else if let Entry::Vacant(entry) = offsets.entry(name) {
                    let start = *entry.insert(end.next_multiple_of(align));
                    end = (start + size).min(u32::MAX.into());
                }
            }
            for site in &code.sites {
                match site.action {
                    SiteAction::Call(callee) => waiting.push(callee),
                    SiteAction::CallPointer if !calls_pointers => {
                        calls_pointers = true;
                        let is_callable =
                            |index: &usize| !program.functions[*index].header.is_kernel;
                        waiting.extend((0..seen.len()).filter(is_callable));
                    }
                    _ => {}
                }
            }
        }
        Self { offsets, dynamic_start: end.next_multiple_of(dynamic_align) }
    }

    pub fn offset(&self, name: SharedName) -> u32 {
        *self.offsets.get(&name).unwrap_or(&self.dynamic_start) as u32
    }
}
