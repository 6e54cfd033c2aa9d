//! Made-up detector hits: sixteen blobs and some noise.

use std::collections::HashSet;

/// `Point` of clue.cl.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    pub weight: f32,
    density: f32,
    squared_gap: f32,
    nearest_denser: i32,
    pub cluster: i32,
    pub overflowed: i32,
}

const NONE: i32 = -1;

pub fn generate(seed: u32) -> Vec<Point> {
    let mut state = seed;
    let mut uniform = move || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as f32 / 65536.0
    };
    let hit = |x, y| Point { x, y, weight: 1.0, cluster: NONE, ..bytemuck::Zeroable::zeroed() };

    let mut points = Vec::new();
    for blob in 0..16 {
        let mut around = |place: i32| {
            let spread: f32 = (0..4).map(|_| uniform()).sum();
            (100 * place - 150) as f32 + 8.0 * (spread - 2.0)
        };
        points.extend((0..100).map(|_| hit(around(blob % 4), around(blob / 4))));
    }
    let mut anywhere = || 500.0 * uniform() - 250.0;
    points.extend((0..400).map(|_| hit(anywhere(), anywhere())));
    points
}

pub fn summary(points: &[Point]) -> String {
    let (outliers, members): (Vec<_>, Vec<_>) =
        points.iter().map(|point| point.cluster).partition(|&cluster| cluster == NONE);
    let clusters = HashSet::<i32>::from_iter(members).len();
    format!("{clusters} clusters, {} outliers", outliers.len())
}
