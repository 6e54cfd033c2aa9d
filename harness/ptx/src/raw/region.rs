//! Checked access to memory that other threads may use at the same time.
//!
//! Kernels race on purpose. So this module never makes a Rust reference to their memory, and treats
//! whatever it reads as plain integers, for which any bits are valid.

use std::array::from_fn;
use std::marker::PhantomData;
use std::mem::transmute;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use super::{Plane, Vector};
use crate::run::lanes;

#[cfg(target_arch = "x86_64")]
type Bits128 = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Bits128 = u128;

/// Memory that a kernel may touch.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    address: u64,
    host: *mut u8,
    size: u64,
    writable: bool,
    lifetime: PhantomData<&'a ()>,
}

// SAFETY: a region is made to be used by many threads, and hands out no references.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    pub(crate) const EMPTY: Self = Self {
        address: 0,
        host: std::ptr::null_mut(),
        size: 0,
        writable: false,
        lifetime: PhantomData,
    };

    /// The `size` bytes at `host`, which kernels see at `address`. The two should agree modulo 16.
    ///
    /// # Safety
    ///
    /// The bytes must stay mapped for `'a`, and must be writable if `writable` is true.
    pub unsafe fn new(address: u64, host: *mut u8, size: u64, writable: bool) -> Self {
        Self { address, host, size, writable, lifetime: PhantomData }
    }

    pub(crate) fn start(&self) -> u64 {
        self.address
    }

    #[inline(always)]
    pub(crate) fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    #[inline(always)]
    fn place(&self, address: u64, bytes: usize, align: u8, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.address);
        let pointer = self.host.wrapping_add(offset as usize);
        let is_inside = offset < self.size && bytes as u64 <= self.size - offset;
        (is_inside && pointer.addr() & (usize::from(align) - 1) == 0 && (self.writable || !write))
            .then_some(pointer)
    }

    #[inline(always)]
    pub(crate) fn read<const BYTES: usize>(&self, address: u64, align: u8) -> Option<[u32; 4]> {
        // SAFETY: `place` has checked the bounds and the permission.
        self.place(address, BYTES, align, false).map(|pointer| unsafe { read::<BYTES>(pointer) })
    }

    #[inline(always)]
    pub(crate) fn write<const BYTES: usize>(
        &self,
        address: u64,
        align: u8,
        words: [u32; 4],
    ) -> Option<()> {
        // SAFETY: `place` has checked the bounds and the permission.
        self.place(address, BYTES, align, true)
            .map(|pointer| unsafe { write::<BYTES>(pointer, words) })
    }

    /// Reads 32 consecutive words, one for each lane.
    #[inline(always)]
    pub(crate) fn read_run(&self, address: u64, to: &mut Plane) -> Option<()> {
        // SAFETY: the bounds, the alignment and the permission have just been checked.
        to.0 = unsafe {
            self.place(address, size_of::<Plane>(), 4, false)?.cast::<[u32; 32]>().read()
        };
        Some(())
    }

    #[inline(always)]
    pub(crate) fn write_run(&self, address: u64, from: &Plane) -> Option<()> {
        // SAFETY: the bounds, the alignment and the permission have just been checked.
        unsafe {
            self.place(address, size_of::<Plane>(), 4, true)?.cast::<[u32; 32]>().write(from.0)
        };
        Some(())
    }

    /// The part of this region that offsets from `origin` can reach, for values of `BYTES` bytes.
    #[inline(always)]
    pub(crate) fn reach<const BYTES: usize>(&self, origin: u64) -> Option<RegionWindow<'a, BYTES>> {
        let start = self.address.wrapping_sub(origin) as i64;
        let room = i64::try_from(self.size.checked_sub(BYTES as u64)?).ok()?;
        let (first, last) = (start.max(0), start.checked_add(room)?.min(u32::MAX.into()));
        (first <= last).then(|| RegionWindow {
            origin: self.host.wrapping_offset(start.wrapping_neg() as isize),
            first: first as u32,
            span: (last - first) as u32,
            writable: self.writable,
            lifetime: PhantomData,
        })
    }
}

/// Zeroed memory that the engine owns, such as a block's shared memory.
pub struct OwnedMemory {
    lines: Vec<CacheLine>,
    size: usize,
}

#[derive(Default)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is used through pointers")] [AtomicU64; 8]);

impl OwnedMemory {
    pub fn new(size: usize) -> Self {
        Self { lines: (0..size.div_ceil(64)).map(|_| CacheLine::default()).collect(), size }
    }

    pub fn holding(bytes: &[u8]) -> Self {
        let mut buffer = Self::new(bytes.len());
        // SAFETY: the lines are new, and have room for the bytes.
        unsafe { bytes.as_ptr().copy_to(buffer.lines.as_mut_ptr().cast(), bytes.len()) };
        buffer
    }

    #[inline(always)]
    pub fn region(&self, address: u64, writable: bool) -> Region<'_> {
        let host = self.lines.as_ptr().cast_mut().cast();
        // SAFETY: the lines are borrowed, and atomics may be written through a shared reference.
        unsafe { Region::new(address, host, self.size as u64, writable) }
    }
}

/// A region addressed by 32-bit offsets, so that vector instructions can check all lanes at once.
/// Each method does nothing and returns `None` if any offset is out of bounds or misaligned.
#[derive(Clone, Copy)]
pub struct RegionWindow<'a, const BYTES: usize> {
    origin: *mut u8,
    first: u32,
    span: u32,
    writable: bool,
    lifetime: PhantomData<&'a ()>,
}

impl<const BYTES: usize> RegionWindow<'_, BYTES> {
    #[inline(always)]
    fn pointer(&self, offset: u32) -> *mut u8 {
        self.origin.wrapping_add(offset as usize)
    }

    #[inline(always)]
    fn check(&self, offset: u32, align: usize, write: bool) -> Option<*mut u8> {
        let (pointer, inside) =
            (self.pointer(offset), offset.wrapping_sub(self.first) <= self.span);
        (inside && pointer.addr() & (align - 1) == 0 && (self.writable || !write))
            .then_some(pointer)
    }

    #[inline(always)]
    fn check_all<V: Vector>(&self, offsets: &Plane, align: u8, write: bool) -> Option<()> {
        let (mut furthest, mut low_bits) = (V::splat(self.span), V::splat(0));
        for part in V::PARTS {
            let offsets = V::load(offsets, part);
            furthest = furthest.max(offsets - V::splat(self.first));
            low_bits = low_bits | (offsets + V::splat(self.origin.addr() as u32));
        }
        let wrong = (furthest ^ V::splat(self.span)) | (low_bits & V::splat(u32::from(align) - 1));
        (wrong.is_zero() && (self.writable || !write)).then_some(())
    }

    /// Reads in a single access, so the value cannot be torn.
    #[inline(always)]
    pub fn read(&self, offset: u32) -> Option<[u32; 4]> {
        let pointer = self.check(offset, BYTES, false)?;
        // SAFETY: the bounds, the alignment and the permission have just been checked.
        Some(unsafe {
            match BYTES {
                4 => [pointer.cast::<u32>().read_volatile(), 0, 0, 0],
                8 => transmute::<[u64; 2], [u32; 4]>([pointer.cast::<u64>().read_volatile(), 0]),
                16 => transmute::<Bits128, [u32; 4]>(pointer.cast::<Bits128>().read_volatile()),
                _ => read::<BYTES>(pointer),
            }
        })
    }

    /// Writes in a single access, so no other thread sees half of the value.
    #[inline(always)]
    pub fn write(&self, offset: u32, words: [u32; 4]) -> Option<()> {
        let pointer = self.check(offset, BYTES, true)?;
        // SAFETY: the bounds, the alignment and the permission have just been checked.
        unsafe {
            match BYTES {
                4 => pointer.cast::<u32>().write_volatile(words[0]),
                8 => {
                    pointer.cast::<u64>().write_volatile(transmute::<[u32; 4], [u64; 2]>(words)[0])
                }
                16 => {
                    pointer.cast::<Bits128>().write_volatile(transmute::<[u32; 4], Bits128>(words))
                }
                _ => write::<BYTES>(pointer, words),
            }
        }
        Some(())
    }

    #[inline(always)]
    pub fn gather<V: Vector, const WORDS: usize>(
        &self,
        offsets: &Plane,
        align: u8,
        to: [&mut Plane; WORDS],
        mask: u32,
    ) -> Option<()> {
        self.check_all::<V>(offsets, align, false)?;
        // SAFETY: `check_all` has checked every lane's offset.
        let read_lane = |lane: usize| unsafe { read::<BYTES>(self.pointer(offsets.0[lane])) };
        if mask.count_ones() as usize * WORDS <= 4 {
            for lane in lanes(mask) {
                let words = read_lane(lane);
                for word in 0..WORDS {
                    to[word].0[lane] = words[word];
                }
            }
            return Some(());
        }
        for part in V::PARTS {
            let words = V::from_rows(
                #[inline(always)]
                |lane| read_lane(part * V::LANES + lane),
            );
            for word in 0..WORDS {
                words[word].store(to[word], part);
            }
        }
        Some(())
    }

    /// Writes only for the lanes of `mask`, but checks the offsets of all lanes.
    #[inline(always)]
    pub fn scatter<V: Vector, const WORDS: usize>(
        &self,
        offsets: &Plane,
        align: u8,
        from: [&Plane; WORDS],
        mask: u32,
    ) -> Option<()> {
        self.check_all::<V>(offsets, align, true)?;
        // SAFETY: `check_all` has checked every lane's offset.
        let write_lane =
            |lane: usize, words| unsafe { write::<BYTES>(self.pointer(offsets.0[lane]), words) };
        if mask != u32::MAX {
            for lane in lanes(mask) {
                write_lane(lane, from_fn(|word| from[word % WORDS].0[lane]));
            }
        } else if WORDS == 1 {
            for lane in 0..32 {
                write_lane(lane, [from[0].0[lane]; 4]);
            }
        } else {
            for part in V::PARTS {
                let mut words = [V::splat(0); 4];
                for word in 0..WORDS {
                    words[word] = V::load(from[word], part);
                }
                V::to_rows(
                    words,
                    #[inline(always)]
                    |lane, row| write_lane(part * V::LANES + lane, row),
                );
            }
        }
        Some(())
    }

    /// Changes a word for each lane of `mask`, in a region that no other thread uses meanwhile.
    #[inline(always)]
    pub fn update_unshared<V: Vector>(
        &self,
        offsets: &Plane,
        mask: u32,
        mut change: impl FnMut(usize, u32) -> u32,
    ) -> Option<()> {
        assert_eq!(BYTES, 4);
        self.check_all::<V>(offsets, 4, true)?;
        for lane in lanes(mask) {
            let pointer = self.pointer(offsets.0[lane]).cast::<u32>();
            // SAFETY: `check_all` has checked every lane's offset, including its alignment.
            unsafe { pointer.write(change(lane, pointer.read())) };
        }
        Some(())
    }

    /// Changes a value of 2, 4 or 8 bytes atomically, and returns the old one.
    #[inline(always)]
    pub fn update(&self, offset: u32, change: impl Fn(u64) -> u64) -> Option<u64> {
        let pointer = self.check(offset, BYTES, true)?;
        // SAFETY: the bounds, the alignment and the permission have just been checked.
        Some(unsafe {
            match BYTES {
                2 => AtomicU16::from_ptr(pointer.cast())
                    .update(SeqCst, SeqCst, |old| change(old.into()) as u16)
                    .into(),
                4 => AtomicU32::from_ptr(pointer.cast())
                    .update(SeqCst, SeqCst, |old| change(old.into()) as u32)
                    .into(),
                8 => AtomicU64::from_ptr(pointer.cast()).update(SeqCst, SeqCst, change),
                _ => return None,
            }
        })
    }
}

/// # Safety
///
/// `pointer` must be valid for reading `BYTES` bytes.
#[inline(always)]
unsafe fn read<const BYTES: usize>(pointer: *mut u8) -> [u32; 4] {
    // SAFETY: the caller guarantees that the pointer is valid for `BYTES` bytes.
    unsafe {
        match BYTES {
            1 => [pointer.read().into(), 0, 0, 0],
            2 => [pointer.cast::<u16>().read_unaligned().into(), 0, 0, 0],
            4 => [pointer.cast::<u32>().read_unaligned(), 0, 0, 0],
            8 => transmute::<[u64; 2], [u32; 4]>([pointer.cast::<u64>().read_unaligned(), 0]),
            16 => transmute::<Bits128, [u32; 4]>(pointer.cast::<Bits128>().read_unaligned()),
            _ => unreachable!("no value has {BYTES} bytes"),
        }
    }
}

/// # Safety
///
/// `pointer` must be valid for writing `BYTES` bytes.
#[inline(always)]
unsafe fn write<const BYTES: usize>(pointer: *mut u8, words: [u32; 4]) {
    const { assert!(BYTES <= 16) };
    // SAFETY: the caller guarantees that the pointer is valid for `BYTES` bytes.
    unsafe { pointer.copy_from_nonoverlapping(words.as_ptr().cast(), BYTES) };
}
