//! Clusters events four at a time, one to a stream, with the buffers of cmssw#47270.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use crate::event::{self, Point};

pub const STREAMS: usize = 4;
const KERNELS: [&str; 5] =
    ["fill_tiles", "local_density", "nearest_denser", "classify", "spread_clusters"];

const fn list_bytes(capacity: usize) -> usize {
    size_of::<i32>() * (1 + capacity)
}

// The experiment's buffers hold 96 layers and a million hits. An event here fills one layer.
const LAYER_BYTES: usize = 114 * 114 * list_bytes(64) + 16;
const TILES_BYTES: usize = 96 * LAYER_BYTES;
const SEEDS_BYTES: usize = list_bytes(262_144);
const FOLLOWER_LIST_BYTES: usize = list_bytes(128);
const FOLLOWERS_BYTES: usize = 1_000_000 * FOLLOWER_LIST_BYTES;

#[derive(clap::Args)]
pub struct Options {
    /// How many events to cluster.
    #[arg(long, default_value_t = 8)]
    events: u32,
    /// Print `event,x,y,weight,cluster` for every point in place of a summary.
    #[arg(long)]
    points: bool,
}

/// What the pipeline needs of CUDA or OpenCL. A stream is a number below [`STREAMS`].
pub trait Device {
    type Buffer;

    /// Memory for one event's tiles, seeds or followers.
    fn take_scratch(&mut self, stream: usize, bytes: usize) -> Result<Self::Buffer>;
    fn return_scratch(&mut self, stream: usize, bytes: usize, buffer: Self::Buffer) -> Result<()>;
    fn allocate(&mut self, bytes: usize) -> Result<Self::Buffer>;

    fn zero(&self, stream: usize, buffer: &mut Self::Buffer, bytes: usize) -> Result<()>;
    fn write(&self, stream: usize, buffer: &mut Self::Buffer, bytes: &[u8]) -> Result<()>;
    /// Returns once the stream has run dry.
    fn read(&self, stream: usize, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<()>;
    /// Every kernel takes tiles, seeds, followers, points and their count.
    fn launch(
        &self,
        stream: usize,
        kernel: &str,
        buffers: &[Self::Buffer; 4],
        count: u32,
    ) -> Result<()>;
}

/// A caching allocator's idle buffers, by size. They go back to the driver only at exit.
pub struct Cache<Buffer>(HashMap<usize, Vec<Buffer>>);

impl<Buffer> Cache<Buffer> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn take(&mut self, bytes: usize) -> Option<Buffer> {
        self.0.get_mut(&bytes)?.pop()
    }

    pub fn keep(&mut self, bytes: usize, buffer: Buffer) {
        self.0.entry(bytes).or_default().push(buffer);
    }
}

struct InFlight<Buffer> {
    number: u32,
    stream: usize,
    points: Vec<Point>,
    buffers: [Buffer; 4],
}

pub fn run<D: Device>(device: &mut D, options: &Options) -> Result<()> {
    let mut point_buffers = Cache::new();
    for first in (1..=options.events).step_by(STREAMS) {
        let round: Vec<_> = (first..=options.events)
            .zip(0..STREAMS)
            .map(|(number, stream)| start(device, &mut point_buffers, number, stream))
            .collect::<Result<_>>()?;
        for event in round {
            let number = event.number;
            let points = finish(device, &mut point_buffers, event)?;
            if options.points {
                for Point { x, y, weight, cluster, .. } in points {
                    println!("{number},{x},{y},{weight},{cluster}");
                }
            } else {
                println!("event {number}: {}", event::summary(&points));
            }
        }
    }
    Ok(())
}

fn start<D: Device>(
    device: &mut D,
    point_buffers: &mut Cache<D::Buffer>,
    number: u32,
    stream: usize,
) -> Result<InFlight<D::Buffer>> {
    let points = event::generate(number);
    let bytes: &[u8] = bytemuck::cast_slice(&points);
    let cached = point_buffers.take(bytes.len());
    let mut hits = cached.map_or_else(|| device.allocate(bytes.len()), Ok)?;
    device.write(stream, &mut hits, bytes)?;

    let mut scratch = |size, used| {
        let mut buffer = device.take_scratch(stream, size)?;
        device.zero(stream, &mut buffer, used).map(|()| buffer)
    };
    let buffers = [
        scratch(TILES_BYTES, LAYER_BYTES)?,
        scratch(SEEDS_BYTES, list_bytes(0))?,
        scratch(FOLLOWERS_BYTES, points.len() * FOLLOWER_LIST_BYTES)?,
        hits,
    ];
    for kernel in KERNELS {
        device.launch(stream, kernel, &buffers, points.len() as u32)?;
    }
    Ok(InFlight { number, stream, points, buffers })
}

fn finish<D: Device>(
    device: &mut D,
    point_buffers: &mut Cache<D::Buffer>,
    InFlight { number, stream, mut points, buffers }: InFlight<D::Buffer>,
) -> Result<Vec<Point>> {
    let [tiles, seeds, followers, hits] = buffers;
    device.read(stream, &hits, bytemuck::cast_slice_mut(&mut points))?;
    point_buffers.keep(size_of_val(points.as_slice()), hits);
    device.return_scratch(stream, TILES_BYTES, tiles)?;
    device.return_scratch(stream, SEEDS_BYTES, seeds)?;
    device.return_scratch(stream, FOLLOWERS_BYTES, followers)?;
    ensure!(
        points.iter().all(|point| point.overflowed == 0),
        "event {number} is too dense for the tiles or the lists of followers"
    );
    Ok(points)
}
