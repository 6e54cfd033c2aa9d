//! What holds for any requests at all, sensible or not, from several processes beside neighbours.

mod support;

use fastrand::Rng;
use tightfit_model::wire::Wire;
use tightfit_model::{
    Answer, Api, Bytes, Device, DeviceIndex, DeviceRuntime, Event, FrameSource, Handle, Kernel,
    Kind, Machine, Neighbour, ProcessId, Reason, Record, Request, Space, Target, Vendor,
};

const SEEDS: u64 = 200;
const STEPS: usize = 400;
const PROCESSES: u32 = 3;
const DEVICES: usize = 2;
/// Few, so that requests often meet each other's objects, and reuse handles that are live.
const HANDLES: u64 = 24;
const OWNERS: u64 = 3;

fn target(random: &mut Rng) -> Target {
    let device = |random: &mut Rng| {
        let memory = Bytes::kib(random.u64(400 << 10..2 << 20));
        let vendor = [Vendor::Nvidia, Vendor::Nvidia, Vendor::Amd][random.usize(..3)];
        Device {
            vendor,
            memory,
            largest_buffer: Bytes(memory.0 / 4),
            sm_count: random.u32(1..60),
            pools: random.u8(..8) > 0,
            ..support::h200()
        }
    };
    let neighbour = Neighbour {
        name: "n".into(),
        device: DeviceIndex(0),
        holds: Bytes::mib(random.u64(..700)),
        arrives: None,
        leaves: None,
    };
    Target {
        checks_limits: true,
        devices: (0..DEVICES).map(|_| device(random)).collect(),
        neighbours: vec![neighbour],
        frames: Vec::new(),
    }
}

fn size(random: &mut Rng) -> Bytes {
    match random.u8(..50) {
        0 => Bytes::MAX,
        _ => Bytes(random.u64(..1 << 31) >> random.u32(..24)),
    }
}

fn request(random: &mut Rng) -> Request {
    let (context, pool, id) =
        (Handle(random.u64(..OWNERS)), Handle(random.u64(..OWNERS)), Handle(random.u64(..HANDLES)));
    let (device, other, size) =
        (DeviceIndex(random.u32(..DEVICES as u32)), size(random), size(random));
    match random.u8(..32) {
        0 | 1 => Request::CreateContext { context, device },
        2 => Request::DestroyContext { context },
        3 => Request::CreateStream { context },
        4 => Request::DestroyStream { context },
        5 => Request::SetStackLimit { context, frame: Bytes(size.0 >> 16) },
        6 => Request::SetHeapLimit { context, size },
        7..=9 => Request::Allocate { context, id, size, kind: Kind::Buffers },
        10 => Request::CreatePhysical { device, id, size },
        11 => Request::Reserve {
            device,
            context: random.bool().then_some(context),
            id,
            size: Bytes(size.0 >> 24 << 4),
            space: [Space::Pinned, Space::Address, Space::Managed][random.usize(..3)],
        },
        12 => Request::Retain { id },
        13 => Request::CreatePool {
            device,
            pool,
            kind: Kind::Pools,
            limit: random.bool().then_some(size),
        },
        14 => Request::DestroyPool { pool },
        15 => Request::SetPoolThreshold { pool, keep: size },
        16 => Request::TrimPool { pool, keep: size },
        17..=19 => Request::PoolAllocate { pool, id, size },
        20 => Request::Synchronize { device },
        21 => Request::LoadModule {
            context,
            id,
            globals: size,
            code: other,
            runtime: [DeviceRuntime::None, DeviceRuntime::Malloc][random.usize(..2)],
        },
        22 => {
            let kernel = Kernel {
                name: "k".into(),
                cubin_frames: Vec::new(),
                frame: Bytes(size.0 >> 14),
                frame_source: FrameSource::Host,
                uses_heap: random.bool(),
            };
            Request::DescribeKernel { id, kernel }
        }
        23 => Request::Launch { context, kernel: id },
        24 | 25 => Request::CreateBuffer { context, id, size, kind: Kind::Buffers },
        26 | 27 => Request::UseBuffer { context, id, offset: other, size },
        28 => Request::AllocateShared { context, id, size },
        _ => Request::Free { id },
    }
}

fn asking(process: u32, request: Request) -> Record {
    Record {
        process: ProcessId(process),
        event: Event::Request { site: 0, request, answer: Answer::Granted },
    }
}

fn record(random: &mut Rng) -> Record {
    let process = random.u32(..PROCESSES);
    let event = match random.u8(..100) {
        0 => Event::Gone { process: ProcessId(process) },
        1..=3 => Event::Neighbour { position: 0, present: random.bool() },
        4..=12 => Event::Start { api: Api::Cuda, program: "p".into(), pid: process, service: None },
        _ => return asking(process, request(random)),
    };
    Record { process: ProcessId(process), event }
}

fn neighbours(machine: &Machine, device: DeviceIndex) -> Bytes {
    machine.neighbours(device).map(|(_, size)| size).sum()
}

fn after_random_run(seed: u64) -> Machine {
    let mut random = Rng::with_seed(seed);
    let mut machine = Machine::new(target(&mut random));
    (0..STEPS).for_each(|_| drop(machine.apply(&record(&mut random))));
    machine
}

#[test]
fn use_never_exceeds_the_total_and_the_ledger_is_the_sum_of_its_parts() {
    let (mut refusals, mut fullest) = (0, 0.0f64);
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let mut machine = Machine::new(target(&mut random));
        for _ in 0..STEPS {
            refusals += u32::from(machine.apply(&record(&mut random)).is_err());
            for (index, device) in DeviceIndex::all(DEVICES).zip(&machine.target().devices) {
                let used = machine.used(index);
                assert!(used + device.driver_use <= device.memory, "seed {seed}");
                assert_eq!(
                    used,
                    machine.usage(index).total() + neighbours(&machine, index),
                    "seed {seed}"
                );
                fullest = fullest.max(used.0 as f64 / device.memory.0 as f64);
            }
        }
    }
    assert!(
        refusals > 1000 && fullest > 0.99,
        "the runs must press on the limit: {refusals}, {fullest}"
    );
}

/// Sizes saturate, so giving back too much would hide at zero. Here one holding is kept as a floor.
#[test]
fn freeing_everything_gives_back_exactly_what_was_taken() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let mut machine = Machine::new(Target {
            checks_limits: true,
            neighbours: Vec::new(),
            ..target(&mut random)
        });
        let start = Event::Start { api: Api::Cuda, program: "p".into(), pid: 1, service: None };
        machine.apply(&Record { process: ProcessId(0), event: start }).unwrap();
        let (context, id, device) = (Handle(100), Handle(100), DeviceIndex(0));
        machine.apply(&asking(0, Request::CreateContext { context, device })).unwrap();
        machine
            .apply(&asking(
                0,
                Request::Allocate { context, id, size: Bytes::mib(64), kind: Kind::Buffers },
            ))
            .unwrap();
        let floor = machine.usage(device);
        (0..STEPS).for_each(|_| drop(machine.apply(&asking(0, request(&mut random)))));

        let frees = (0..HANDLES * 32).map(|id| Request::Free { id: Handle(id % HANDLES) });
        let owners = (0..OWNERS).flat_map(|id| {
            [
                Request::DestroyPool { pool: Handle(id) },
                Request::DestroyContext { context: Handle(id) },
            ]
        });
        frees.chain(owners).for_each(|request| machine.apply(&asking(0, request)).unwrap());
        let process = machine.process(ProcessId(0)).unwrap();
        assert_eq!(
            (machine.usage(device), process.live(device)),
            (floor, Bytes::mib(64)),
            "seed {seed}"
        );
        assert_eq!(machine.used(DeviceIndex(1)), Bytes::ZERO, "seed {seed}");
        assert_eq!(process.reserved(Space::Pinned), Bytes::ZERO, "seed {seed}");
    }
}

#[test]
fn all_comes_back_at_exit() {
    for seed in 0..SEEDS {
        let mut machine = after_random_run(seed);
        for process in (0..PROCESSES).map(ProcessId) {
            machine.apply(&Record { process, event: Event::Gone { process } }).unwrap();
        }
        DeviceIndex::all(DEVICES).for_each(|device| {
            assert_eq!(machine.used(device), neighbours(&machine, device), "seed {seed}")
        });
    }
}

#[test]
fn the_shortfall_is_exactly_what_would_have_let_the_first_refusal_through() {
    let first_refusal = |target: Target, records: &[Record]| {
        let mut machine = Machine::new(target);
        records
            .iter()
            .enumerate()
            .find_map(|(position, record)| Some((position, machine.apply(record).err()?)))
    };
    let mut checked = 0;
    for seed in 0..SEEDS * 2 {
        let mut random = Rng::with_seed(seed);
        let target = Target { checks_limits: true, neighbours: Vec::new(), ..target(&mut random) };
        let records: Vec<Record> = (0..STEPS).map(|_| record(&mut random)).collect();
        let Some((position, refusal)) = first_refusal(target.clone(), &records) else { continue };
        // A module takes its parts one after another, so its shortfall is only the first part's.
        if !matches!(
            refusal.reason,
            Reason::Memory(Kind::Buffers | Kind::Context | Kind::Virtual | Kind::Pools)
        ) || refusal.requested > Bytes::gib(64)
            || matches!(
                &records[position].event,
                Event::Request { request: Request::LoadModule { .. }, .. }
            )
        {
            continue;
        }
        let passes_with = |more: Bytes| {
            let mut larger = target.clone();
            larger.devices[refusal.device.position()].memory += more;
            first_refusal(larger, &records[..=position]).is_none()
        };
        assert!(
            passes_with(refusal.shortfall) && !passes_with(refusal.shortfall - Bytes(1)),
            "seed {seed}: {refusal:?}"
        );
        checked += 1;
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn a_record_reads_back_whole_and_no_part_of_one_reads_at_all() {
    let mut random = Rng::with_seed(1);
    for _ in 0..2000 {
        let record = record(&mut random);
        let bytes = record.to_bytes();
        assert_eq!(Record::take(&mut bytes.as_slice()), Some(record));
        assert!((0..bytes.len()).all(|end| Record::take(&mut &bytes[..end]).is_none()));
    }
}
