//! What a module declares. The bodies of functions are only skipped.

use std::ops::Range;

use super::declaration::skip_parentheses;
use super::{Attributes, Initialiser, Number, ParseResult, Tokens, VariableDecl};
use crate::KernelFault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Private,
    Extern,
    Weak,
    Visible,
}

pub enum ModuleItem {
    /// `.version`, with which each module starts.
    Start,
    Function(FunctionText),
    Variables {
        constant: bool,
        declared: Vec<(VariableDecl, Initialiser)>,
    },
    Shared(Vec<VariableDecl>),
    Alias {
        name: String,
        of: String,
    },
    Ignored,
}

pub struct FunctionText {
    pub name: String,
    pub is_kernel: bool,
    pub results: Vec<VariableDecl>,
    pub parameters: Vec<VariableDecl>,
    /// The body's range in the text, including its braces. `None` for a declaration.
    pub body: Option<Range<usize>>,
    /// Whether the kernel needs clusters of several blocks.
    pub is_clustered: bool,
}

pub fn next_item(tokens: &mut Tokens) -> ParseResult<(Linkage, ModuleItem)> {
    let linkage = match tokens.peek() {
        ".extern" => Linkage::Extern,
        ".weak" | ".common" => Linkage::Weak,
        ".visible" => Linkage::Visible,
        _ => Linkage::Private,
    };
    if linkage != Linkage::Private {
        tokens.next();
    }
    let before = *tokens;
    let item = match tokens.next() {
        ".version" => {
            tokens.next();
            ModuleItem::Start
        }
        ".entry" => ModuleItem::Function(function(tokens, true)?),
        ".func" => ModuleItem::Function(function(tokens, false)?),
        ".global" => ModuleItem::Variables { constant: false, declared: variables(tokens)? },
        ".const" => ModuleItem::Variables { constant: true, declared: variables(tokens)? },
        ".shared" => ModuleItem::Shared(variables(tokens)?.into_iter().map(|it| it.0).collect()),
        ".alias" => {
            let name = tokens.name()?.to_owned();
            tokens.expect(",")?;
            ModuleItem::Alias { name, of: tokens.name()?.to_owned() }
        }
        directive => {
            skip(tokens, directive, before)?;
            ModuleItem::Ignored
        }
    };
    Ok((linkage, item))
}

fn skip(tokens: &mut Tokens, directive: &str, before: Tokens) -> ParseResult<()> {
    match directive {
        ";" => {}
        ".target" => {
            tokens.name()?;
            while tokens.eat(",") {
                tokens.name()?;
            }
        }
        ".address_size" if tokens.eat("32") => {
            return Err(KernelFault::Lacking(".address_size 32".to_owned()));
        }
        ".address_size" => tokens.expect("64")?,
        ".file" => tokens.skip_line(),
        ".pragma" => tokens.skip_past(";")?,
        ".section" => {
            while tokens.peek().starts_with('.') {
                tokens.next();
            }
            tokens.skip_braces()?;
        }
        _ => return Err(before.unexpected("a declaration")),
    }
    Ok(())
}

fn variables(tokens: &mut Tokens) -> ParseResult<Vec<(VariableDecl, Initialiser)>> {
    let attributes = Attributes::read(tokens)?;
    let mut all = Vec::new();
    loop {
        let declared = VariableDecl::read(tokens, attributes)?;
        let initialiser = match tokens.eat("=") {
            true => Initialiser::read(tokens, &declared)?,
            false => Initialiser::default(),
        };
        all.push((declared, initialiser));
        if !tokens.eat(",") {
            tokens.expect(";")?;
            return Ok(all);
        }
    }
}

fn function(tokens: &mut Tokens, is_kernel: bool) -> ParseResult<FunctionText> {
    if tokens.eat(".attribute") {
        skip_parentheses(tokens)?;
    }
    let results = parameters(tokens)?;
    let name = tokens.name()?.to_owned();
    let parameters = parameters(tokens)?;
    let mut is_clustered = false;
    while is_tuning(tokens.peek()) {
        let directive = tokens.next();
        if directive == ".pragma" {
            tokens.skip_past(";")?;
        }
        while let Some(number) = Number::literal(tokens.peek()) {
            is_clustered |= directive == ".reqnctapercluster" && number != Number::Integer(1);
            tokens.next();
            tokens.eat(",");
        }
    }
    let (start, mut body) = (tokens.position(), None);
    if tokens.peek() == "{" {
        tokens.skip_braces()?;
        body = Some(start..tokens.position());
    }
    Ok(FunctionText { name, is_kernel, results, parameters, body, is_clustered })
}

fn is_tuning(directive: &str) -> bool {
    const ALL: &str = ".maxntid .reqntid .minnctapersm .maxnctapersm .maxnreg .local_maxnreg \
        .pragma .noreturn .abi_preserve .abi_preserve_control .reqnctapercluster .explicitcluster \
        .maxclusterrank";
    directive.starts_with('.') && ALL.split(' ').any(|known| known == directive)
}

/// Reads a list of parameters in parentheses, if one comes next.
pub fn parameters(tokens: &mut Tokens) -> ParseResult<Vec<VariableDecl>> {
    let mut all = Vec::new();
    if !tokens.eat("(") || tokens.eat(")") {
        return Ok(all);
    }
    loop {
        let is_register = tokens.eat(".reg");
        if !is_register {
            tokens.expect(".param")?;
        }
        let attributes = Attributes::read(tokens)?;
        all.push(VariableDecl { is_register, ..VariableDecl::read(tokens, attributes)? });
        if !tokens.eat(",") {
            tokens.expect(")")?;
            return Ok(all);
        }
    }
}
