//! The libraries that a run can put in its folder. The build, the staging, the audit library and
//! the keeper all read this one table.

#[derive(Debug, PartialEq, Eq)]
pub struct Library {
    /// Its folder under `harness/shims`.
    pub source: &'static str,
    /// Also its file's name in the run's folder.
    pub soname: &'static str,
    /// The library that it is linked against. On a GPU, the host's takes that name.
    pub beneath: Option<&'static Library>,
    /// A search for this name, with any version numbers after it, finds this library.
    pub answers_to: Option<&'static str>,
}

const fn own(source: &'static str, soname: &'static str) -> Library {
    Library { source, soname, beneath: None, answers_to: None }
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

/// Each comes after what is beneath it.
pub const ALL: [&Library; 6] = [&CUDA_DRIVER, &OPENCL, &NVML_DRIVER, &AUDIT, &CUDA, &NVML];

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
    fn a_name_means_one_library_in_any_version() {
        let meant = |name: &str| {
            let found = ALL.into_iter().find(|library| library.is_meant_by(name.as_bytes()));
            found.map(|library| library.soname)
        };
        assert_eq!(meant("libcuda.so.580.1.4"), Some("libcuda.so.1"));
        for other in ["libcudart.so", "libcudart.so.120", "libcuda.so.bak", "libcudadebugger.so"] {
            assert_eq!(meant(other), None, "{other}");
        }
    }
}
