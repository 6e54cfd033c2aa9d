//! Compiles the constraint kernel, unmodified, from upstream's own folder.

use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rerun-if-env-changed=NVCC_APPEND_FLAGS");

    let packages = cargo_metadata::MetadataCommand::new().exec()?.packages;
    let upstream = packages
        .iter()
        .find(|package| package.name == "risc0-circuit-keccak-sys")
        .ok_or("risc0-circuit-keccak-sys is not among the dependencies")?;
    let sources = upstream.manifest_path.with_file_name("kernels/cuda");

    // The flags are upstream's. With several files, cc asks for relocatable device code.
    cc::Build::new()
        .cuda(true)
        .cudart("static")
        .debug(false)
        .warnings(false)
        .flag("-diag-suppress=177,550,2922")
        .flag("-std=c++17")
        .include(env::var("DEP_RISC0_SYS_CUDA_ROOT")?)
        .include(env::var("DEP_SPPARK_ROOT")?)
        .file(sources.join("ffi_supra.cu"))
        .files((0..5).map(|part| sources.join(format!("eval_check_{part}.cu"))))
        .compile("keccak_eval_check");
    Ok(())
}
