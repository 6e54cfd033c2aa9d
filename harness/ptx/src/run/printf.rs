//! A kernel's `printf`, with C's format specifiers.

use super::LaneResult;
use super::memory::WarpMemory;
use super::service::{string, string_up_to};
use crate::address::join;
use crate::parse::{Type, TypeKind};

/// CUDA's limit. Any later specifiers are printed literally.
const MOST_ARGUMENTS: u64 = 32;
const WIDEST_FIELD: usize = 4096;

/// The values that follow the format, each at its own alignment.
struct PrintfArguments<'r, 'm, 'a> {
    address: u64,
    count: u64,
    lane: usize,
    memory: &'r mut WarpMemory<'m, 'a>,
}

struct Specification {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    bits: u32,
}

/// Returns the text, and the number of arguments used.
pub fn format(
    format: u64,
    arguments: u64,
    lane: usize,
    memory: &mut WarpMemory,
) -> LaneResult<(Vec<u8>, u64)> {
    let format = string(format, lane, memory)?;
    let mut arguments = PrintfArguments { address: arguments, count: 0, lane, memory };
    let (mut rest, mut text) = (&format[..], Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        let mut after = rest;
        if byte == b'%'
            && arguments.count < MOST_ARGUMENTS
            && let Some(field) = arguments.field(&mut after)?
        {
            text.extend(field);
            rest = after;
        } else {
            text.push(byte);
        }
    }
    Ok((text, arguments.count))
}

fn take_while<'t>(text: &mut &'t [u8], wanted: impl Fn(&u8) -> bool) -> &'t [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    taken
}

impl PrintfArguments<'_, '_, '_> {
    fn next(&mut self, bytes: u64) -> LaneResult<u64> {
        let address = self.address.wrapping_add(bytes - 1) & !(bytes - 1);
        (self.address, self.count) = (address.wrapping_add(bytes), self.count + 1);
        let [low, high, ..] = self.memory.read(self.lane, address, bytes as usize)?;
        Ok(join(low, high))
    }

    fn number(&mut self, text: &mut &[u8]) -> LaneResult<i32> {
        if let Some(rest) = text.strip_prefix(b"*") {
            *text = rest;
            return Ok(self.next(4)? as i32);
        }
        let digits =
            take_while(text, u8::is_ascii_digit).iter().map(|digit| i32::from(digit - b'0'));
        Ok(digits.fold(0, |number, digit| number.saturating_mul(10).saturating_add(digit)))
    }

    fn specification(&mut self, text: &mut &[u8]) -> LaneResult<Specification> {
        let mut flags = take_while(text, |byte| b"-+ #0".contains(byte)).to_vec();
        let (width, mut precision) = (self.number(text)?, None);
        if width < 0 {
            flags.push(b'-');
        }
        if let Some(rest) = text.strip_prefix(b".") {
            *text = rest;
            precision = usize::try_from(self.number(text)?).ok().map(|it| it.min(WIDEST_FIELD));
        }
        let bits = match take_while(text, |byte| b"hlLjzt".contains(byte)) {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        Ok(Specification {
            flags,
            width: WIDEST_FIELD.min(width.unsigned_abs() as usize),
            precision,
            bits,
        })
    }

    /// Formats the specifier that follows a `%`. `None` if it is not a valid one.
    fn field(&mut self, text: &mut &[u8]) -> LaneResult<Option<Vec<u8>>> {
        let wanted = self.specification(text)?;
        Ok(Some(match text.split_off_first().copied().unwrap_or(0) {
            b'%' => b"%".to_vec(),
            b'c' => wanted.pad("", &[self.next(4)? as u8], false),
            b's' => match self.next(8)? {
                0 => wanted.pad("", b"(null)", false),
                address => {
                    let most = wanted.precision.map_or(u64::MAX, |it| it as u64);
                    wanted.pad("", &string_up_to(address, most, self.lane, self.memory)?, false)
                }
            },
            b'p' => match self.next(8)? {
                0 => wanted.pad("", b"(nil)", false),
                address => wanted.pad("0x", format!("{address:x}").as_bytes(), true),
            },
            letter @ (b'd' | b'i' | b'u' | b'o' | b'x' | b'X') => {
                wanted.integer(letter, self.next(if wanted.bits == 64 { 8 } else { 4 })?)
            }
            letter if b"aefgAEFG".contains(&letter) => {
                wanted.float(letter, f64::from_bits(self.next(8)?))
            }
            _ => return Ok(None),
        }))
    }
}

impl Specification {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], may_use_zeros: bool) -> Vec<u8> {
        let (prefix, missing) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        if self.has(b'-') {
            [prefix, body, &vec![b' '; missing]].concat()
        } else if self.has(b'0') && may_use_zeros {
            [prefix, &vec![b'0'; missing], body].concat()
        } else {
            [&vec![b' '; missing], prefix, body].concat()
        }
    }

    fn integer(&self, letter: u8, bits: u64) -> Vec<u8> {
        let kind =
            if matches!(letter, b'd' | b'i') { TypeKind::Signed } else { TypeKind::Unsigned };
        let value = Type::new(kind, self.bits).value(bits);
        let (size, least) = (value.unsigned_abs(), self.precision.unwrap_or(1));
        let digits = match letter {
            _ if size == 0 => "0".repeat(least),
            b'o' => format!("{size:0least$o}"),
            b'x' => format!("{size:0least$x}"),
            b'X' => format!("{size:0least$X}"),
            _ => format!("{size:0least$}"),
        };
        let prefix = match letter {
            b'd' | b'i' => self.sign(value < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' if self.has(b'#') && size != 0 => "0x",
            b'X' if self.has(b'#') && size != 0 => "0X",
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, letter: u8, value: f64) -> Vec<u8> {
        let (size, digits) = (value.abs(), self.precision.unwrap_or(6));
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        let body = match letter.to_ascii_lowercase() {
            _ if size.is_nan() => "nan".to_owned(),
            _ if size.is_infinite() => "inf".to_owned(),
            b'f' => self.with_point(format!("{size:.digits$}")),
            b'e' => {
                let (mantissa, exponent) = scientific(size, digits);
                format!("{}e{exponent:+03}", self.with_point(mantissa))
            }
            b'g' => self.shortest(size, digits.max(1) - 1),
            _ => {
                prefix += "0x";
                self.hexadecimal(size)
            }
        };
        let mut field = self.pad(&prefix, body.as_bytes(), size.is_finite());
        if letter.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        field
    }

    fn with_point(&self, number: String) -> String {
        if self.has(b'#') && !number.contains('.') { number + "." } else { number }
    }

    fn trimmed(&self, number: String) -> String {
        if self.has(b'#') || !number.contains('.') {
            return self.with_point(number);
        }
        number.trim_end_matches('0').trim_end_matches('.').to_owned()
    }

    fn shortest(&self, size: f64, digits: usize) -> String {
        let (mantissa, exponent) = scientific(size, digits);
        if (-4..=digits as i32).contains(&exponent) {
            self.trimmed(format!("{size:.*}", (digits as i32 - exponent) as usize))
        } else {
            format!("{}e{exponent:+03}", self.trimmed(mantissa))
        }
    }

    fn hexadecimal(&self, size: f64) -> String {
        let (biased, fraction) = (size.to_bits() >> 52, size.to_bits() & ((1 << 52) - 1));
        let exponent = if size == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
        let mut mantissa = fraction | u64::from(biased != 0) << 52;
        if let Some(digits @ 0..13) = self.precision {
            let unit = 1 << (52 - 4 * digits);
            mantissa = (mantissa + unit / 2 - 1 + (mantissa / unit) % 2) / unit * unit;
        }
        let fraction = format!("{:013x}", mantissa & ((1 << 52) - 1));
        let digits = self.precision.unwrap_or(fraction.trim_end_matches('0').len());
        let point = if digits > 0 || self.has(b'#') { "." } else { "" };
        format!("{}{point}{fraction:0<digits$.digits$}p{exponent:+}", mantissa >> 52)
    }
}

fn scientific(size: f64, digits: usize) -> (String, i32) {
    let text = format!("{size:.digits$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}
