//! The libraries that a run can put in its folder. The build, the staging, the audit library and
//! the supervisor all read this one table.

#[derive(Debug, PartialEq, Eq)]
pub struct Library {
    /// The library's folder under `harness/shims`.
    pub source: &'static str,
    /// This is also the file's name in the run's folder.
    pub soname: &'static str,
    /// The library that this one is linked against. On a GPU, the host's driver takes that name.
    pub beneath: Option<&'static Library>,
    /// A search for this name, with any version numbers after it, finds this library.
    pub answers_to: Option<&'static str>,
    /// Set for a front, which is a library of trampolines: the major version of CUDA that it is
    /// for.
    pub cuda_major: Option<u32>,
}

const fn own(source: &'static str, soname: &'static str) -> Library {
    Library { source, soname, beneath: None, answers_to: None, cuda_major: None }
}

const fn front(soname: &'static str, answers_to: &'static str, major: u32) -> Library {
    Library {
        answers_to: Some(answers_to),
        cuda_major: Some(major),
        ..own("cuda/runtime/front", soname)
    }
}

pub const AUDIT: Library = own("audit", "libtightfit-audit.so");
pub const OPENCL: Library = own("opencl", "libtightfit-opencl.so");
pub const NVML_DRIVER: Library = own("nvml/dry", "libtightfit-nvml-host.so");
pub const NVML: Library = Library {
    beneath: Some(&NVML_DRIVER),
    answers_to: Some("libnvidia-ml.so"),
    ..own("nvml/shim", "libnvidia-ml.so.1")
};
pub const CUDA_DRIVER: Library = own("cuda/dry", "libtightfit-cuda-driver.so");
pub const CUDA: Library = Library {
    beneath: Some(&CUDA_DRIVER),
    answers_to: Some("libcuda.so"),
    ..own("cuda/shim", "libcuda.so.1")
};
pub const CUDA_RUNTIME: Library = Library {
    beneath: Some(&CUDA),
    answers_to: Some("libtightfit-cuda-runtime.so"),
    ..own("cuda/runtime", "libtightfit-cuda-runtime.so")
};
pub const CUDA_FRONTS: [Library; 3] = [
    front("libcudart.so.11.0", "libcudart.so.11", 11),
    front("libcudart.so.12", "libcudart.so.12", 12),
    front("libcudart.so.13", "libcudart.so.13", 13),
];

/// The fronts of cuBLAS and the other libraries. Their trampolines lead to our runtime too.
pub const LIBRARY_FRONTS: [Library; 10] = [
    front("libcublas.so.12", "libcublas.so.12", 12),
    front("libcublas.so.13", "libcublas.so.13", 13),
    front("libcublasLt.so.12", "libcublasLt.so.12", 12),
    front("libcublasLt.so.13", "libcublasLt.so.13", 13),
    front("libcurand.so.10", "libcurand.so.10", 12),
    front("libcudnn.so.9", "libcudnn.so.9", 13),
    front("libcufft.so.11", "libcufft.so.11", 12),
    front("libcufft.so.12", "libcufft.so.12", 13),
    front("libcusolver.so.11", "libcusolver.so.11", 12),
    front("libcusolver.so.12", "libcusolver.so.12", 13),
];

/// The libraries that stand in for NVIDIA's in a dry run. All but the driver need x86-64. On other
/// architectures NVIDIA's own libraries load, and the dry driver refuses them and says why.
pub fn dry_cuda(architecture: &str) -> impl Iterator<Item = &'static Library> {
    let all = [&CUDA_DRIVER, &CUDA_RUNTIME].into_iter().chain(&CUDA_FRONTS).chain(&LIBRARY_FRONTS);
    all.take(if architecture == "x86_64" { usize::MAX } else { 1 })
}

pub fn all() -> impl Iterator<Item = &'static Library> + Clone {
    let built = [&CUDA_DRIVER, &OPENCL, &NVML_DRIVER, &AUDIT, &CUDA, &NVML, &CUDA_RUNTIME];
    built.into_iter().chain(&CUDA_FRONTS).chain(&LIBRARY_FRONTS)
}

impl Library {
    /// Whether a search for this file name means this library.
    pub fn is_meant_by(&self, file_name: &[u8]) -> bool {
        let version = self.answers_to.and_then(|name| file_name.strip_prefix(name.as_bytes()));
        version.is_some_and(|version| {
            version.first().is_none_or(|&first| first == b'.')
                && version.iter().all(|&byte| byte == b'.' || byte.is_ascii_digit())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_aarch64_no_empty_library_takes_the_place_of_nvidias() {
        assert!(dry_cuda("aarch64").eq([&CUDA_DRIVER]));
        assert!(dry_cuda("x86_64").any(|library| *library == CUDA_RUNTIME));
    }

    #[test]
    fn a_name_means_one_library_in_any_version() {
        let meant = |name: &str| {
            let found = all().find(|library| library.is_meant_by(name.as_bytes()));
            found.map(|library| library.soname)
        };
        assert_eq!(meant("libcuda.so.580.1.4"), Some("libcuda.so.1"));
        assert_eq!(meant("libcudart.so.11.8.89"), Some("libcudart.so.11.0"));
        for other in ["libcudart.so", "libcudart.so.120", "libcuda.so.bak", "libcudadebugger.so"] {
            assert_eq!(meant(other), None, "{other}");
        }
    }
}
