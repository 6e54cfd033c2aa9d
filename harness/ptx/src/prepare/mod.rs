//! Optimises the blocks of [`crate::ir`] into [`Bytecode`]. Each pass takes linear time.

mod allocate;
mod flatten;
mod fold;
mod fuse;
mod liveness;
mod neighbours;
mod order;
mod patterns;
mod prune;

use crate::code::Bytecode;
use crate::ir::IrFunction;
use crate::{KernelFault, LinkedProgram};

pub fn prepare(mut function: IrFunction, program: &LinkedProgram) -> Result<Bytecode, KernelFault> {
    simplify(&mut function, program);
    neighbours::join_accesses(&mut function);
    fuse::fuse_branches(&mut function);
    allocate::allocate(function)
}

pub fn simplify(function: &mut IrFunction, program: &LinkedProgram) {
    simplify_blocks(function, program);
    if flatten::flatten(function) {
        simplify_blocks(function, program);
    }
}

fn simplify_blocks(function: &mut IrFunction, program: &LinkedProgram) {
    order::order(function);
    fold::fold(function, program);
    let uses = prune::prune(function);
    let uses = fuse::fuse(function, uses);
    if neighbours::join_halves(function, &uses) {
        let uses = prune::prune(function);
        fuse::fuse(function, uses);
    }
}
