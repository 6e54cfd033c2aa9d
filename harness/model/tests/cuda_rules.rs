//! What a real H200 on driver 580 took for CUDA's calls. Sizes are in KiB, as they were recorded.

mod support;

use std::sync::Arc;

use tightfit_model::{
    Bytes, DeviceIndex, DeviceRuntime, FrameSource, Handle, Kernel, Kind, Ledger, Process, Request,
    Space, Target, identity, layout,
};

const DEVICE: DeviceIndex = DeviceIndex(0);
const CONTEXT: Handle = Handle(1);
const POOL: Handle = Handle(2);
const MIB: u64 = 1 << 20;

/// The change in free memory: `Err` for a call that was refused.
type Took = Result<i64, i64>;

struct Alone;

impl Ledger for Alone {
    fn held_by_others(&mut self, _: DeviceIndex) -> Bytes {
        Bytes::ZERO
    }

    fn publish(&mut self, _: DeviceIndex, _: Bytes) {}
}

/// A process with a context and a pool. Each test names its own allocations from 10 up.
struct Card(Process);

impl Card {
    fn new() -> Self {
        let target = Target {
            checks_limits: true,
            devices: vec![support::h200()],
            neighbours: vec![],
            frames: vec![],
        };
        let mut card = Self(Process::new(Arc::new(target)));
        assert_eq!(
            card.ask(Request::CreateContext { context: CONTEXT, device: DEVICE }),
            Ok(536_128)
        );
        let pool =
            Request::CreatePool { device: DEVICE, pool: POOL, kind: Kind::Pools, limit: None };
        assert_eq!(card.ask(pool), Ok(0));
        card
    }

    fn free_kib(&self) -> i64 {
        support::h200().free(self.0.usage(DEVICE).total()).0 as i64 / 1024
    }

    fn ask(&mut self, request: Request) -> Took {
        let before = self.free_kib();
        let granted = self.0.apply(&request, &mut Alone).is_ok();
        let took = before - self.free_kib();
        if granted { Ok(took) } else { Err(took) }
    }

    fn allocate(&mut self, id: u64, size: u64) -> Took {
        let (id, size) = (Handle(id), Bytes(size));
        self.ask(Request::Allocate { context: CONTEXT, id, size, kind: Kind::Buffers })
    }

    fn pooled(&mut self, id: u64, size: u64) -> Took {
        self.ask(Request::PoolAllocate { pool: POOL, id: Handle(id), size: Bytes(size) })
    }

    fn free(&mut self, ids: impl IntoIterator<Item = u64>) -> Took {
        ids.into_iter().map(|id| self.ask(Request::Free { id: Handle(id) })).sum()
    }

    fn synchronize(&mut self) -> Took {
        self.ask(Request::Synchronize { device: DEVICE })
    }

    fn keep_everything(&mut self) {
        self.ask(Request::SetPoolThreshold { pool: POOL, keep: Bytes::MAX }).unwrap();
    }

    fn launch(&mut self, frame: u64, uses_heap: bool) -> Took {
        let (frame, frame_source) = (Bytes(frame), FrameSource::Cubin);
        let kernel =
            Kernel { name: "kernel".into(), cubin_frames: vec![], frame, frame_source, uses_heap };
        self.ask(Request::DescribeKernel { id: Handle(3), kernel })?;
        self.ask(Request::Launch { context: CONTEXT, kernel: Handle(3) })
    }

    fn load(&mut self, id: u64, globals: u64, runtime: DeviceRuntime) -> Took {
        let (id, globals, code) = (Handle(id), Bytes(globals), Bytes(512));
        self.ask(Request::LoadModule { context: CONTEXT, id, globals, code, runtime })
    }

    fn stack_limit(&mut self, frame: u64) -> Took {
        self.ask(Request::SetStackLimit { context: CONTEXT, frame: Bytes(frame) })
    }

    fn leave(&mut self, mib: u64) -> i64 {
        let filler = Bytes(self.free_kib() as u64 * 1024 - mib * MIB).round_down(layout::PAGE);
        self.allocate(4, filler.0).unwrap();
        self.free_kib()
    }
}

#[test]
fn allocations_take_whole_pages() {
    let mut card = Card::new();
    assert_eq!(card.free_kib() * 1024, 149_557_477_376);
    for (size, took) in [(1, 2048), (2 * MIB, 2048), (2 * MIB + 1, 4096), (100 * MIB + 1, 104_448)]
    {
        assert_eq!((card.allocate(10, size), card.free([10])), (Ok(took), Ok(-took)), "{size}");
    }
    assert_eq!(card.allocate(10, 1 << 40), Err(0));
}

#[test]
fn small_allocations_share_pages_until_each_is_empty() {
    for (size, count, took, first_half) in [
        (1, 10_000, 6144, 0),
        (513, 10_000, 10_240, 0),
        (5000, 2000, 10_240, 0),
        (600 << 10, 60, 40_960, 0),
        (MIB + 1, 60, 122_880, 61_440),
    ] {
        let (mut card, ids) = (Card::new(), 10..10 + count);
        assert_eq!(ids.clone().map(|id| card.allocate(id, size)).sum::<Took>(), Ok(took), "{size}");
        assert_eq!(card.free(ids.clone().step_by(2)), Ok(-first_half), "{size}");
        assert_eq!(card.free(ids), Ok(first_half - took), "{size}");
    }
}

#[test]
fn sizes_mix_within_a_page() {
    let mut card = Card::new();
    let sizes = [3 * MIB, 512 << 10, 256, MIB, 300 << 10, 1200 << 10, 700 << 10, 2 * MIB + 1, MIB];
    let took: Vec<_> =
        (10..).zip(sizes).map(|(id, size)| card.allocate(id, size).unwrap()).collect();
    assert_eq!(took, [4096, 2048, 0, 0, 0, 2048, 0, 4096, 2048]);
}

#[test]
fn rows_are_padded() {
    assert_eq!(
        [1, 1000, 4097].map(|row| support::h200().constants.pitch(Bytes(row)).0),
        [512, 1024, 4608]
    );
    let float4 = |(width, height): (u64, u64)| {
        support::h200().constants.tiled(Bytes(16 * width), height, 0).round_up(layout::PAGE).0
            / 1024
    };
    let shapes = [(1, 1), (1000, 1000), (4096, 4096), (5000, 3000)];
    assert_eq!(shapes.map(float4), [2048, 16_384, 262_144, 241_664]);
}

#[test]
fn a_pool_grows_by_chunks_and_releases_at_a_synchronisation() {
    let mut card = Card::new();
    let sizes = [1, MIB, 31 * MIB, 33 * MIB, 100 * MIB, 1024 * MIB];
    let took: Vec<_> = (10..).zip(sizes).map(|(id, size)| card.pooled(id, size).unwrap()).collect();
    assert_eq!(took, [32_768, 0, 32_768, 32_768, 98_304, 1_048_576]);
    assert_eq!(card.free(10..16), Ok(0));
    assert_eq!((card.pooled(10, 1124 * MIB), card.free([10])), (Ok(0), Ok(0)));
    assert_eq!(card.synchronize(), Ok(-1_245_184));
}

#[test]
fn a_pool_joins_chunks_that_are_not_adjacent_and_trims_by_chunks() {
    let mut card = Card::new();
    card.keep_everything();
    assert_eq!((10..13).map(|id| card.pooled(id, 256 * MIB)).sum::<Took>(), Ok(786_432));
    assert_eq!((card.free([10, 12]), card.synchronize()), (Ok(0), Ok(0)));
    assert_eq!((card.pooled(10, 512 * MIB), card.free([10, 11])), (Ok(0), Ok(0)));
    assert_eq!(card.ask(Request::TrimPool { pool: POOL, keep: Bytes::mib(100) }), Ok(-655_360));
}

#[test]
fn a_fragmented_pool_cannot_use_its_holes() {
    let mut card = Card::new();
    assert_eq!((10..1034).map(|id| card.pooled(id, MIB)).sum::<Took>(), Ok(1_048_576));
    assert_eq!((card.free((10..1034).step_by(2)), card.synchronize()), (Ok(0), Ok(0)));
    assert_eq!(card.pooled(10, 256 * MIB), Ok(262_144));
}

#[test]
fn a_refused_pool_keeps_its_chunks_until_a_plain_allocation_needs_them() {
    let mut card = Card::new();
    card.keep_everything();
    assert_eq!(card.leave(1040), 1_066_112);
    assert_eq!(card.pooled(10, 2048 * MIB), Err(1_048_576));
    assert_eq!(card.allocate(10, 512 * MIB), Ok(-524_288));
}

#[test]
fn stacks_grow_with_the_largest_frame_and_shrink_with_the_limit() {
    let mut card = Card::new();
    let took =
        [1024, 1040, 2048, 4096, 10_000, 2048, 65_536].map(|frame| card.launch(frame, false));
    assert_eq!(took, [0, 4096, 266_240, 540_672, 1_558_528, 0, 14_661_632].map(Ok));
    let took = [1024, 16, 0, 8192].map(|frame| card.stack_limit(frame));
    assert_eq!(took, [-17_031_168, -266_240, -4096, 2_162_688].map(Ok));
}

#[test]
fn a_refused_growth_drops_the_stacks_and_a_granted_one_needs_only_the_difference() {
    let mut card = Card::new();
    card.leave(256);
    assert_eq!((card.launch(8192, false), card.launch(0, false)), (Err(-423_936), Ok(423_936)));

    let mut card = Card::new();
    assert_eq!(card.launch(4096, false), Ok(811_008));
    card.leave(400);
    assert_eq!(card.launch(5120, false), Ok(270_336));
}

#[test]
fn modules_take_their_globals_and_the_device_runtime() {
    let mut card = Card::new();
    assert_eq!(card.load(10, 300 * MIB, DeviceRuntime::None), Ok(307_200));
    assert_eq!(card.free([10]), Ok(-307_200));
    assert_eq!((card.load(10, 0, DeviceRuntime::Printf), card.free([10])), (Ok(63_488), Ok(0)));
    assert_eq!(card.load(10, 0, DeviceRuntime::Malloc), Ok(77_824));
    assert_eq!(card.launch(0, true), Ok(10_240));
}

#[test]
fn streams_and_pinned_memory_cost_a_little() {
    let mut card = Card::new();
    let mut streams = |count| {
        (0..count).map(|_| card.ask(Request::CreateStream { context: CONTEXT })).sum::<Took>()
    };
    assert_eq!([1, 15, 112].map(&mut streams), [0, 8192, 63_488].map(Ok));
    let (id, size, space) = (Handle(10), Bytes::gib(1), Space::Pinned);
    assert_eq!(
        card.ask(Request::Reserve { device: DEVICE, context: None, id, size, space }),
        Ok(2048)
    );
}

#[test]
fn the_last_bytes_cannot_be_had() {
    let mut card = Card::new();
    assert_eq!(card.leave(64), 66_688);
    assert_eq!((10..).take_while(|&id| card.allocate(id, 2 * MIB).is_ok()).count(), 31);
    assert_eq!(card.free_kib(), 3200);
}

#[test]
fn a_visible_list_ends_at_the_first_entry_that_names_nothing() {
    let devices = [support::h200(), support::h200(), support::h200()];
    let seen = |list| {
        let visible = identity::visible(&devices, Some(list), identity::Order::FastestFirst);
        (visible.devices.iter().map(|index| index.0).collect::<Vec<_>>(), visible.understood)
    };
    assert_eq!(seen("2, 0,"), (vec![2, 0], true));
    assert_eq!(seen("0,2,-1,1"), (vec![0, 2], false));
    assert_eq!(seen("GPU-01696768-74"), (vec![1], true));
    assert_eq!(seen("GPU-0"), (vec![], false));
}
