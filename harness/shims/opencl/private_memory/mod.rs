//! A kernel's private memory, estimated from its OpenCL C source where no GPU compiler can say.
//!
//! It adds up the large variables along the deepest chain of calls. It follows plain macros and
//! `#ifdef`, and knows nothing of spills, of included files or of what the optimiser removes.

use std::collections::{HashMap, HashSet};

use tightfit_model::Bytes;

mod tokens;

use tokens::{closing, evaluate, preprocess};

/// Variables up to this size are taken to live in registers.
const IN_REGISTERS: u64 = 256;
const DEEPEST_CALL: usize = 64;
const NOT_PRIVATE: [&str; 7] =
    ["local", "__local", "constant", "__constant", "global", "__global", "static"];

#[derive(Default)]
struct Function {
    variables: u64,
    calls: HashSet<String>,
}

#[derive(Default)]
pub struct Frames {
    /// The build options that the source was read with.
    pub options: String,
    types: HashMap<String, u64>,
    functions: HashMap<String, Function>,
}

impl Frames {
    pub fn read(source: &str, options: String) -> Self {
        let tokens = preprocess(source, &options);
        let mut frames = Self::default();
        let mut rest = tokens.as_slice();
        while let Some(end) = rest.iter().position(|&token| token == "{" || token == ";") {
            let (head, after) = (&rest[..end], end + closing(&rest[end..]) + 1);
            let body = rest.get(end + 1..after - 1).unwrap_or_default();
            rest = &rest[after.min(rest.len())..];
            match (head, function_name(head)) {
                (["typedef", written @ .., name], _) if body.is_empty() => {
                    let size = written.iter().rev().find_map(|word| frames.size_of(word));
                    frames.types.extend(size.map(|size| (name.to_string(), size)));
                }
                (_, Some(name)) if !body.is_empty() => {
                    let variables = frames
                        .variables(body)
                        .into_iter()
                        .filter(|&size| size > IN_REGISTERS)
                        .fold(0, u64::saturating_add);
                    let calls = body
                        .windows(2)
                        .filter(|pair| pair[1] == "(")
                        .map(|pair| pair[0].to_owned())
                        .collect();
                    frames.functions.insert(name.to_owned(), Function { variables, calls });
                }
                _ if head.contains(&"struct") => {
                    let size = frames.variables(body).into_iter().fold(0, u64::saturating_add);
                    let alias = rest.first().filter(|_| head.contains(&"typedef"));
                    let names =
                        head.last().into_iter().chain(alias).filter(|&&name| name != "struct");
                    frames.types.extend(names.map(|name| (name.to_string(), size)));
                }
                _ => {}
            }
        }
        Self { options, ..frames }
    }

    /// `None` when the source does not show the kernel.
    pub fn of(&self, kernel: &str) -> Option<Bytes> {
        self.functions
            .contains_key(kernel)
            .then(|| Bytes(self.deepest(kernel, DEEPEST_CALL, &mut HashMap::new())))
    }

    fn deepest<'a>(
        &'a self,
        name: &'a str,
        depth: usize,
        known: &mut HashMap<&'a str, u64>,
    ) -> u64 {
        let Some(function) =
            self.functions.get(name).filter(|_| depth > 0 && !known.contains_key(name))
        else {
            return known.get(name).copied().unwrap_or(0);
        };
        known.insert(name, 0);
        let below = function
            .calls
            .iter()
            .map(|callee| self.deepest(callee, depth - 1, known))
            .max()
            .unwrap_or(0);
        let total = function.variables.saturating_add(below);
        known.insert(name, total);
        total
    }

    fn size_of(&self, name: &str) -> Option<u64> {
        let scalar = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let lanes = match &name[scalar.len()..] {
            "" => Some(1),
            "3" => Some(4),
            digits => digits.parse::<u8>().ok().map(u64::from),
        };
        let size = match scalar {
            "char" | "uchar" | "bool" => Some(1),
            "short" | "ushort" | "half" => Some(2),
            "int" | "uint" | "float" | "unsigned" => Some(4),
            "long" | "ulong" | "double" | "size_t" => Some(8),
            _ => None,
        };
        self.types.get(name).copied().or_else(|| Some(size? * lanes?))
    }

    /// The size of each private variable that the block declares.
    fn variables(&self, block: &[&str]) -> Vec<u64> {
        let mut sizes = Vec::new();
        let mut rest = block;
        while !rest.is_empty() {
            let words = rest
                .iter()
                .take_while(|token| {
                    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
                })
                .count();
            let (kind, mut declarators) = rest.split_at(words.saturating_sub(1));
            let element = kind
                .iter()
                .rev()
                .find_map(|word| self.size_of(word))
                .filter(|_| !kind.iter().any(|word| NOT_PRIVATE.contains(word)));
            while let (Some(element), [name, after @ ..]) = (element, declarators) {
                let (mut size, mut after) = (element, after);
                while let ["[", ..] = after {
                    let end = closing(after);
                    size = size.saturating_mul(
                        evaluate(after.get(1..end).unwrap_or_default()).unwrap_or(0),
                    );
                    after = &after[(end + 1).min(after.len())..];
                }
                sizes.push(if *name == "*" { 8 } else { size });
                while !matches!(after.first(), None | Some(&("," | ";"))) {
                    after = &after[(closing(after) + 1).min(after.len())..];
                }
                match after {
                    [",", more @ ..] => declarators = more,
                    _ => break,
                }
            }
            let end = rest.iter().position(|token| matches!(*token, ";" | "{" | "}"));
            rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
        }
        sizes
    }
}

/// The name before the last parenthesis that is not an attribute's.
fn function_name<'a>(mut head: &[&'a str]) -> Option<&'a str> {
    let mut found = None;
    while let Some(open) = head.iter().position(|&token| token == "(") {
        found = head[..open].last().copied().filter(|&name| name != "__attribute__").or(found);
        head = &head[(open + closing(&head[open..]) + 1).min(head.len())..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(source: &str, options: &str) -> Option<u64> {
        Frames::read(source, options.into()).of("k").map(|frame| frame.0)
    }

    #[test]
    fn large_private_arrays_count_and_nothing_else_does() {
        let source = "kernel void k(global int *a) { volatile int t[2048], few[4]; local float l[9999]; int *p; t[a[0]] = 1; }";
        assert_eq!(frame(source, ""), Some(8192));
        assert_eq!(frame("kernel void other() { int t[2048]; }", ""), None);
    }

    #[test]
    fn macros_options_structs_and_callees_are_followed() {
        let source = "
            #define KERNEL __kernel // int no[9999];
            #ifdef BIG
            #define N (ROWS << 1)
            #else
            #define N 100
            #endif
            typedef unsigned long limb;
            typedef struct { limb val[4]; } field;
            void deep(void) { float4 v[10][10] = {0, 1}, w[100]; }
            void shallow(void) { char c[1000]; }
            KERNEL __attribute__((reqd_work_group_size(1, 1, 1))) void k() { if (1) { field f[N]; } shallow(); deep(); }";
        assert_eq!(frame(source, ""), Some(3200 + 3200));
        assert_eq!(frame(source, "-DBIG -D ROWS=0x100u"), Some(512 * 32 + 3200));
    }

    #[test]
    fn any_cut_or_loop_in_the_source_is_survived() {
        let source = "#define A A A\n#define B (1/0) \\\n+1\n/* é */ struct s {int x[B];}; void k(){ \"}\"; struct s y[300]; k(); A }";
        (0..source.len())
            .filter(|&end| source.is_char_boundary(end))
            .for_each(|end| drop(Frames::read(&source[..end], String::new())));
        assert_eq!(frame(source, ""), Some(0));
    }
}
