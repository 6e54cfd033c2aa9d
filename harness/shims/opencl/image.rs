//! Creating images, and answering for those that are stand-ins.

use std::ptr;

use tightfit_model::{Bytes, Kind, Limit, Request, Shape};

use crate::abi::{self, ClStatus, Data, Id, ImageDescription, InfoReply};
use crate::driver as real;
use crate::memory::{HOST_FLAGS, create_object};
use crate::objects::session;
use crate::objects::{ClMemory, ObjectKind};

pub const FLAT: u32 = 0x10f1;
pub const SOLID: u32 = 0x10f2;
const FLAT_LAYERS: u32 = 0x10f3;
const LINE_LAYERS: u32 = 0x10f5;
const LINE_OVER_BUFFER: u32 = 0x10f6;

const ELEMENT_SIZE: u32 = 0x1111;
const ROW_PITCH: u32 = 0x1112;
const SLICE_PITCH: u32 = 0x1113;
const WIDTH: u32 = 0x1114;
const HEIGHT: u32 = 0x1115;
const DEPTH: u32 = 0x1116;
const LAYERS: u32 = 0x1117;

impl ImageDescription {
    /// The numbers of rows and slices. Each is 1 if this kind of image has none.
    fn extent(&self) -> (usize, usize) {
        match self.kind {
            FLAT => (self.height, 1),
            SOLID => (self.height, self.depth),
            FLAT_LAYERS => (self.height, self.layers),
            LINE_LAYERS => (1, self.layers),
            _ => (1, 1),
        }
    }

    pub fn has_slices(&self) -> bool {
        matches!(self.kind, SOLID | FLAT_LAYERS | LINE_LAYERS)
    }

    /// Whether the second figure of an origin or a region is the layer.
    pub fn counts_slices_second(&self) -> bool {
        self.kind == LINE_LAYERS
    }

    fn shrunk(&self) -> Self {
        let (height, depth, layers) = (self.height.min(1), self.depth.min(2), self.layers.min(1));
        Self { width: 1, height, depth, layers, row_pitch: 0, slice_pitch: 0, ..*self }
    }
}

pub unsafe fn create(
    call: &'static str,
    context: Id,
    flags: u64,
    format: Data,
    asked: Option<ImageDescription>,
    host: Data,
) -> Result<Id, i32> {
    let asked = asked.ok_or(abi::INVALID_IMAGE_DESCRIPTOR)?;
    let (rows, slices) = asked.extent();
    if [asked.width, rows, slices].contains(&0) {
        return Err(abi::INVALID_IMAGE_SIZE);
    }
    check_size(call, context, &asked)?;
    let whole = || real::clCreateImage(context, flags, format, &asked, host);
    let tiny = || {
        real::clCreateImage(context, flags & !HOST_FLAGS, format, &asked.shrunk(), ptr::null_mut())
    };
    // The driver checks the format, and knows the size of its pixels.
    let sample = tiny()?;
    let pixel = abi::ask::<usize>(|reply| real::clGetImageInfo(sample, ELEMENT_SIZE, reply));
    real::clReleaseMemObject(sample)?;
    let row = asked.width.saturating_mul(pixel?);
    let row_pitch = asked.row_pitch.max(row);
    let slice_pitch = asked.slice_pitch.max(row_pitch.saturating_mul(rows));
    let image = Some((ImageDescription { row_pitch, slice_pitch, ..asked }, pixel?));
    let size = slice_pitch.saturating_mul(slices);
    if asked.parent != 0 {
        let under = session()?.objects().memory(asked.parent).cloned();
        let id = if under.as_ref().is_some_and(|under| under.stand_in.is_some()) {
            tiny()?
        } else {
            whole()?
        };
        if let Some(under) = under {
            session()?.objects().add(
                id,
                Some(asked.parent),
                ObjectKind::Memory(ClMemory { is_view: true, size, image, ..under }),
            );
        }
        return Ok(id);
    }
    let (bits, [width, height, layers]) =
        (8 * pixel? as u64, [asked.width, rows, slices].map(|it| it as u64));
    let request = |context, id| match rows {
        1 => Request::CreateBuffer {
            context,
            id,
            size: Bytes(row as u64) * layers,
            kind: Kind::Arrays,
        },
        _ => Request::CreateImage {
            context,
            id,
            shape: Shape::Array { bits, width, height, depth: 1, layers, levels: 1 },
        },
    };
    create_object(
        call,
        context,
        request,
        ClMemory { image, ..ClMemory::new(flags, size, host)? },
        host,
        whole,
        tiny,
    )
}

fn check_size(call: &'static str, context: Id, image: &ImageDescription) -> ClStatus {
    let (rows, slices) = image.extent();
    let side = image.width.max(rows);
    let limits: &[_] = match image.kind {
        LINE_OVER_BUFFER => &[],
        SOLID => &[(Limit::VolumeSide, side), (Limit::VolumeDepth, slices)],
        _ => &[(Limit::ImageSide, side), (Limit::ImageLayers, slices)],
    };
    let mut session = session()?;
    let Some(&on_device) = session.objects().device_contexts(context).first() else {
        return Ok(());
    };
    for &(limit, amount) in limits {
        session.request(
            call,
            Request::Check { device: on_device.index, limit, amount: amount as u64 },
        )?;
    }
    Ok(())
}

fn stand_in(id: Id) -> Option<(ImageDescription, usize)> {
    session().ok()?.objects().memory(id).filter(|memory| memory.stand_in.is_some())?.image
}

pub unsafe fn info(id: Id, name: u32, reply: InfoReply) -> ClStatus {
    let Some((image, _)) = stand_in(id) else {
        return real::clGetImageInfo(id, name, reply);
    };
    let for_kinds = |kinds: &[u32], value: usize| {
        reply.value(if kinds.contains(&image.kind) { value } else { 0 })
    };
    match name {
        ROW_PITCH => reply.value(image.row_pitch),
        SLICE_PITCH => for_kinds(&[SOLID, FLAT_LAYERS, LINE_LAYERS], image.slice_pitch),
        WIDTH => reply.value(image.width),
        HEIGHT => for_kinds(&[FLAT, SOLID, FLAT_LAYERS], image.height),
        DEPTH => for_kinds(&[SOLID], image.depth),
        LAYERS => for_kinds(&[FLAT_LAYERS, LINE_LAYERS], image.layers),
        _ => real::clGetImageInfo(id, name, reply),
    }
}
