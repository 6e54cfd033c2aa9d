//! PTX's syntax. The input is untrusted, so all recursion and allocation here is bounded.

mod declaration;
mod initialiser;
mod module;
mod number;
mod statement;
mod tokens;
mod types;

pub use declaration::{Attributes, VariableDecl, family_size, skip_parentheses};
pub use initialiser::Initialiser;
pub use module::{FunctionText, Linkage, ModuleItem, next_item, parameters};
pub use number::Number;
pub use statement::{Operand, Statement};
pub use tokens::Tokens;
pub use types::{Type, TypeKind};

pub type ParseResult<T> = Result<T, crate::KernelFault>;
