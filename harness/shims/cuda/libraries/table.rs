//! The functions that the libraries' headers declare.

/// Each size is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Handle,
    /// A pointer to device memory.
    Operand,
    /// A size or a count. If it is zero, there is nothing to compute.
    Count(usize),
    Input(usize),
    /// A pointer to a result of this size. Zero means that the size is unknown.
    Output(usize),
    Structure,
}

pub fn declarations() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("generated.s").lines().filter_map(|line| {
        let mut fields = line.strip_prefix("routine ")?.split(", ");
        Some((fields.next()?, fields.nth(1)?))
    })
}

pub fn arguments(takes: &str) -> Vec<Argument> {
    let argument = |word: &str| match (word.as_bytes()[0], word[1..].parse().unwrap_or(0)) {
        (b'h', _) => Argument::Handle,
        (b'd', _) => Argument::Operand,
        (b'n', size) => Argument::Count(size),
        (b'i', size) => Argument::Input(size),
        (b'o', size) => Argument::Output(size),
        _ => Argument::Structure,
    };
    takes.split('_').skip(1).map(argument).collect()
}
