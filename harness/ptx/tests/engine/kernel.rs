//! Wraps a few instructions in a kernel.

use fastrand::Rng;
use tightfit_ptx::{Error, KernelFault, Launch, UndefinedResult};

use crate::device::{Device, shape};

pub const HEADER: &str = ".version 8.8\n.target sm_120\n.address_size 64\n";

/// The widths of vector, of which the host has some.
pub const WIDTHS: [u32; 3] = [0, 256, 512];

/// `body` has the thread's number in the grid in `t`, a zeroed buffer of 4 KiB at `M`, and some
/// registers. What it leaves in `r` is its result.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations}
        .entry test(.param .u64 output, .param .u64 memory) {{
            .reg .b32 t, r, a, b, c, d;  .reg .b64 M, A, B, C, O;  .reg .pred p, q;
            mad.lo.u32 t, %ctaid.x, %ntid.x, %tid.x;
            ld.param.u64 M, [memory];
            mov.u32 r, 0;
            {body}
            ld.param.u64 O, [output];
            mad.wide.u32 O, t, 4, O;
            st.global.u32 [O], r;
        }}"
    )
}

pub struct Ran {
    pub results: Vec<u32>,
    pub memory: Vec<u32>,
    pub printed: String,
    pub undefined: UndefinedResult,
}

pub fn try_run(texts: &[&str], launch: Launch) -> Result<Ran, Error> {
    let mut device = Device::new(texts)?;
    let output = device.allocate(4 * (launch.grid[0] * launch.block[0]) as usize);
    let memory = device.allocate(4096);
    let undefined = device.launch("test", launch, &[output, memory])?;
    let printed = String::from_utf8(device.printed.lock().unwrap().clone()).unwrap();
    Ok(Ran {
        results: device.download(output),
        memory: device.download(memory),
        printed,
        undefined,
    })
}

#[track_caller]
pub fn run(declarations: &str, body: &str, launch: Launch) -> Ran {
    try_run(&[&module(declarations, body)], launch).unwrap_or_else(|error| panic!("{error}"))
}

/// Checks each thread's result, in one block, with each width of vector.
#[track_caller]
pub fn expect(declarations: &str, body: &str, threads: u32, expected: impl Fn(u32) -> u32) {
    for vector_bits in WIDTHS {
        let ran = run(declarations, body, Launch { vector_bits, ..shape(1, threads) });
        assert_eq!(ran.results, (0..threads).map(&expected).collect::<Vec<_>>(), "{body}");
        assert_eq!(ran.undefined, UndefinedResult::default());
    }
}

#[track_caller]
pub fn error_of(declarations: &str, body: &str) -> Error {
    try_run(&[&module(declarations, body)], shape(1, 64))
        .err()
        .unwrap_or_else(|| panic!("{body} ran"))
}

#[track_caller]
pub fn fault_of(declarations: &str, body: &str) -> KernelFault {
    error_of(declarations, body).fault
}

pub type Operands = [u64; 4];

/// The operands are in `A` to `D`, with their low words in `a` to `d` and the low halves of those
/// in `ha` to `hd`. `p` is the lowest bit of `C`. The result is in `R`, `r`, `hr` or `q`.
/// The operands with a bit in `literal` are those of the first lane, and are written in the text.
pub fn evaluate(code: &str, lanes: &[Operands], literal: u8, vector_bits: u32) -> Vec<u64> {
    let mut operands = String::new();
    for (index, name) in ["a", "b", "c", "d"].into_iter().enumerate() {
        let (wide, first) = (name.to_uppercase(), lanes[0][index]);
        operands += &match literal >> index & 1 {
            0 => format!("ld.u64 {wide}, [M+{}];", 8 * index),
            _ => format!("mov.u64 {wide}, {first};"),
        };
        operands += &format!("cvt.u32.u64 {name}, {wide}; cvt.u16.u64 h{name}, {wide};");
    }
    let text = format!(
        "{HEADER}.entry test(.param .u64 memory) {{
            .reg .b64 A, B, C, D, R, M, X;  .reg .b32 a, b, c, d, r, x;
            .reg .b16 ha, hb, hc, hd, hr;  .reg .pred p, q;
            ld.param.u64 M, [memory];
            mad.wide.u32 M, %tid.x, 32, M;
            {operands}
            and.b32 x, c, 1;  setp.ne.u32 p, x, 0;
            mov.u64 R, 0;  mov.u32 r, 0;  mov.u16 hr, 0;  mov.pred q, 0;
            {code};
            cvt.u64.u32 X, r;  or.b64 R, R, X;  cvt.u64.u16 X, hr;  or.b64 R, R, X;
            @q or.b64 R, R, 1;
            st.u64 [M], R;
        }}"
    );
    let mut device = Device::new(&[&text]).unwrap();
    let words = lanes.as_flattened().iter().flat_map(|&it| [it as u32, (it >> 32) as u32]);
    let memory = device.upload(&words.collect::<Vec<_>>());
    let launch = Launch { vector_bits, ..shape(1, lanes.len() as u32) };
    device.launch("test", launch, &[memory]).unwrap_or_else(|error| panic!("{code}: {error}"));
    device.download(memory).chunks(8).map(|it| u64::from(it[1]) << 32 | u64::from(it[0])).collect()
}

/// Compares `code` with its definition on operands from `draw`, in registers and as literals.
/// The definition gives `None` where the manual leaves the result open.
#[track_caller]
pub fn check(code: &str, draw: fn(&mut Rng) -> u64, definition: impl Fn(Operands) -> Option<u64>) {
    let mut rng =
        Rng::with_seed(code.bytes().fold(0, |seed, byte| seed % 65521 * 256 + u64::from(byte)));
    let in_registers = WIDTHS.map(|width| (0, width, 128));
    let with_literals = [0b1111, 0b1110, 0b1110, 0b1100, 0b0101].map(|literal| (literal, 512, 4));
    for (literal, width, count) in in_registers.into_iter().chain(with_literals) {
        let first: Operands = [(); 4].map(|()| draw(&mut rng));
        let mut operand =
            |index: usize| if literal >> index & 1 == 0 { draw(&mut rng) } else { first[index] };
        let lanes: Vec<Operands> = (0..count).map(|_| [0, 1, 2, 3].map(&mut operand)).collect();
        for (operands, result) in lanes.iter().zip(evaluate(code, &lanes, literal, width)) {
            let expected = definition(*operands).unwrap_or(result);
            assert!(
                result == expected,
                "{code} of {operands:x?} gave {result:x}, not {expected:x}"
            );
        }
    }
}

/// Its words are often small, or at the edge of a range.
pub fn integer(rng: &mut Rng) -> u64 {
    let mut word = || match rng.u8(..8) {
        0 => 0,
        1 | 2 => rng.u32(..70),
        3 => !rng.u32(..3),
        4 => (1u32 << [7, 15, 23, 31][rng.usize(..4)]).wrapping_sub(rng.u32(..2)),
        _ => rng.u32(..),
    };
    u64::from(word()) << 32 | u64::from(word())
}
