//! Dot products, and the video instructions, which work on the bytes and halves of words.

use super::{LowerError, LowerResult, Lowering, require};
use crate::ir::{Pair, ZERO};
use crate::parse::{Operand, Type, TypeKind};

type VideoOperation = fn(i128, i128) -> i128;

/// A bit field of a word, read as an integer.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    ty: Type,
}

impl Field {
    /// Parses a selector like `b2` or `h1`. An empty one means the whole word.
    fn selected(selector: &str, kind: TypeKind) -> LowerResult<Self> {
        let (bits, index) = match selector.as_bytes() {
            [] => (32, 0),
            [b'b', index @ b'0'..=b'3'] => (8, index - b'0'),
            [b'h', index @ b'0'..=b'1'] => (16, index - b'0'),
            _ => return Err(LowerError::Malformed),
        };
        Ok(Self { shift: bits * u32::from(index), ty: Type::new(kind, bits) })
    }

    fn of(self, word: u64) -> i128 {
        self.ty.value(word >> self.shift)
    }

    fn merged(self, value: i128, into: u64) -> u64 {
        let mask = !(u64::MAX << self.ty.bits) << self.shift;
        (value as u64) << self.shift & mask | into & !mask
    }
}

impl<'t> Lowering<'t> {
    pub fn dot_product(&mut self) -> LowerResult {
        let (count, first) = match self.statement.name {
            "dp4a" => (4, 0),
            _ => (2, if self.need_any(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
        };
        let (of_a, of_b) =
            (Type::new(self.ty(0)?.kind, 32 / count), Type::new(self.ty(1)?.kind, 8));
        let operands =
            [self.pair(1, Type::U32)?, self.pair(2, Type::U32)?, self.pair(3, Type::U32)?];
        let result = self.build.each_lane(&operands, move |a, b, c| {
            let product =
                |at| of_a.value(a >> (at * of_a.bits)) * of_b.value(b >> ((first + at) * 8));
            c.wrapping_add((0..count).map(product).sum::<i128>() as u64)
        });
        self.set(&result)
    }

    /// Splits an operand like `a.b0` into the operand and its selector.
    fn split_selector(&mut self, index: usize) -> LowerResult<(Operand<'t>, &'t str)> {
        Ok(match self.operand(index)? {
            Operand::Name(name) => {
                let (name, selector) = name.split_once('.').unwrap_or((name, ""));
                (Operand::Name(name), selector)
            }
            other => (other, ""),
        })
    }

    fn selected(&mut self, index: usize) -> LowerResult<(Pair, &'t str)> {
        let (operand, selector) = self.split_selector(index)?;
        let operand = self.resolve(operand)?;
        Ok(([self.read(operand, Type::U32)?[0], ZERO], selector))
    }

    fn video_operation(&mut self, name: &str) -> LowerResult<VideoOperation> {
        Ok(match name {
            "vadd" => |a, b| a + b,
            "vsub" => |a, b| a - b,
            "vabsdiff" => |a, b| (a - b).abs(),
            "vmin" => i128::min,
            "vmax" => i128::max,
            "vavrg" => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
            "vshl" | "vshr" => match (name, self.need_any(&["clamp", "wrap"])?) {
                ("vshl", "clamp") => |a, b| a << b.clamp(0, 32),
                ("vshl", _) => |a, b| a << (b & 31),
                (_, "clamp") => |a, b| a >> b.clamp(0, 32),
                _ => |a, b| a >> (b & 31),
            },
            "vset" => match self.need_any(&["eq", "ne", "lt", "le", "gt", "ge"])? {
                "eq" => |a, b| (a == b).into(),
                "ne" => |a, b| (a != b).into(),
                "lt" => |a, b| (a < b).into(),
                "le" => |a, b| (a <= b).into(),
                "gt" => |a, b| (a > b).into(),
                _ => |a, b| (a >= b).into(),
            },
            _ => return Err(LowerError::Unknown),
        })
    }

    pub fn video(&mut self) -> LowerResult {
        let name = self.statement.name;
        let stem = name.trim_end_matches(['2', '4']);
        let operation = self.video_operation(stem)?;
        let kinds = match stem {
            "vset" => [TypeKind::Unsigned, self.ty(0)?.kind, self.ty(1)?.kind],
            _ => [self.ty(0)?.kind, self.ty(1)?.kind, self.ty(2)?.kind],
        };
        let (destination, selector) = self.split_selector(0)?;
        let result = match &name[stem.len()..] {
            "" => self.scalar_video(operation, kinds, selector)?,
            "2" => self.packed_video(operation, kinds, selector, 2)?,
            "4" => self.packed_video(operation, kinds, selector, 4)?,
            _ => return Err(LowerError::Unknown),
        };
        let destination = self.resolve(destination)?;
        self.write(destination, &result)
    }

    fn scalar_video(
        &mut self,
        operation: VideoOperation,
        kinds: [TypeKind; 3],
        selector: &str,
    ) -> LowerResult<Pair> {
        let ((a, of_a), (b, of_b)) = (self.selected(1)?, self.selected(2)?);
        let c = if self.has_operand(3) { self.pair(3, Type::U32)? } else { [ZERO; 2] };
        let (of_a, of_b) = (Field::selected(of_a, kinds[1])?, Field::selected(of_b, kinds[2])?);
        let (to, saturates) = (Field::selected(selector, kinds[0])?, self.take("sat"));
        let second: VideoOperation = match self.take_any(&["add", "min", "max"]) {
            Some("add") => |value, c| value + c,
            Some("min") => i128::min,
            Some(_) => i128::max,
            None => |value, _| value,
        };
        Ok(self.build.each_lane(&[a, b, c], move |a, b, c| {
            let value = operation(of_a.of(a), of_b.of(b));
            let value = if saturates { to.ty.saturate(value) } else { value };
            to.merged(second(value, Type::new(kinds[0], 32).value(c)), c)
        }))
    }

    fn packed_video(
        &mut self,
        operation: VideoOperation,
        kinds: [TypeKind; 3],
        selector: &str,
        count: u32,
    ) -> LowerResult<Pair> {
        let ((a, of_a), (b, of_b), c) =
            (self.selected(1)?, self.selected(2)?, self.pair(3, Type::U32)?);
        // The fields of `b` are numbered after those of `a`.
        let (of_a, of_b) = (indices(of_a, 0..count)?, indices(of_b, count..2 * count)?);
        let chosen = indices(selector, 0..count)?;
        require(of_a.len() == count as usize && of_b.len() == count as usize)?;
        require(
            chosen.iter().all(|&it| it < count)
                && of_a.iter().chain(&of_b).all(|&it| it < 2 * count),
        )?;
        let (saturates, accumulates) = (self.take("sat"), self.take("add"));
        let field = move |index: u32, kind| Field {
            shift: index * 32 / count,
            ty: Type::new(kind, 32 / count),
        };
        Ok(self.build.each_lane(&[[a[0], b[0]], c], move |both, mut result, _| {
            for &index in &chosen {
                let (a, b) =
                    (field(of_a[index as usize], kinds[1]), field(of_b[index as usize], kinds[2]));
                let (value, to) = (operation(a.of(both), b.of(both)), field(index, kinds[0]));
                let value = if saturates { to.ty.saturate(value) } else { value };
                result = if accumulates {
                    result.wrapping_add(value as u64)
                } else {
                    to.merged(value, result)
                };
            }
            result
        }))
    }
}

/// The digits of a selector like `b3210`, last first.
fn indices(selector: &str, default: std::ops::Range<u32>) -> LowerResult<Vec<u32>> {
    if selector.is_empty() {
        return Ok(default.collect());
    }
    selector[1..]
        .chars()
        .rev()
        .map(|digit| digit.to_digit(8).ok_or(LowerError::Malformed))
        .collect()
}
