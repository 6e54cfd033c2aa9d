//! The kernels that are timed, with their inputs.

use blstrs::{Fp, G1Affine, Scalar};
use ec_gpu_gen::SourceBuilder;
use fastrand::Rng;

use Argument::{Buffer, Number, Shared};

/// Some kernels that have the same shape and the same arguments.
pub struct Work {
    pub opencl: String,
    pub kernels: &'static [&'static str],
    pub blocks: u32,
    pub threads: u32,
    pub shared: u32,
    pub buffers: Vec<Vec<u32>>,
    pub arguments: Vec<Argument>,
    /// Which buffer is compared afterwards.
    pub output: usize,
}

pub enum Argument {
    Buffer(usize),
    Number(u32),
    Shared,
}

/// As ec-gpu-gen builds it: with limbs of 32 bits for CUDA, and of 64 for OpenCL.
pub fn ec_gpu_gen_cuda() -> String {
    SourceBuilder::new().add_fft::<Scalar>().add_multiexp::<G1Affine, Fp>().build_32_bit_limbs()
}

/// Members of a field, whose modulus has a few bits fewer than `words` words.
fn elements(count: u32, words: u32) -> Vec<u32> {
    let mut rng = Rng::with_seed(count.into());
    (1..=count * words).map(|index| rng.u32(..) >> if index % words == 0 { 4 } else { 0 }).collect()
}

fn zeros(words: u32) -> Vec<u32> {
    vec![0; words as usize]
}

/// The second pass over 2^16 elements.
pub fn fft() -> Work {
    let size = 1 << 16;
    let numbers = [size, 8, 8, 8].map(Number);
    Work {
        opencl: SourceBuilder::new().add_fft::<Scalar>().build_64_bit_limbs(),
        kernels: &["blstrs__scalar__Scalar_radix_fft"],
        blocks: size >> 8,
        threads: 128,
        shared: 32 << 8,
        buffers: vec![elements(size, 8), zeros(8 * size), elements(128, 8), elements(32, 8)],
        arguments: (0..4).map(Buffer).chain([Shared]).chain(numbers).collect(),
        output: 1,
    }
}

/// The formulas do not care whether the points are on the curve.
pub fn multiexp() -> Work {
    let (size, groups, windows, window_bits) = (4096, 4, 32, 8);
    let threads = groups * windows;
    Work {
        opencl: SourceBuilder::new().add_multiexp::<G1Affine, Fp>().build_64_bit_limbs(),
        kernels: &["blstrs__g1__G1Affine_multiexp"],
        blocks: threads / 64,
        threads: 64,
        shared: 0,
        buffers: vec![
            elements(2 * size, 12),
            zeros(threads * 255 * 36),
            zeros(threads * 36),
            elements(size, 8),
        ],
        arguments: (0..4)
            .map(Buffer)
            .chain([size, groups, windows, window_bits].map(Number))
            .collect(),
        output: 2,
    }
}

/// All five kernels, on 2^16 points that are spread evenly.
pub fn clue() -> Work {
    let (size, mut rng) = (1 << 16, Rng::with_seed(1));
    let mut coordinate = || f32::from(rng.i16(-4000..4000)) / 16.0;
    let points = (0..size).flat_map(|_| [coordinate(), coordinate(), 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    Work {
        opencl: include_str!("../../../../kernels/clue/clue.cl").to_owned(),
        kernels: &["fill_tiles", "local_density", "nearest_denser", "classify", "spread_clusters"],
        blocks: size / 256,
        threads: 256,
        shared: 0,
        buffers: vec![
            zeros(114 * 114 * 65),
            zeros(262_145),
            zeros(129 * size),
            points.map(f32::to_bits).collect(),
        ],
        arguments: (0..4).map(Buffer).chain([Number(size)]).collect(),
        output: 3,
    }
}
