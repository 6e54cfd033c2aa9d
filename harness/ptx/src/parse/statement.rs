//! One instruction, split into its name, modifiers, types and operands.

use super::{Number, Tokens, Type};

#[derive(Clone, Copy, Debug)]
pub enum Operand<'t> {
    Name(&'t str),
    /// `!p`
    Not(&'t str),
    Number(Number),
    /// `a|p`
    Pair(&'t str, &'t str),
    /// `[a+4]`, or `[4]` with no name.
    Address(Option<&'t str>, i64),
    /// `a+4`
    Sum(&'t str, i64),
    /// `a[4]`
    Element(&'t str, i64),
    /// `{a, b}` or `(a, b)`, as a range of [`Statement::elements`].
    List(usize, usize),
}

/// One of these is reused for every instruction, to avoid allocating.
#[derive(Default)]
pub struct Statement<'t> {
    pub name: &'t str,
    /// Without their dots.
    pub modifiers: Vec<&'t str>,
    pub types: Vec<Type>,
    pub operands: Vec<Operand<'t>>,
    pub elements: Vec<Operand<'t>>,
}

impl<'t> Statement<'t> {
    /// Reads up to the semicolon. Returns `None` if an operand has an unknown form.
    pub fn read(&mut self, word: &'t str, tokens: &mut Tokens<'t>) -> Option<()> {
        self.modifiers.clear();
        self.types.clear();
        self.operands.clear();
        self.elements.clear();
        let mut parts = word.split('.');
        self.name = parts.next()?;
        for part in parts {
            self.add_modifier(part);
        }
        while let Some(part) = tokens.peek().strip_prefix('.') {
            self.add_modifier(part);
            tokens.next();
        }
        while tokens.peek() != ";" {
            if !self.operands.is_empty() && !tokens.eat(",") {
                return None;
            }
            let operand = match tokens.peek() {
                "{" => self.list(tokens, "}")?,
                "(" if self.name == "call" => self.list(tokens, ")")?,
                _ => single(tokens)?,
            };
            self.operands.push(operand);
        }
        Some(())
    }

    fn add_modifier(&mut self, part: &'t str) {
        match Type::named(part) {
            Some(ty) => self.types.push(ty),
            None => self.modifiers.push(part),
        }
    }

    fn list(&mut self, tokens: &mut Tokens<'t>, closing: &str) -> Option<Operand<'t>> {
        tokens.next();
        let start = self.elements.len();
        while !tokens.eat(closing) {
            if self.elements.len() > start && !tokens.eat(",") {
                return None;
            }
            self.elements.push(single(tokens)?);
        }
        Some(Operand::List(start, self.elements.len()))
    }
}

fn is_at_name(tokens: &Tokens) -> bool {
    tokens.is_at_name() && tokens.peek() != "WARP_SZ"
}

fn single<'t>(tokens: &mut Tokens<'t>) -> Option<Operand<'t>> {
    if is_at_name(tokens) {
        let name = tokens.next();
        return Some(match tokens.peek() {
            "|" => {
                tokens.next();
                Operand::Pair(name, tokens.next())
            }
            "+" | "-" => Operand::Sum(name, Number::read_integer(tokens)?),
            "[" => {
                tokens.next();
                let element = Operand::Element(name, Number::read_integer(tokens)?);
                return tokens.eat("]").then_some(element);
            }
            _ => Operand::Name(name),
        });
    }
    if tokens.eat("[") {
        let name = if is_at_name(tokens) { Some(tokens.next()) } else { None };
        let offset = if tokens.peek() == "]" { 0 } else { Number::read_integer(tokens)? };
        return tokens.eat("]").then_some(Operand::Address(name, offset));
    }
    if tokens.eat("!") {
        return if is_at_name(tokens) { Some(Operand::Not(tokens.next())) } else { None };
    }
    Number::read(tokens).map(Operand::Number)
}
