//! Just enough of C's preprocessor and constant expressions to size arrays.

use std::collections::HashMap;

const DEEPEST_MACRO: usize = 16;
const MOST_TOKENS: usize = 4 << 20;
const LONGEST_EXPRESSION: usize = 256;

type Macros<'a> = HashMap<&'a str, Vec<&'a str>>;

/// Line ends are tokens too, since they end directives.
fn tokenise(mut text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let through = |start: usize, end: &str| {
            text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
        };
        let (length, kept) = match first {
            '/' if text.starts_with("//") => (text.find('\n').unwrap_or(text.len()), false),
            '/' if text.starts_with("/*") => (through(2, "*/"), false),
            '"' | '\'' => {
                (through(1, &text[..1]).min(text.find('\n').unwrap_or(text.len())), false)
            }
            '\\' => (through(1, "\n"), false),
            '<' | '>' if text[1..].starts_with(first) => (2, true),
            _ if is_word(first) => {
                (text.find(|letter| !is_word(letter)).unwrap_or(text.len()), true)
            }
            _ => (first.len_utf8(), first == '\n' || !first.is_whitespace()),
        };
        tokens.extend(kept.then_some(&text[..length]));
        text = &text[length..];
    }
    tokens
}

pub fn preprocess<'a>(source: &'a str, options: &'a str) -> Vec<&'a str> {
    let mut macros = Macros::new();
    let mut words = options.split_whitespace();
    while let Some(word) = words.next() {
        if let Some(definition) = word
            .strip_prefix("-D")
            .and_then(|rest| if rest.is_empty() { words.next() } else { Some(rest) })
        {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            macros.insert(name, tokenise(value));
        }
    }
    let (mut output, mut budget) = (Vec::new(), MOST_TOKENS);
    // For each open conditional: whether this branch is read, and whether an earlier one was.
    let mut conditions: Vec<(bool, bool)> = Vec::new();
    for line in tokenise(source).split(|&token| token == "\n") {
        let active = conditions.iter().all(|&(read, _)| read);
        let test = |expression: &[&'a str], budget: &mut usize| match expression {
            ["defined", name] | ["defined", "(", name, ")"] => macros.contains_key(name),
            ["!", "defined", name] | ["!", "defined", "(", name, ")"] => !macros.contains_key(name),
            _ => {
                let mut expanded = Vec::new();
                expand(expression, &macros, DEEPEST_MACRO, &mut expanded, budget);
                evaluate(&expanded).is_some_and(|value| value != 0)
            }
        };
        match line {
            ["#", "ifdef", name, ..] => conditions.push((macros.contains_key(name), false)),
            ["#", "ifndef", name, ..] => conditions.push((!macros.contains_key(name), false)),
            ["#", "if", expression @ ..] => conditions.push((test(expression, &mut budget), false)),
            ["#", word @ ("else" | "elif"), expression @ ..] => {
                if let Some((read, earlier)) = conditions.last_mut() {
                    *earlier |= *read;
                    *read = !*earlier && (*word == "else" || test(expression, &mut budget));
                }
            }
            ["#", "endif", ..] => drop(conditions.pop()),
            _ if !active => {}
            ["#", "define", name, body @ ..] => {
                // A parenthesis that touches the name makes it a function, which is not followed.
                let takes_arguments = body.first().is_some_and(|next| {
                    *next == "(" && next.as_ptr() == name.as_bytes().as_ptr_range().end
                });
                macros.extend((!takes_arguments).then(|| (*name, body.to_vec())));
            }
            ["#", "undef", name, ..] => drop(macros.remove(name)),
            ["#", ..] => {}
            _ => expand(line, &macros, DEEPEST_MACRO, &mut output, &mut budget),
        }
    }
    output
}

fn expand<'a>(
    tokens: &[&'a str],
    macros: &Macros<'a>,
    depth: usize,
    output: &mut Vec<&'a str>,
    budget: &mut usize,
) {
    for &token in tokens {
        let Some(left) = budget.checked_sub(1) else {
            return;
        };
        *budget = left;
        match macros.get(token).filter(|body| depth > 0 && !body.contains(&token)) {
            Some(body) => expand(body, macros, depth - 1, output, budget),
            None => output.push(token),
        }
    }
}

/// The position of the bracket that closes the first token; 0 if that opens nothing, and the
/// length if it is never closed.
pub fn closing(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        depth += i32::from(matches!(*token, "(" | "[" | "{"))
            - i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0
    };
    tokens.iter().position(closes).unwrap_or(tokens.len())
}

pub fn evaluate(tokens: &[&str]) -> Option<u64> {
    if tokens.len() > LONGEST_EXPRESSION {
        return None;
    }
    let outermost = std::iter::successors(Some(0), |&at| Some(at + closing(tokens.get(at..)?) + 1))
        .take_while(|&at| at < tokens.len());
    for operators in [&["<", ">"][..], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]] {
        if let Some(at) = outermost.clone().filter(|&at| operators.contains(&tokens[at])).last() {
            let (left, right) = (evaluate(&tokens[..at])?, evaluate(&tokens[at + 1..])?);
            return match tokens[at] {
                "<" => Some((left < right).into()),
                ">" => Some((left > right).into()),
                "<<" => left.checked_shl(right.try_into().ok()?),
                ">>" => left.checked_shr(right.try_into().ok()?),
                "+" => left.checked_add(right),
                "-" => left.checked_sub(right),
                "*" => left.checked_mul(right),
                "/" => left.checked_div(right),
                _ => left.checked_rem(right),
            };
        }
    }
    match tokens {
        ["(", inner @ .., ")"] => evaluate(inner),
        [number] => {
            let digits = number.trim_end_matches(['u', 'U', 'l', 'L']);
            digits
                .strip_prefix("0x")
                .map_or_else(|| digits.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
        }
        _ => None,
    }
}
