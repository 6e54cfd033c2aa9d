//! A deserializer that accepts keys and fixed words in any letter case, and numbers in quotes.
//!
//! Serde tells a deserializer which names a struct or an enum has. This adapter wraps every visitor
//! and accessor that passes through it, so that it can correct a name's spelling before the type
//! sees it.

use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::suggest::fold;

type KnownNames = &'static [&'static str];

/// Wraps a deserializer, visitor, seed or accessor, with what the next string is expected to be.
pub struct Adapter<T>(T, Expectation);

#[derive(Clone, Copy)]
enum Expectation {
    Anything,
    OneOf(KnownNames),
    Number,
}

pub fn lenient<T>(inner: T) -> Adapter<T> {
    Adapter(inner, Expectation::Anything)
}

/// Forwards these methods, and tells their visitors what to expect.
macro_rules! forward {
    ($([$($method:ident)+] $arguments:tt => $wanted:expr;)+) => {
        $($(forward!(@one $method $arguments $wanted);)+)+
    };
    (@one $method:ident ($($name:ident: $type:ty),*) $wanted:expr) => {
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($name,)* Adapter(visitor, $wanted))
        }
    };
}

macro_rules! numbers {
    ($($method:ident)+) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
            self.0.deserialize_any(Adapter(visitor, Expectation::Number))
        })+
    };
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Adapter<D> {
    type Error = D::Error;

    forward! {
        [deserialize_any deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32
        deserialize_i64 deserialize_f32 deserialize_f64 deserialize_char deserialize_str
        deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option
        deserialize_unit deserialize_seq deserialize_map deserialize_ignored_any] () => Expectation::Anything;
        [deserialize_unit_struct deserialize_newtype_struct] (name: &'static str) => Expectation::Anything;
        [deserialize_tuple] (length: usize) => Expectation::Anything;
        [deserialize_tuple_struct] (name: &'static str, length: usize) => Expectation::Anything;
        [deserialize_struct deserialize_enum] (name: &'static str, names: KnownNames) => Expectation::OneOf(names);
    }

    numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_identifier(Adapter(visitor, self.1))
    }
}

macro_rules! plain_values {
    ($($method:ident($($name:ident: $type:ty)?))+) => {
        $(fn $method<E: Error>(self $(, $name: $type)?) -> Result<V::Value, E> {
            self.0.$method($($name)?)
        })+
    };
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Adapter<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    plain_values! {
        visit_bool(value: bool) visit_i64(value: i64) visit_u64(value: u64) visit_f64(value: f64)
        visit_bytes(value: &[u8]) visit_none() visit_unit()
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        match (self.1, text.trim().parse()) {
            (Expectation::Number, Ok(number)) => self.0.visit_u64(number),
            (Expectation::OneOf(names), _) if !names.contains(&text) => {
                let meant = names.iter().find(|name| fold(name) == fold(text));
                self.0.visit_str(meant.map_or(text, |name| name))
            }
            _ => self.0.visit_str(text),
        }
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(lenient(input))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(lenient(input))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(lenient(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(Adapter(entries, self.1))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, choice: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(Adapter(choice, self.1))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Adapter<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Adapter(input, self.1))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Adapter<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(lenient(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Adapter<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(Adapter(seed, self.1))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(lenient(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Adapter<A> {
    type Error = A::Error;
    type Variant = Adapter<A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        self.0.variant_seed(Adapter(seed, self.1)).map(|(name, content)| (name, lenient(content)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Adapter<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(lenient(seed))
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.0.tuple_variant(length, lenient(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: KnownNames,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.0.struct_variant(names, Adapter(visitor, Expectation::OneOf(names)))
    }
}
