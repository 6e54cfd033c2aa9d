//! `tightfit static-runtime`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tightfit_protocol::libraries::CUDA_FRONTS;

use super::exit::Exit;
use super::print;
use crate::text::files;

#[derive(Args)]
pub struct StaticRuntime {
    /// The major version of the toolkit that builds the program [default: that of nvcc]
    #[arg(long, value_name = "MAJOR")]
    cuda: Option<u32>,
}

impl StaticRuntime {
    pub fn execute(self) -> Result<Exit> {
        ensure!(cfg!(target_arch = "x86_64"), "tightfit's CUDA runtime works only on x86-64");
        let major = self.cuda.or_else(major_of_nvcc);
        let major =
            major.context("nvcc did not say its version: give it with --cuda, as in --cuda 12")?;
        let front = CUDA_FRONTS.iter().find(|front| front.cuda_major == Some(major));
        let front = front.with_context(|| {
            format!("tightfit has runtimes for CUDA 11, 12 and 13, and none for {major}")
        })?;
        let folder = cache()?.join(format!("tightfit/static-runtime-{major}"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        files::write_whole(&folder.join("libcudart_static.a"), tightfit_shims::archive(front))?;
        print(&format!("{}\n", folder.display()))
    }
}

fn major_of_nvcc() -> Option<u32> {
    let said = Command::new("nvcc").arg("--version").output().ok()?.stdout;
    String::from_utf8_lossy(&said).split_once("release ")?.1.split('.').next()?.parse().ok()
}

fn cache() -> Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    named
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder: set XDG_CACHE_HOME to a folder for the archive")
}
