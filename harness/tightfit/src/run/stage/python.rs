//! Has each Python of a dry run import ours as it starts. `harness/shims/python` says what that does.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use tightfit_model::{Place, Setup};
use tightfit_protocol::files;

use super::Stage;

/// Each process adds its id.
const SNAPSHOT: &str = "torch-snapshot-";

pub fn install(stage: &mut Stage, setup: &Setup) -> Result<()> {
    if setup.place == Place::Gpu || setup.computes_cuda {
        return Ok(());
    }
    // Call stacks leave out what lies in a `lib/python`, as not the user's own.
    let folder = stage.path(files::LIBRARIES).join("python");
    fs::create_dir_all(folder.join("_tightfit"))?;
    for (name, source) in tightfit_shims::PYTHON {
        fs::write(folder.join(name), source)?;
    }
    stage.prepend("PYTHONPATH", folder);
    // PyTorch computes the small tensors with OpenMP, whose idle threads spin. With controls side
    // by side, each run would then spend its time waiting for threads that have no core.
    stage.set_default("OMP_WAIT_POLICY", "PASSIVE");
    Ok(())
}

impl Stage {
    pub fn ask_for_torch_snapshots(&mut self) {
        self.set("TIGHTFIT_TORCH_SNAPSHOT", self.path(SNAPSHOT));
    }

    /// Of the process that has the most to show.
    pub fn torch_snapshot(&self) -> Option<PathBuf> {
        let entries = fs::read_dir(self.folder()).ok()?.flatten();
        let snapshots = entries.filter(|it| it.file_name().to_string_lossy().starts_with(SNAPSHOT));
        Some(snapshots.max_by_key(|it| it.metadata().map_or(0, |file| file.len()))?.path())
    }
}
