//! What the mutation test and the fuzzer do with a text.

use std::sync::atomic::Ordering::SeqCst;

use tightfit_ptx::{Error, Launch, LinkedProgram};

use crate::device::{Device, shape};

/// Launches each kernel, with a buffer for each parameter. It is stopped when it has asked
/// `patience` times whether to stop.
pub fn run_any_text(text: &str, patience: u64) -> Result<(), Error> {
    let program = LinkedProgram::link(vec![text.to_owned()])?;
    if program.variables().iter().any(|variable| variable.size > 1 << 16) {
        return Ok(());
    }
    let names: Vec<String> = program.kernel_names().map(str::to_owned).collect();
    let mut device = Device::with(program);
    let arguments = [device.allocate(4096); 16];
    for name in names {
        device.patience.store(patience, SeqCst);
        let launch = Launch { dynamic_shared: 256, cooperative: true, threads: 1, ..shape(1, 34) };
        device.launch(&name, launch, &arguments)?;
    }
    Ok(())
}
