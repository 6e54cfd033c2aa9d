//! The part of RISC Zero's keccak prover that sets its peak: the three trace groups, the
//! constraint kernel and the check group, on upstream's kernels and at upstream's shapes.
//!
//! The witness is not a keccak trace, which changes no allocation, and no proof comes out.

use std::ffi::c_char;
use std::process::ExitCode;

use risc0_zkp::INV_RATE;
use risc0_zkp::core::{digest::Digest, hash::poseidon2::Poseidon2HashSuite, log2_ceil};
use risc0_zkp::field::baby_bear::{BabyBearElem as Elem, BabyBearExtElem as ExtElem};
use risc0_zkp::field::{Elem as _, ExtElem as _, RootsOfUnity};
use risc0_zkp::hal::cuda::{BufferImpl, CudaHalPoseidon2};
use risc0_zkp::hal::{Buffer, Hal, cpu::CpuHal};
use risc0_zkp::prove::poly_group::PolyGroup;

// Keeps the crate, and so its C++ support library, in the link.
use sppark as _;

// The circuit's shape, from defs.cu.inc and eval_check.cuh in risc0-circuit-keccak-sys 4.0.1.
const CODE_COLUMNS: usize = 1;
const DATA_COLUMNS: usize = 1096;
const ACCUM_COLUMNS: usize = 1;
const GLOBALS: usize = 17;
const MIXES: usize = 4;
const POLY_MIX_POWERS: usize = 2175;

const USAGE: &str = "usage: risc0-keccak PO2 [--check]
  PO2      rows as a power of two, from 6 to 18; the prover's default is 17
  --check  compare the Merkle roots with those of upstream's CPU HAL";

unsafe extern "C" {
    fn risc0_circuit_keccak_cuda_eval_check(
        check: *mut u8,
        code: *mut u8,
        data: *mut u8,
        accum: *mut u8,
        mix: *mut u8,
        globals: *mut u8,
        root_of_unity: *const Elem,
        po2: u32,
        domain: u32,
        poly_mix_powers: *const ExtElem,
    ) -> *const c_char;
}

/// The trace on a HAL, with every buffer that the prover keeps until its end.
struct Trace<H: Hal> {
    globals: H::Buffer<Elem>,
    mix: H::Buffer<Elem>,
    _witnesses: [H::Buffer<Elem>; 3],
    /// Code, data and accum.
    groups: [PolyGroup<H>; 3],
}

impl<H: Hal<Elem = Elem>> Trace<H> {
    fn commit(hal: &H, rows: usize) -> Self {
        let filled = |name, len: usize| {
            let values: Vec<_> = (0..len as u64).map(|i| Elem::from_u64(i * i + 1)).collect();
            hal.copy_from_elem(name, &values)
        };
        let group = |witness: &H::Buffer<Elem>| {
            let columns = witness.size() / rows;
            let coeffs = hal.alloc_elem("coeffs", witness.size());
            hal.eltwise_copy_elem(&coeffs, witness);
            hal.batch_interpolate_ntt(&coeffs, columns);
            hal.zk_shift(&coeffs, columns);
            PolyGroup::new(hal, coeffs, columns, rows, witness.name())
        };

        let globals = filled("global", GLOBALS);
        let code = filled("code", rows * CODE_COLUMNS);
        let data = filled("data", rows * DATA_COLUMNS);
        let (code_group, data_group) = (group(&code), group(&data));
        let mix = filled("mix", MIXES);
        let accum = filled("accum", rows * ACCUM_COLUMNS);
        let groups = [code_group, data_group, group(&accum)];
        Self { globals, mix, _witnesses: [code, data, accum], groups }
    }

    fn roots(&self) -> [Digest; 3] {
        self.groups.each_ref().map(|group| *group.merkle.root())
    }
}

fn eval_check(
    hal: &CudaHalPoseidon2,
    trace: &Trace<CudaHalPoseidon2>,
    po2: usize,
) -> BufferImpl<Elem> {
    let domain = INV_RATE << po2;
    let check = hal.alloc_elem("check_poly", ExtElem::EXT_SIZE * domain);
    let powers: Vec<_> = (0..POLY_MIX_POWERS).map(|n| ExtElem::from_u32(3).pow(n)).collect();
    let address = |buffer: &BufferImpl<Elem>| buffer.as_device_ptr().as_mut_ptr();
    let [code, data, accum] = trace.groups.each_ref().map(|group| address(&group.evaluated));
    // SAFETY: the buffers have the circuit's shapes and outlive the call, which waits for the kernel.
    risc0_sys::ffi_wrap(|| unsafe {
        risc0_circuit_keccak_cuda_eval_check(
            address(&check),
            code,
            data,
            accum,
            address(&trace.mix),
            address(&trace.globals),
            &Elem::ROU_FWD[log2_ceil(domain)],
            po2 as u32,
            domain as u32,
            powers.as_ptr(),
        )
    })
    .expect("eval_check failed");
    check
}

fn commit_check<H: Hal>(hal: &H, check: H::Buffer<H::Elem>, rows: usize) -> Digest {
    hal.batch_interpolate_ntt(&check, H::ExtElem::EXT_SIZE);
    *PolyGroup::new(hal, check, H::CHECK_SIZE, rows, "check").merkle.root()
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (po2, compare) = match arguments.as_slice() {
        [po2] => (po2.parse().ok(), false),
        [po2, flag] if flag == "--check" => (po2.parse().ok(), true),
        _ => (None, false),
    };
    let Some(po2 @ 6..=18) = po2 else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let rows = 1 << po2;

    let gpu = CudaHalPoseidon2::new();
    let trace = Trace::commit(&gpu, rows);
    let check = eval_check(&gpu, &trace, po2);
    let check_values = compare.then(|| check.to_vec());
    let check_root = commit_check(&gpu, check, rows);
    println!("keccak at po2 {po2}: committed the check group");

    if let Some(check_values) = check_values {
        // The CPU takes the constraint values from the GPU, so this does not test `eval_check`.
        let cpu = CpuHal::new(Poseidon2HashSuite::new_suite());
        let cpu_check = cpu.copy_from_elem("check_poly", &check_values);
        if Trace::commit(&cpu, rows).roots() != trace.roots()
            || commit_check(&cpu, cpu_check, rows) != check_root
        {
            eprintln!("the Merkle roots differ from the CPU's");
            return ExitCode::FAILURE;
        }
        println!("the four Merkle roots are equal to the CPU's");
    }
    ExitCode::SUCCESS
}
