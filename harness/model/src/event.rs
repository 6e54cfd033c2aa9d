//! What the shims record.

use crate::note::Note;
use crate::request::Request;
use crate::units::ProcessId;

wire_enum! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Api {
        OpenCl = 0,
        Cuda = 1,
        Nvml = 2,
    }
}

wire_enum! {
    /// What the recorded program was told.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Answer {
        Granted = 0,
        Refused = 1,
        /// Refused by a scenario's fault, without asking the rules.
        Injected = 2,
        /// The program looked up a kernel that has no code for the device. Only journals have this.
        NoCodeToLookUp = 3,
    }
}

wire_struct! {
    /// One return address in the program. The harness fills in `symbol` afterwards.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    pub struct Caller {
        pub module: String,
        /// The address within the module's file, as the file's ELF headers give it.
        pub offset: u64,
        pub symbol: Option<String>,
    }
}

wire_struct! {
    /// Where a request came from.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct Site {
        pub call: String,
        pub kernel: Option<String>,
        /// Innermost first. Captured only for refusals and big allocations.
        pub stack: Vec<Caller>,
    }
}

wire_enum! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Event {
        /// A process's first use of an API. `service` is its position in the scenario's list.
        Start { api: Api, program: String, pid: u32, service: Option<u32> } = 0,
        /// Defines the process's next site; they are numbered from 0.
        Site { site: Site } = 1,
        Request { site: u32, request: Request, answer: Answer } = 2,
        Note { site: u32, note: Note } = 3,
        /// The process called `exit`. Its memory stays taken until it is `Gone`.
        Exit { status: i32 } = 4,
        /// Another process found this one ended, and returned its memory.
        Gone { process: ProcessId } = 5,
        /// The neighbour at this position in the scenario arrived or left.
        Neighbour { position: u32, present: bool } = 6,
        /// The process's next events come from this thread. The main thread is 0. A thread may
        /// reuse the number of a thread that was joined before it started.
        Thread { number: u32 } = 7,
    }
}

wire_struct! {
    /// An event, and the process that recorded it.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Record {
        pub process: ProcessId,
        pub event: Event,
    }
}
