//! Declarations of variables, from just after the state space (such as `.global`) to the semicolon.

use tightfit_model::Bytes;
use tightfit_ptx::parse::{Attributes, Initialiser, Tokens, VariableDecl, family_size};

pub(super) struct DeclaredVariable<'a> {
    pub name: String,
    pub attributes: Attributes,
    pub size: Bytes,
    /// The variables and functions that its initialiser names.
    pub refers_to: Vec<&'a str>,
    /// Its first bytes, unless they hold an address or cannot be worked out.
    pub initial: Option<Vec<u8>>,
}

/// Adds `size` bytes after the `used` ones, at their alignment, and returns their offset.
pub(super) fn place(size: Bytes, attributes: Attributes, used: &mut Bytes) -> Bytes {
    let offset = used.round_up(Bytes(attributes.align));
    *used = offset + size;
    offset
}

pub(super) fn read<'a>(tokens: &mut Tokens<'a>) -> Option<Vec<DeclaredVariable<'a>>> {
    let attributes = Attributes::read(tokens).ok()?;
    let mut variables = vec![read_one(tokens, attributes)?];
    while tokens.eat(",") {
        variables.push(read_one(tokens, attributes)?);
    }
    tokens.expect(";").ok()?;
    Some(variables)
}

fn read_one<'a>(tokens: &mut Tokens<'a>, attributes: Attributes) -> Option<DeclaredVariable<'a>> {
    let declared = VariableDecl::read(tokens, attributes).ok()?;
    let mut size = Bytes(declared.size()) * family_size(tokens).ok()?.map_or(1, u64::from);
    let (mut refers_to, mut initial) = (Vec::new(), Some(Vec::new()));
    if tokens.eat("=") {
        let start = tokens.position();
        let rows = skip_initialiser(tokens, &mut refers_to)?;
        initial = initial_bytes(tokens.text_since(start), &declared);
        // An array such as `a[][2]` takes its length from its initialiser.
        if let [0, row, ..] = declared.sizes[..] {
            size = Bytes(row) * rows;
        }
    }
    Some(DeclaredVariable { name: declared.name, attributes, size, refers_to, initial })
}

/// Accepts any initialiser, even one that the engine cannot evaluate, such as a sampler's.
/// Returns the number of outermost elements.
fn skip_initialiser<'a>(tokens: &mut Tokens<'a>, names: &mut Vec<&'a str>) -> Option<u64> {
    let (mut depth, mut elements) = (0_usize, 1);
    loop {
        match tokens.peek() {
            "" => return None,
            "," | ";" if depth == 0 => return Some(elements),
            "," if depth == 1 => elements += 1,
            "{" => depth += 1,
            "}" => depth = depth.checked_sub(1)?,
            name if tokens.is_at_name() => names.push(name),
            _ => {}
        }
        tokens.next();
    }
}

fn initial_bytes(text: &str, declared: &VariableDecl) -> Option<Vec<u8>> {
    let mut tokens = Tokens::new(text, 0);
    let Initialiser { bytes, pointers } = Initialiser::read(&mut tokens, declared).ok()?;
    // Short rows are padded with zeros, so a little text could otherwise hold a lot of memory.
    let is_small = bytes.len() <= 16 * text.len();
    (tokens.peek().is_empty() && pointers.is_empty() && is_small).then_some(bytes)
}
