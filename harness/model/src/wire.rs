//! The byte form of everything that passes between a shim and the harness.
//!
//! Traces store events in this form, so a released tag keeps its number and its fields.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// Where bytes are written.
pub trait Sink {
    fn push(&mut self, byte: u8);
}

impl Sink for Vec<u8> {
    #[inline]
    fn push(&mut self, byte: u8) {
        Vec::push(self, byte);
    }
}

/// A value with a compact byte form.
pub trait Wire: Sized {
    fn put(&self, out: &mut impl Sink);

    /// Reads one value off the front of `input`; `None` when the bytes are cut or are not one.
    fn take(input: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }
}

/// LEB128.
impl Wire for u64 {
    #[inline]
    fn put(&self, out: &mut impl Sink) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

impl Wire for u32 {
    #[inline]
    fn put(&self, out: &mut impl Sink) {
        u64::from(*self).put(out);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input)?.try_into().ok()
    }
}

impl Wire for i32 {
    fn put(&self, out: &mut impl Sink) {
        self.cast_unsigned().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u32::take(input).map(u32::cast_signed)
    }
}

impl Wire for u8 {
    fn put(&self, out: &mut impl Sink) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }
}

impl Wire for bool {
    fn put(&self, out: &mut impl Sink) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(*input.split_off_first()? != 0)
    }
}

impl Wire for String {
    fn put(&self, out: &mut impl Sink) {
        (self.len() as u64).put(out);
        for byte in self.bytes() {
            out.push(byte);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = u32::take(input)? as usize;
        String::from_utf8(input.split_off(..length)?.to_vec()).ok()
    }
}

impl Wire for PathBuf {
    fn put(&self, out: &mut impl Sink) {
        self.as_os_str().as_bytes().to_vec().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(OsString::from_vec(Vec::take(input)?).into())
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut impl Sink) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(match bool::take(input)? {
            true => Some(T::take(input)?),
            false => None,
        })
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut impl Sink) {
        (self.len() as u64).put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u32::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut impl Sink) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

/// Declares a struct whose byte form is its fields, in order.
#[macro_export]
macro_rules! wire_struct {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $crate::wire::Wire for $name {
            #[inline]
            fn put(&self, out: &mut impl $crate::wire::Sink) {
                $($crate::wire::Wire::put(&self.$field, out);)*
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::wire::Wire::take(input)?,)* })
            }
        }
    };
}

/// Declares an enum whose byte form is the stated tag, then the variant's fields.
///
/// `Variant(name: Type)` declares a tuple variant. The macro needs the name to match on it.
#[macro_export]
macro_rules! wire_enum {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident $(($only:ident: $only_type:ty))?
            $({ $($field:ident: $type:ty),* })? = $tag:literal,)*
    }) => {
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* $variant $(($only_type))? $({ $($field: $type),* })?,)* }

        impl $crate::wire::Wire for $name {
            #[inline(always)]
            fn put(&self, out: &mut impl $crate::wire::Sink) {
                match self {
                    $(Self::$variant $(($only))? $({ $($field),* })? => {
                        out.push($tag);
                        $($crate::wire::Wire::put($only, out);)?
                        $($($crate::wire::Wire::put($field, out);)*)?
                    })*
                }
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                match *input.split_off_first()? {
                    $($tag => Some(Self::$variant $((<$only_type as $crate::wire::Wire>::take(input)?))?
                        $({ $($field: $crate::wire::Wire::take(input)?),* })?),)*
                    _ => None,
                }
            }
        }
    };
}

/// As [`wire_enum`], for variants with no fields, each with the words that `Display` prints.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $tag:literal => $words:literal,)*
    }) => {
        wire_enum! { $(#[$meta])* pub enum $name { $($(#[$variant_meta])* $variant = $tag,)* } }

        impl $name {
            pub const ALL: [Self; [$($tag),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $words,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
