//! Device memory and the rest of a host, for tests and benchmarks.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tightfit_ptx::{Error, Host, Launch, LinkedProgram, Region, UndefinedResult};

/// The first allocation straddles a multiple of 4 GiB, where the upper word of an address changes.
const FIRST_ADDRESS: u64 = (1 << 47) - 64;
const HEAP_SIZE: u64 = 1 << 16;

#[derive(Default)]
#[repr(align(16))]
struct Line([AtomicU32; 4]);

struct Allocation {
    address: u64,
    size: usize,
    lines: Vec<Line>,
    writable: bool,
}

pub struct Device {
    pub program: LinkedProgram,
    pub variables: Vec<u64>,
    pub printed: Mutex<Vec<u8>>,
    /// How many more times it says not to stop.
    pub patience: AtomicU64,
    /// A word that it sets to one when a kernel waits.
    pub flag: Option<u64>,
    allocations: Vec<Allocation>,
    heap: u64,
    heap_used: AtomicU64,
}

impl Device {
    pub fn new(texts: &[&str]) -> Result<Self, Error> {
        Ok(Self::with(LinkedProgram::link(texts.iter().map(|&text| text.to_owned()).collect())?))
    }

    pub fn with(program: LinkedProgram) -> Self {
        let mut device = Self {
            program,
            variables: Vec::new(),
            printed: Mutex::default(),
            patience: AtomicU64::new(u64::MAX),
            flag: None,
            allocations: Vec::new(),
            heap: 0,
            heap_used: AtomicU64::new(0),
        };
        for variable in device.program.variables().to_vec() {
            let address = device.allocate(variable.size as usize);
            device.allocations.last_mut().unwrap().writable = !variable.constant;
            device.variables.push(address);
        }
        for (index, &address) in device.variables.iter().enumerate() {
            device.write_bytes(address, &device.program.initial_bytes(index, &device.variables));
        }
        if device.program.uses_heap() {
            device.heap = device.allocate(HEAP_SIZE as usize);
        }
        device
    }

    /// It is zeroed, and followed by a gap.
    pub fn allocate(&mut self, size: usize) -> u64 {
        let after =
            |last: &Allocation| (last.address + last.size as u64 + 256).next_multiple_of(256);
        let address = self.allocations.last().map_or(FIRST_ADDRESS, after);
        let lines = (0..size.div_ceil(16)).map(|_| Line::default()).collect();
        self.allocations.push(Allocation { address, size, lines, writable: true });
        address
    }

    pub fn upload(&mut self, words: &[u32]) -> u64 {
        let address = self.allocate(4 * words.len());
        for (cell, &word) in self.cells(address).zip(words) {
            cell.store(word, SeqCst);
        }
        address
    }

    pub fn write_bytes(&self, address: u64, bytes: &[u8]) {
        for (bytes, cell) in bytes.chunks(4).zip(self.cells(address)) {
            cell.store(bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)), SeqCst);
        }
    }

    /// All the words of the allocation at `address`.
    pub fn download(&self, address: u64) -> Vec<u32> {
        self.cells(address).map(|cell| cell.load(SeqCst)).collect()
    }

    fn cells(&self, address: u64) -> impl Iterator<Item = &AtomicU32> {
        let found =
            self.allocations.iter().find(|it| it.address == address).expect("it is allocated");
        found.lines.iter().flat_map(|line| &line.0).take(found.size.div_ceil(4))
    }

    /// Each argument is cut to the size of its parameter.
    pub fn launch(
        &self,
        name: &str,
        launch: Launch,
        arguments: &[u64],
    ) -> Result<UndefinedResult, Error> {
        let kernel = self.program.kernel(name).expect("the program has the kernel");
        let mut parameters = Vec::new();
        for (place, argument) in self.program.parameters(kernel).iter().zip(arguments) {
            parameters.resize(place.start, 0);
            parameters.extend(argument.to_le_bytes());
            parameters.resize(place.end, 0);
        }
        let launch = Launch { parameters: &parameters, variables: &self.variables, ..launch };
        self.program.launch(kernel, &launch, self)
    }
}

pub fn shape(blocks: u32, threads: u32) -> Launch<'static> {
    Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], ..Launch::default() }
}

impl Host for Device {
    fn region(&self, address: u64) -> Option<Region<'_>> {
        let holds = |it: &&Allocation| (it.address..it.address + it.size as u64).contains(&address);
        let found = self.allocations.iter().find(holds)?;
        let host = found.lines.as_ptr().cast_mut().cast();
        // SAFETY: the lines are borrowed with the device, and are made of atomics.
        Some(unsafe { Region::new(found.address, host, found.size as u64, found.writable) })
    }

    fn malloc(&self, size: u64) -> u64 {
        let size = size.min(HEAP_SIZE + 1).next_multiple_of(16);
        let fits = |used| Some(used + size).filter(|&end| end <= HEAP_SIZE);
        self.heap_used.try_update(SeqCst, SeqCst, fits).map_or(0, |used| self.heap + used)
    }

    fn free(&self, address: u64) -> bool {
        (self.heap..self.heap + self.heap_used.load(SeqCst)).contains(&address)
    }

    fn print(&self, text: &[u8]) {
        let mut printed = self.printed.lock().unwrap();
        let room = (1usize << 20).saturating_sub(printed.len());
        printed.extend(text.iter().take(room));
    }

    fn should_stop(&self) -> bool {
        self.patience.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err()
    }

    fn waiting(&self) {
        if let Some(flag) = self.flag {
            self.write_bytes(flag, &[1]);
        }
    }
}
