//! The values that variables start with.

use super::{Number, ParseResult, Tokens, VariableDecl};

/// The most bytes of implicit zeros that may come before explicit values, in one initialiser.
const MOST_PADDING: u64 = 1 << 24;

#[derive(Clone, Debug, Default)]
pub struct Initialiser {
    /// The variable's first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

/// A place in an initialiser that holds all or part of a variable's or function's address.
#[derive(Clone, Debug)]
pub struct Pointer {
    pub name: String,
    pub addend: i64,
    /// How many low bits of the address are dropped.
    pub shift: u32,
    pub place: std::ops::Range<usize>,
}

impl Initialiser {
    /// Reads what follows the `=`.
    pub fn read(tokens: &mut Tokens, declared: &VariableDecl) -> ParseResult<Self> {
        let mut this = Self::default();
        let (mut at, mut padding) = (0u64, 0);
        // Where each open brace began.
        let mut open: Vec<u64> = Vec::new();
        loop {
            while open.len() < declared.sizes.len() && tokens.eat("{") {
                open.push(at);
            }
            if tokens.peek() != "}" {
                padding += at - this.bytes.len() as u64;
                if padding > MOST_PADDING || (at >= declared.size() && declared.size() != 0) {
                    return Err(tokens.unexpected("the end of the values"));
                }
                this.bytes.resize(at as usize, 0);
                this.element(tokens, declared).ok_or_else(|| tokens.unexpected("a value"))?;
                at = this.bytes.len() as u64;
            }
            while let Some(&start) = open.last()
                && tokens.eat("}")
            {
                open.pop();
                at = at.max(start.saturating_add(declared.sizes[open.len()])).min(1 << 60);
            }
            if open.is_empty() {
                return Ok(this);
            }
            tokens.expect(",")?;
        }
    }

    fn element(&mut self, tokens: &mut Tokens, declared: &VariableDecl) -> Option<()> {
        let ty = declared.attributes.ty;
        let place = self.bytes.len()..self.bytes.len() + ty.bytes() as usize;
        // `0xff00(x)` is the second byte of `x`.
        let mut ahead = *tokens;
        let mask = Number::literal(ahead.next()).and_then(Number::integer);
        let mask = mask.filter(|_| ahead.peek() == "(");
        let shift = mask.map_or(0, |mask| mask.trailing_zeros() % 64);
        if mask.is_some() {
            ahead.next();
            *tokens = ahead;
        }
        let mut bits = 0;
        if tokens.is_at_name() {
            let (name, addend) = address(tokens)?;
            self.pointers.push(Pointer { name, addend, shift, place: place.clone() });
        } else {
            bits = Number::read(tokens)?.bits(ty) >> shift;
        }
        self.bytes.extend(&u128::from(bits).to_le_bytes()[..place.len()]);
        (mask.is_none() || tokens.eat(")")).then_some(())
    }
}

/// `generic(x)` is the same as `x`, because global addresses are already generic.
fn address(tokens: &mut Tokens) -> Option<(String, i64)> {
    let mut name = tokens.next();
    if name == "generic" && tokens.eat("(") {
        name = tokens.next();
        if !tokens.eat(")") {
            return None;
        }
    }
    let addend = if matches!(tokens.peek(), "+" | "-") { Number::read_integer(tokens)? } else { 0 };
    Some((name.to_owned(), addend))
}
