//! Links the CUDA driver. The cust crate leaves that out under `DOCS_RS`, which the build sets.

fn main() {
    let toolkit =
        std::env::var("CUDA_LIBRARY_PATH").expect("build with tools/build-cuda-workloads");
    println!("cargo:rustc-link-search=native={toolkit}/lib/stubs");
    println!("cargo:rustc-link-lib=dylib=cuda");
}
