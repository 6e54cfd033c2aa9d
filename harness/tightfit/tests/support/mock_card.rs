//! A machine whose GPU is `programs/mock-card.c`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::Mutex;

use super::{Project, Ran, build_c};

/// Builds a library from `programs/SOURCE`, once in each test process. Its SONAME is the file's
/// name up to the first version number, as NVIDIA's are.
pub fn mock_library(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock").join(output);
    let mut built = BUILT.lock().unwrap();
    if built.insert(path.clone()) {
        let name: Vec<_> = output.rsplit('/').next().unwrap().split('.').take(3).collect();
        // Other processes may be running the old file.
        let unfinished = path.with_added_extension(format!("new-{}", process::id()));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o"]).arg(&unfinished);
        compiler.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source));
        compiler.arg(format!("-Wl,-soname,{}", name.join("."))).args(flags);
        assert!(compiler.status().unwrap().success(), "cannot compile {source}");
        fs::rename(unfinished, &path).unwrap();
    }
    path
}

/// The mock's `libcuda.so.1`. Its NVML lies beside it.
pub fn mock_driver() -> PathBuf {
    mock_library("mock-card.c", "driver/libnvidia-ml.so.1", &[]);
    mock_library("mock-card.c", "driver/libcuda.so.1", &[])
}

impl Project {
    /// Makes the mock the command's driver. Its memory is this project's alone.
    pub fn give_mock_card(&self, command: &mut Command) {
        let card = self.path("card");
        fs::create_dir_all(&card).unwrap();
        build_c("cuda-take", &["-ldl"]);
        command.env("LD_LIBRARY_PATH", mock_driver().parent().unwrap()).env("MOCK_CARD", card);
        command.env_remove("CUDA_VISIBLE_DEVICES").env_remove("CUDA_DEVICE_ORDER");
    }

    /// As `tightfit`, with the mock's variables set as given.
    pub fn on_mock_card(&self, settings: &[(&str, &str)], arguments: &str) -> Ran {
        let mut command = self.command(shell_words::split(arguments).unwrap());
        self.give_mock_card(&mut command);
        self.finish(command.envs(settings.iter().copied()).output().unwrap())
    }
}
