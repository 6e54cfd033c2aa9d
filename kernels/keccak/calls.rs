//! The driver calls of `risc0-keccak`, as recorded on an H200 at po2 17, with each size written
//! in terms of the number of rows. Repeated launches are left out.

/// A buffer is known by its place in the order of allocation.
pub type BufferId = usize;

pub enum Call {
    Allocate(BufferId, usize),
    AllocateAsync(BufferId, usize),
    Free(BufferId),
    FreeAsync(BufferId),
    Launch(&'static str),
}

pub const EVAL_CHECK: &str = "eval_check";
pub const HASH_ROWS: &str = "_poseidon2_rows";

const ELEMENT: usize = 4;
const DIGEST: usize = 32;
const BLOW_UP: usize = 4;
const DATA_COLUMNS: usize = 1096;
const CHECK_COLUMNS: usize = 16;

pub fn of_prover(po2: u32) -> Vec<Call> {
    let mut prover = Prover { rows: 1 << po2, buffers: 0, calls: Vec::new() };
    prover.start_sppark();

    let globals = prover.allocate(17 * ELEMENT);
    let code = prover.columns(1);
    let data = prover.columns(DATA_COLUMNS);
    let code_group = prover.commit_trace(1);
    let data_group = prover.commit_trace(DATA_COLUMNS);
    let mix = prover.allocate(4 * ELEMENT);
    let accum = prover.columns(1);
    let accum_group = prover.commit_trace(1);

    let check = prover.columns(CHECK_COLUMNS);
    prover.launch(&[EVAL_CHECK, "_GS_NTT"]);
    let check_group = prover.commit(check, CHECK_COLUMNS);

    let freed: [&[BufferId]; 6] = [
        &check_group,
        &accum_group,
        &[accum, mix],
        &data_group,
        &code_group,
        &[data, code, globals],
    ];
    prover.calls.extend(freed.concat().into_iter().map(Call::Free));
    prover.calls
}

struct Prover {
    rows: usize,
    buffers: usize,
    calls: Vec<Call>,
}

impl Prover {
    /// sppark builds its tables for the forward and the inverse NTT in stream-ordered memory.
    fn start_sppark(&mut self) {
        let warm_up = self.add(Call::AllocateAsync, 128);
        for _ in 0..2 {
            for (bytes, kernel) in [
                (3968, "generate_all_twiddles"),
                (49152, "generate_plus_one_twiddles"),
                (2560, "generate_partial_twiddles"),
            ] {
                self.add(Call::AllocateAsync, bytes);
                self.launch(&[kernel]);
            }
        }
        self.launch(&["_GS_NTT"]);
        self.calls.push(Call::FreeAsync(warm_up));
    }

    fn commit_trace(&mut self, columns: usize) -> [BufferId; 3] {
        let coefficients = self.columns(columns);
        self.launch(&["eltwise_copy_fp", "_GS_NTT", "LDE_distribute_powers"]);
        self.commit(coefficients, columns)
    }

    fn commit(&mut self, coefficients: BufferId, columns: usize) -> [BufferId; 3] {
        let evaluated = self.columns(columns * BLOW_UP);
        self.launch(&["LDE_spread_distribute_powers", "_CT_NTT", "batch_bit_reverse"]);
        let tree = self.allocate(2 * self.rows * BLOW_UP * DIGEST);
        self.launch(&[HASH_ROWS, "_poseidon2_fold"]);
        [coefficients, evaluated, tree]
    }

    fn columns(&mut self, count: usize) -> BufferId {
        self.allocate(count * self.rows * ELEMENT)
    }

    fn allocate(&mut self, bytes: usize) -> BufferId {
        self.add(Call::Allocate, bytes)
    }

    fn add(&mut self, call: fn(BufferId, usize) -> Call, bytes: usize) -> BufferId {
        self.calls.push(call(self.buffers, bytes));
        self.buffers += 1;
        self.buffers - 1
    }

    fn launch(&mut self, kernels: &[&'static str]) {
        self.calls.extend(kernels.iter().copied().map(Call::Launch));
    }
}
