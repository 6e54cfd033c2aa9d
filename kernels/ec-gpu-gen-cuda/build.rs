use blstrs::{Fp, G1Affine, Scalar};

fn main() {
    println!("cargo:rerun-if-env-changed=EC_GPU_CUDA_NVCC_ARGS");
    let source =
        ec_gpu_gen::SourceBuilder::new().add_fft::<Scalar>().add_multiexp::<G1Affine, Fp>();
    ec_gpu_gen::generate(&source);
}
