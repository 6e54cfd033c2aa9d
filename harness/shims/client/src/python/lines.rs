//! A code object's table of lines, as CPython's `Objects/lnotab_notes.txt` and
//! `InternalDocs/code_objects.md` describe it. A damaged table gives a wrong line, and no panic.

/// The line of the instruction at this offset, counted from the code object's first line.
pub fn after_first(minor: u32, table: &[u8], offset: usize) -> i32 {
    match minor {
        ..=9 => by_starts(table, offset),
        10 => by_ranges(table, offset),
        _ => by_locations(table, offset),
    }
}

/// Pairs of steps, in bytes and in lines, to the start of the next line.
fn by_starts(table: &[u8], offset: usize) -> i32 {
    let (mut start, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        start += usize::from(bytes);
        if start > offset {
            break;
        }
        line += i32::from(lines.cast_signed());
    }
    line
}

/// Pairs of a range's length, and the step to its line.
fn by_ranges(table: &[u8], offset: usize) -> i32 {
    const NO_LINE: u8 = 0x80;
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        end += usize::from(bytes);
        if lines != NO_LINE {
            line += i32::from(lines.cast_signed());
        }
        if end > offset {
            break;
        }
    }
    line
}

/// Only an entry's first byte has its top bit set. It holds the entry's form and length.
fn by_locations(table: &[u8], offset: usize) -> i32 {
    let (mut end, mut line) = (0, 0_i32);
    for (at, &first) in table.iter().enumerate().filter(|(_, byte)| **byte >= 0x80) {
        end += 2 * (usize::from(first & 7) + 1);
        line = line.wrapping_add(match first >> 3 & 15 {
            form @ 10..=12 => i32::from(form - 10),
            13 | 14 => signed(&table[at + 1..]),
            _ => 0,
        });
        if end > offset {
            break;
        }
    }
    line
}

/// Six bits in each byte, lowest first, and then the sign in the lowest bit.
fn signed(bytes: &[u8]) -> i32 {
    let mut value = 0;
    for (shift, byte) in (0..30).step_by(6).zip(bytes) {
        value |= i32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
