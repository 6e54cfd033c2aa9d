//! A run with everything settled, whether it came from flags or from a scenario.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::SharedControls;
use super::origin::Disclosure;
use crate::host::HostCard;
use crate::target::{Fault, Target, Trigger};
use crate::text::files;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// Never empty.
    pub command: Vec<OsString>,
    pub env: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Service {
    pub program: Program,
    pub ready: Ready,
}

#[derive(Clone, Debug)]
pub enum Ready {
    Output(String),
    File(PathBuf),
    Port(u16),
    Command(Program),
    PausedAt(Trigger),
}

/// What becomes of the programs' input and output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    /// They get the harness's own, and nothing is read.
    #[default]
    Inherited,
    /// Read, and passed on.
    Echoed,
    /// Read only.
    Captured,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub target: Target,
    pub program: Program,
    pub services: Vec<Service>,
    /// Searched for programs before `PATH`.
    pub program_folders: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    /// No two runs on this machine hold the same name at once.
    pub exclusive: Vec<String>,
    pub fault: Option<Fault>,
    /// The host's own driver answers: nothing is spoofed or refused.
    pub uncapped: bool,
    /// On the CPU, which has no CUDA, the program is given the dry driver.
    pub cuda_runs_dry: bool,
    /// The word that unknown bytes read as. It is zero in all but a control.
    pub filler: u32,
    /// An unknown count with a known bound is that bound. It is so only in a control.
    pub takes_bounds: bool,
    /// A kernel of one thread on small, known buffers is computed. It is so only in a control.
    pub computes_lone_threads: bool,
    /// Nobody asks whether a pass is marginal, so no control checks that.
    pub ignores_the_range: bool,
    /// PyTorch records its allocations, for its own viewer.
    pub keeps_torch_snapshot: bool,
    /// On a GPU of another architecture, hold kernels to the target's shared memory all the same.
    pub strict_shared_memory: bool,
    /// The programs get the caller's home folder, even where no view protects it.
    pub keeps_home: bool,
    /// Writes are thrown away even if the results are real, as in a search. A dry run's always are.
    pub discards_writes: bool,
    /// Writes under these paths are real all the same. `~` is the home folder.
    pub kept_writes: Vec<PathBuf>,
    /// A dry run may reach other machines after it has read unknown bytes.
    pub allows_network: bool,
    /// This is a control. It discards its writes, in a view even those to `kept_writes`, and
    /// ignores `allows_network`.
    pub is_control: bool,
    /// This control runs beside the run that it checks, so it must not take that run's ports.
    pub forbids_ports: bool,
    /// Its threads wait for each other to end before they use CUDA.
    pub threads_take_turns: bool,
    /// Really fill the host's card down to the device's memory, and run uncapped.
    pub ballast: bool,
    /// Record every launch, and a call stack for everything that a fault could refuse.
    pub record_sites: bool,
    /// Name the functions in call stacks even if nothing is refused. Set it to keep the trace.
    pub symbols: bool,
    /// What a kept trace tells of the command.
    pub disclosure: Disclosure,
    pub streams: Streams,
    /// What a command whose streams are captured reads.
    pub input: Option<PathBuf>,
    /// A copy of the harness's own input, for the controls of a command that inherits it.
    pub input_copy: Option<PathBuf>,
    /// Set for each run of a search.
    pub search: Option<Arc<SharedControls>>,
    /// Texts to look for in standard output, and in standard error.
    pub look_for: [Vec<String>; 2],
}

impl Program {
    /// Keeps our outputs from replacing the files that the command or its variables name.
    pub fn mark_inputs(&self) {
        let folder = self.folder.clone().unwrap_or_default();
        for path in self.possible_paths() {
            files::mark_input(&folder.join(path));
        }
    }

    /// Each word and value, and its parts: a path may follow `--out=`, or lie in a shell's script.
    pub fn possible_paths(&self) -> impl Iterator<Item = &Path> {
        let words = self.command.iter().map(|word| word.as_bytes());
        let words = words.chain(self.env.values().map(|value| value.as_bytes()));
        let parts = words
            .flat_map(|word| word.split(|byte| b" \n=<>|&;,:@()'\"".contains(byte)).chain([word]));
        parts.filter(|part| !part.is_empty()).map(|part| Path::new(OsStr::from_bytes(part)))
    }
}

impl Plan {
    /// Whether the trace lists the files that the run read. Their names tell as much as arguments do.
    pub fn keeps_its_inputs(&self) -> bool {
        self.symbols && self.disclosure == Disclosure::Arguments
    }

    /// The command, and then each service.
    pub fn programs(&self) -> Vec<Program> {
        let services = self.services.iter().map(|service| &service.program);
        [&self.program].into_iter().chain(services).cloned().collect()
    }

    /// Names the functions that hold memory, for a run whose trace is not kept.
    pub fn name_functions(&mut self) {
        (self.symbols, self.disclosure) = (true, Disclosure::Nothing);
    }

    /// Keeps the programs to one card, on a machine with several.
    pub fn confine_to(&mut self, card: &HostCard) {
        let services = self.services.iter_mut().map(|service| &mut service.program);
        for program in services.chain([&mut self.program]) {
            program.env.extend(card.alone().map(|only| ("CUDA_VISIBLE_DEVICES".into(), only)));
        }
    }
}
