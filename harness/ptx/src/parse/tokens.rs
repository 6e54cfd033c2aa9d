//! Splits PTX into words, strings and punctuation.

use super::ParseResult;
use crate::KernelFault;

#[derive(Clone, Copy)]
pub struct Tokens<'t> {
    text: &'t str,
    /// The next token, which is empty at the end of the text.
    token: &'t str,
    /// Where `token` starts.
    start: usize,
}

const fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = is_in_word(byte as u8);
        byte += 1;
    }
    table
};

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str, start: usize) -> Self {
        let mut tokens = Self { text, token: "", start };
        tokens.go_to(start);
        tokens
    }

    pub fn peek(&self) -> &'t str {
        self.token
    }

    pub fn position(&self) -> usize {
        self.start
    }

    pub fn text_since(&self, start: usize) -> &'t str {
        &self.text[start..self.start]
    }

    #[allow(clippy::should_implement_trait, reason = "the end is an empty token, not `None`")]
    pub fn next(&mut self) -> &'t str {
        let token = self.token;
        self.go_to(self.start + token.len());
        token
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.token == token;
        if found {
            self.next();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> ParseResult<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn is_at_name(&self) -> bool {
        self.token.starts_with(|first: char| first.is_ascii_alphabetic() || "_$%".contains(first))
    }

    pub fn name(&mut self) -> ParseResult<&'t str> {
        if self.is_at_name() { Ok(self.next()) } else { Err(self.unexpected("a name")) }
    }

    /// This counts lines from the start of the text, so use it only for errors that end the
    /// reading.
    pub fn unexpected(&self, wanted: &str) -> KernelFault {
        let line = self.text.as_bytes()[..self.start].iter().filter(|&&byte| byte == b'\n').count();
        let found = match self.token {
            "" => "the end".to_owned(),
            token => format!("`{token:.40}`"),
        };
        KernelFault::BadPtx(format!("line {} has {found} where {wanted} should be", line + 1))
    }

    /// For directives that end with their line instead of a semicolon.
    pub fn skip_line(&mut self) {
        self.go_to(self.find(self.start, "\n"));
    }

    pub fn skip_past(&mut self, token: &str) -> ParseResult<()> {
        while !self.token.is_empty() && self.token != token {
            self.next();
        }
        self.expect(token)
    }

    /// Skips from a `{` past its matching `}`, much faster than reading the tokens.
    pub fn skip_braces(&mut self) -> ParseResult<()> {
        let (bytes, mut at, mut depth) = (self.text.as_bytes(), self.start + 1, 1usize);
        self.expect("{")?;
        while depth > 0 {
            let matters = |byte: &u8| matches!(byte, b'{' | b'}' | b'/' | b'"');
            let Some(distance) = bytes[at..].iter().position(matters) else {
                self.go_to(bytes.len());
                return Err(self.unexpected("`}`"));
            };
            at += distance;
            match bytes[at] {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ => {}
            }
            at = self.end_of_comment(at).unwrap_or_else(|| self.end_of_token(at));
        }
        self.go_to(at);
        Ok(())
    }

    fn go_to(&mut self, mut at: usize) {
        let bytes = self.text.as_bytes();
        loop {
            while bytes.get(at).is_some_and(|&byte| byte <= b' ') {
                at += 1;
            }
            match self.end_of_comment(at) {
                Some(end) => at = end,
                None => break,
            }
        }
        (self.start, self.token) = (at, &self.text[at..self.end_of_token(at)]);
    }

    /// The place just after the next `pattern`, or the end.
    fn find(&self, from: usize, pattern: &str) -> usize {
        self.text[from..].find(pattern).map_or(self.text.len(), |at| from + at + pattern.len())
    }

    #[inline]
    fn end_of_comment(&self, at: usize) -> Option<usize> {
        match self.text.as_bytes()[at..] {
            [b'/', b'/', ..] | [b'#', ..] => Some(self.find(at, "\n")),
            [b'/', b'*', ..] => Some(self.find(at + 2, "*/")),
            _ => None,
        }
    }

    fn end_of_token(&self, start: usize) -> usize {
        match self.text.as_bytes()[start..] {
            [] => start,
            [first, ..] if IN_WORD[usize::from(first)] => self.end_of_word(start),
            [b'"', ..] => self.find(start + 1, "\""),
            [b'<', b'<', ..] | [b'>', b'>', ..] => start + 2,
            _ => self.text.ceil_char_boundary(start + 1),
        }
    }

    /// An instruction with its modifiers is one word, but `.reg.b32` is two.
    fn end_of_word(&self, start: usize) -> usize {
        let (bytes, mut end) = (self.text.as_bytes(), start + 1);
        let is_directive = bytes[start] == b'.';
        loop {
            match bytes[end..] {
                [b'.', ..] if is_directive => return end,
                [byte, ..] if IN_WORD[usize::from(byte)] => end += 1,
                [b':', b':', ..] => end += 2,
                [b'+' | b'-', ..] if is_before_exponent(&bytes[start..end]) => end += 1,
                _ => return end,
            }
        }
    }
}

fn is_before_exponent(word: &[u8]) -> bool {
    matches!(word, [digits @ .., b'e' | b'E'] if !digits.is_empty()
        && digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.'))
}
