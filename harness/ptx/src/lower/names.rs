//! What the names and labels in a function mean, scope by scope.

use crate::code::SharedVariable;
use crate::hash::Map;
use crate::parse::Type;

pub const DEEPEST_SCOPE: usize = 256;
const NEIGHBOURS: u32 = 16;

/// A PTX register. Its words are consecutive variables, starting at `first`.
#[derive(Clone, Copy)]
pub struct Register {
    pub first: u32,
    pub ty: Type,
    /// The number of elements, which is one for a scalar.
    pub vector: u32,
}

#[derive(Clone, Copy)]
pub enum NameBinding {
    Register(Register),
    /// `%r<10>`. Each member gets its variables when it is first used, so `like.first` is unused.
    Family {
        like: Register,
        count: u32,
    },
    /// A parameter or an argument that is kept in variables, four bytes in each.
    Words {
        first: u32,
        size: u32,
        is_own: bool,
    },
    Local {
        offset: u32,
        size: u32,
        element: u32,
    },
    KernelParameter {
        offset: u32,
    },
    Shared {
        variable: SharedVariable,
        element: u32,
    },
}

/// A binding and its serial number, by which a later one shadows an earlier one.
type NumberedBinding = (NameBinding, u32);

struct LexicalScope {
    parent: usize,
    /// The length of [`NameScopes::shadowed`] when the scope opened.
    shadowed: usize,
}

pub struct NameScopes<'t> {
    bound: Map<&'t str, NumberedBinding>,
    /// The bindings to restore when the open scopes close.
    shadowed: Vec<(&'t str, Option<NumberedBinding>)>,
    serial: u32,
    /// Each family member's first variable, by the family's serial number and the member's number.
    /// Consecutive members share an entry, which is easier on the cache.
    members: Map<(u32, u32), [Option<u32>; NEIGHBOURS as usize]>,
    scopes: Vec<LexicalScope>,
    scope: usize,
    pub depth: usize,
    labels: Map<(usize, &'t str), usize>,
    /// Jumps to resolve at the end: an empty block, the scope that it is in, and its label.
    jumps: Vec<(usize, usize, &'t str)>,
}

impl Register {
    pub fn words(self) -> usize {
        self.ty.words() * self.vector as usize
    }

    pub fn element(self, index: u32) -> Self {
        Self { first: self.first + index * self.ty.words() as u32, vector: 1, ..self }
    }
}

impl<'t> NameScopes<'t> {
    pub fn new() -> Self {
        Self {
            bound: Map::default(),
            shadowed: Vec::new(),
            serial: 0,
            members: Map::default(),
            scopes: vec![LexicalScope { parent: 0, shadowed: 0 }],
            scope: 0,
            depth: 0,
            labels: Map::default(),
            jumps: Vec::new(),
        }
    }

    pub fn open(&mut self) {
        self.scopes.push(LexicalScope { parent: self.scope, shadowed: self.shadowed.len() });
        (self.scope, self.depth) = (self.scopes.len() - 1, self.depth + 1);
    }

    pub fn close(&mut self) {
        let LexicalScope { parent, shadowed } = self.scopes[self.scope];
        for (name, old) in self.shadowed.drain(shadowed..).rev() {
            match old {
                Some(old) => self.bound.insert(name, old),
                None => self.bound.remove(name),
            };
        }
        (self.scope, self.depth) = (parent, self.depth - 1);
    }

    pub fn bind(&mut self, name: &'t str, binding: NameBinding) {
        self.serial += 1;
        let old = self.bound.insert(name, (binding, self.serial));
        self.shadowed.push((name, old));
    }

    /// Never returns a family. For a member that is new, it calls `new_variables`.
    pub fn find(
        &mut self,
        name: &str,
        new_variables: impl FnOnce(usize) -> u32,
    ) -> Option<NameBinding> {
        let own = self.bound.get(name).filter(|it| !matches!(it.0, NameBinding::Family { .. }));
        let stem = name.len() - name.bytes().rev().take_while(u8::is_ascii_digit).count();
        if let Ok(number) = name[stem..].parse::<u32>()
            && let Some(&(NameBinding::Family { like, count }, serial)) =
                self.bound.get(&name[..stem])
            && number < count
            && own.is_none_or(|own| own.1 < serial)
        {
            let neighbours = self.members.entry((serial, number / NEIGHBOURS)).or_default();
            let first = *neighbours[(number % NEIGHBOURS) as usize]
                .get_or_insert_with(|| new_variables(like.words()));
            return Some(NameBinding::Register(Register { first, ..like }));
        }
        own.map(|own| own.0)
    }

    pub fn define_label(&mut self, label: &'t str, block: usize) {
        self.labels.insert((self.scope, label), block);
    }

    pub fn jump_later(&mut self, from: usize, label: &'t str) {
        self.jumps.push((from, self.scope, label));
    }

    /// Each pending jump as its block and its target, or as the label if that is undefined.
    pub fn jumps(&self) -> impl Iterator<Item = Result<(usize, usize), &'t str>> {
        self.jumps.iter().map(|&(from, mut scope, label)| {
            loop {
                match self.labels.get(&(scope, label)) {
                    Some(&to) => return Ok((from, to)),
                    None if scope == 0 => return Err(label),
                    None => scope = self.scopes[scope].parent,
                }
            }
        })
    }
}
