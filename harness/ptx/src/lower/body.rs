//! Lowers a function's parameters, scopes, labels and declarations.

use super::Lowering;
use super::names::{DEEPEST_SCOPE, NameBinding, Register};
use crate::KernelFault;
use crate::code::{SharedName, SharedVariable};
use crate::ir::{Terminator, Value, ZERO};
use crate::parse::{Attributes, ParseResult, Tokens, VariableDecl, family_size};

impl<'t> Lowering<'t> {
    pub fn body(&mut self) -> ParseResult<()> {
        let header = &self.function.header;
        let body = header
            .body
            .as_ref()
            .ok_or_else(|| KernelFault::Lacking(format!("call {}", header.name)))?;
        let tokens = &mut Tokens::new(self.program.text_of(self.function), body.start);
        self.bind_parameters()?;
        loop {
            let (start, is_name) = (tokens.position(), tokens.is_at_name());
            let before = *tokens;
            match tokens.next() {
                "{" if self.names.depth < DEEPEST_SCOPE => self.names.open(),
                "}" if self.names.depth == 1 => break,
                "}" => self.names.close(),
                ";" => {}
                ".loc" | ".file" => {
                    *tokens = before;
                    tokens.skip_line();
                }
                ".pragma" => tokens.skip_past(";")?,
                space @ (".reg" | ".local" | ".param" | ".shared") => {
                    self.declare(space, tokens)?
                }
                ".global" | ".const" => {
                    return Err(KernelFault::Lacking(
                        "a global variable inside a function".to_owned(),
                    ));
                }
                label if is_name && tokens.eat(":") => self.label(label, tokens)?,
                word if is_name || word == "@" => self.instruction(word, start, tokens)?,
                _ => return Err(before.unexpected("an instruction")),
            }
        }
        self.leave_function().map_err(|_| too_large())?;
        for jump in self.names.jumps() {
            let (from, to) =
                jump.map_err(|it| KernelFault::BadPtx(format!("there is no label `{it}`")))?;
            self.build.function.blocks[from].end = Terminator::jump(to);
        }
        Ok(())
    }

    fn bind_parameters(&mut self) -> ParseResult<()> {
        let header = &self.function.header;
        for (declared, place) in header.parameters.iter().zip(&self.function.layout) {
            let binding = match header.is_kernel {
                true => NameBinding::KernelParameter { offset: place.start as u32 },
                false => self.receive(declared)?,
            };
            self.names.bind(&declared.name, binding);
        }
        for declared in &header.results {
            let binding = self.own_parameter(declared)?;
            self.results.push(binding);
            self.names.bind(&declared.name, binding);
        }
        Ok(())
    }

    fn receive(&mut self, declared: &VariableDecl) -> ParseResult<NameBinding> {
        let count = declared.size().div_ceil(4) as usize;
        let first = self.build.new_variables(count);
        let arguments = first..first + count as u32;
        self.build.function.parameters.extend(arguments.clone());
        let words: Vec<Value> = arguments.map(Value::Variable).collect();
        let binding = self.own_parameter(declared)?;
        self.set_words(binding, &words).map_err(|_| too_large())?;
        Ok(binding)
    }

    fn own_parameter(&mut self, declared: &VariableDecl) -> ParseResult<NameBinding> {
        if declared.is_register {
            Ok(NameBinding::Register(self.new_register(declared.attributes)))
        } else if self.parameters_in_memory {
            Ok(self.new_local(declared))
        } else {
            self.new_words(declared, true)
        }
    }

    fn label(&mut self, label: &'t str, tokens: &mut Tokens<'t>) -> ParseResult<()> {
        match tokens.peek() {
            ".callprototype" | ".calltargets" => return tokens.skip_past(";"),
            ".branchtargets" => {
                tokens.next();
                let mut targets = vec![tokens.name()?];
                while tokens.eat(",") {
                    targets.push(tokens.name()?);
                }
                self.tables.insert(label, targets);
            }
            _ => {
                let block = self.build.new_block();
                self.build.fall_into(block);
                self.names.define_label(label, block);
            }
        }
        Ok(())
    }

    fn declare(&mut self, space: &str, tokens: &mut Tokens<'t>) -> ParseResult<()> {
        let attributes = Attributes::read(tokens)?;
        loop {
            let name = tokens.peek();
            let declared = VariableDecl::read(tokens, attributes)?;
            let binding = match space {
                ".reg" => match family_size(tokens)? {
                    Some(count) => {
                        let like =
                            Register { first: 0, ty: attributes.ty, vector: attributes.vector };
                        NameBinding::Family { like, count }
                    }
                    None => NameBinding::Register(self.new_register(attributes)),
                },
                ".param" => self.new_words(&declared, false)?,
                ".local" => self.new_local(&declared),
                _ => {
                    let shared = &mut self.build.function.needs.shared;
                    let name = SharedName::Own(self.index as u32, shared.len() as u32);
                    let (size, align) = (declared.size(), attributes.align);
                    let variable = SharedVariable { name, size, align };
                    shared.push(variable);
                    NameBinding::Shared { variable, element: attributes.ty.bytes() }
                }
            };
            self.names.bind(name, binding);
            if !tokens.eat(",") {
                return tokens.expect(";");
            }
        }
    }

    fn new_register(&mut self, Attributes { ty, vector, .. }: Attributes) -> Register {
        Register { first: self.build.new_variables(ty.words() * vector as usize), ty, vector }
    }

    fn new_words(&mut self, declared: &VariableDecl, is_own: bool) -> ParseResult<NameBinding> {
        let count = declared.size().div_ceil(4) as usize;
        self.spend(count).map_err(|_| too_large())?;
        let first = self.build.new_variables(count);
        // Storing a byte reads the word's old value. Without this, that would keep the variable
        // live from the start of the function.
        for variable in first..first + count as u32 {
            self.build.write(variable, ZERO);
        }
        Ok(NameBinding::Words { first, size: declared.size() as u32, is_own })
    }

    /// A frame that is too large is no error here: it overflows the stack when the function is
    /// called.
    fn new_local(&mut self, declared: &VariableDecl) -> NameBinding {
        let (needs, Attributes { ty, align, .. }) =
            (&mut self.build.function.needs, declared.attributes);
        let offset = needs.stack_size.next_multiple_of(align.max(4) as u32);
        let size = declared.size().next_multiple_of(4).min(1 << 30) as u32;
        needs.stack_size = (offset + size).min(1 << 30);
        needs.stack_align = needs.stack_align.max(align as u32);
        NameBinding::Local { offset, size, element: ty.bytes() }
    }
}

fn too_large() -> KernelFault {
    KernelFault::BadPtx("a function passes too many bytes of arguments".to_owned())
}
