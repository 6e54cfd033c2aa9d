//! Declarations of variables, parameters and registers.

use super::{Number, ParseResult, Tokens, Type};

/// More than any GPU's memory.
const LARGEST_VARIABLE: u64 = 1 << 40;
const LARGEST_ALIGNMENT: u64 = 1 << 24;

/// What comes between the state space and the names, as in `.align 16 .v4 .f32`.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    pub ty: Type,
    /// The number of elements of a vector, or one for a scalar.
    pub vector: u32,
    pub align: u64,
    pub managed: bool,
}

#[derive(Clone, Debug)]
pub struct VariableDecl {
    pub name: String,
    pub attributes: Attributes,
    /// The size of the whole, then of a row, and so on down to an element. An array that does not
    /// give its length has size zero.
    pub sizes: Vec<u64>,
    pub is_register: bool,
}

impl Attributes {
    pub fn read(tokens: &mut Tokens) -> ParseResult<Self> {
        let (mut ty, mut vector, mut align, mut managed) = (None, 1, 1, false);
        // After `.ptr`, `.align` describes what the pointer points to.
        let mut is_pointer = false;
        while let Some(word) = tokens.peek().strip_prefix('.') {
            let before = *tokens;
            tokens.next();
            match word {
                "align" => {
                    let value = Number::read_integer(tokens).unwrap_or(0) as u64;
                    if !value.is_power_of_two() || value > LARGEST_ALIGNMENT {
                        return Err(before.unexpected("an alignment that is a power of two"));
                    }
                    align = if is_pointer { align } else { value };
                }
                "attribute" => {
                    let start = tokens.position();
                    skip_parentheses(tokens)?;
                    managed |= tokens.text_since(start).contains(".managed");
                }
                "ptr" => is_pointer = true,
                "global" | "shared" | "const" | "local" if is_pointer => {}
                "v2" => vector = 2,
                "v4" => vector = 4,
                "v8" => vector = 8,
                "texref" | "surfref" | "samplerref" => ty = Some(Type::U64),
                _ => ty = Some(Type::named(word).ok_or_else(|| before.unexpected("a type"))?),
            }
        }
        let ty = ty.ok_or_else(|| tokens.unexpected("a type"))?;
        Ok(Self { ty, vector, align: align.max((ty.bytes() * vector).into()), managed })
    }
}

/// Reads the `<10>` of `%r<10>`, which declares ten variables at once.
pub fn family_size(tokens: &mut Tokens) -> ParseResult<Option<u32>> {
    if !tokens.eat("<") {
        return Ok(None);
    }
    let count = Number::literal(tokens.next()).and_then(Number::integer);
    let count = count.ok_or_else(|| tokens.unexpected("a count"))?;
    tokens.expect(">")?;
    Ok(Some(count as u32))
}

pub fn skip_parentheses(tokens: &mut Tokens) -> ParseResult<()> {
    tokens.expect("(")?;
    let mut depth = 1usize;
    while depth > 0 {
        match tokens.next() {
            "(" => depth += 1,
            ")" => depth -= 1,
            "" => return Err(tokens.unexpected("`)`")),
            _ => {}
        }
    }
    Ok(())
}

impl VariableDecl {
    /// Reads a name, and the lengths of an array.
    pub fn read(tokens: &mut Tokens, attributes: Attributes) -> ParseResult<Self> {
        let name = tokens.name()?.to_owned();
        let mut lengths = Vec::new();
        while tokens.eat("[") {
            let length = if tokens.peek() == "]" { Some(0) } else { Number::read_integer(tokens) };
            lengths.push(length.ok_or_else(|| tokens.unexpected("a length"))? as u64);
            tokens.expect("]")?;
        }
        if attributes.vector > 1 {
            lengths.push(attributes.vector.into());
        }
        let mut size = u64::from(attributes.ty.bytes());
        let mut sizes = vec![size];
        for length in lengths.into_iter().rev() {
            size = size.saturating_mul(length);
            if size > LARGEST_VARIABLE {
                return Err(tokens.unexpected("the end of a smaller array"));
            }
            sizes.push(size);
        }
        sizes.reverse();
        Ok(Self { name, attributes, sizes, is_register: false })
    }

    pub fn size(&self) -> u64 {
        self.sizes[0]
    }
}
