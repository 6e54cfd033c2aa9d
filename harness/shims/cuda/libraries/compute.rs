//! The library calls that would compute, which are checked and skipped, and those that copy.

use tightfit_client::run;
use tightfit_cuda_abi::{Ptr, Raw, ask, note};
use tightfit_model::Note;

use super::table::Argument;
use super::{Failure, Family, RoutineCall, RoutineResult, objects, write};
use crate::driver::{cuMemcpy, cuPointerGetAttribute, tightfit_skip_call};

const DEVICE_POINTER: u32 = 3;

fn is_for_the_device(address: Raw) -> bool {
    ask(|out: Ptr<Raw>| cuPointerGetAttribute(out, DEVICE_POINTER, address)).is_ok()
}

/// The size of a `cudaDataType`.
pub fn size_of_type(data_type: Raw) -> usize {
    match data_type {
        2 | 14 => 2,
        0 | 6 | 10 | 15 => 4,
        1 | 4 => 8,
        5 => 16,
        _ => 1,
    }
}

pub fn skip(call: &RoutineCall) -> RoutineResult {
    // cuBLASLt's handles have no stream, and its calls end with one.
    let (is_last, own) = (call.routine.family == Family::CublasLt, objects::stream(call)?);
    if call.routine.name == "cublasLtMatmul" {
        objects::check_types(call)?;
    }
    skip_in(call, call.values.last().filter(|_| is_last).copied().unwrap_or(own))
}

pub fn skip_in(call: &RoutineCall, stream: Raw) -> RoutineResult {
    let name = call.routine.name;
    let arguments = || call.routine.kinds.iter().copied().zip(call.values.iter().copied());
    let is_empty =
        arguments().any(|(kind, value)| matches!(kind, Argument::Count(_)) && value == 0);
    // These calls allow some null inputs, but never a null output, which is the last operand.
    let may_omit =
        matches!(call.routine.family, Family::CublasLt | Family::Cudnn) || name.contains("geam");
    let operands: Vec<Raw> = arguments()
        .filter(|&(kind, _)| kind == Argument::Operand)
        .map(|(_, value)| value)
        .collect();
    let is_good = |(position, &address): (usize, &Raw)| {
        is_for_the_device(address) || address == 0 && may_omit && position + 1 < operands.len()
    };
    if !is_empty && !operands.iter().enumerate().all(is_good) {
        return Err(Failure::BadOperand);
    }
    let mut words = [call.values.clone(), objects::attribute_words(call)].concat();
    let count = words.len();
    tightfit_skip_call((&mut { name }).into(), words.as_mut_slice().into(), count, stream)
        .map_err(|_| Failure::BadOperand)?;
    let filler = run().map_or(0, |run| run.setup.filler).to_le_bytes();
    for (position, (kind, address)) in arguments().enumerate() {
        if let Argument::Output(size) = kind
            && address != 0
            && !is_for_the_device(address)
        {
            let stated =
                || call.values.get(position + 1).map_or(1, |&data_type| size_of_type(data_type));
            let places = address..address + if size > 0 { size } else { stated() };
            note(name, Note::ReadUnknown { kernel: Some(name.to_owned()) });
            // SAFETY: the header, or the type that follows it, gives the output this size.
            unsafe { write(address, &places.map(|place| filler[place % 4]).collect::<Vec<_>>()) }?;
        }
    }
    Ok(0)
}

/// # Safety
/// The program passed these addresses for a copy of this shape.
unsafe fn copy(
    rows: usize,
    width: usize,
    [from, from_step, to, to_step]: [usize; 4],
) -> RoutineResult {
    let is_one_piece = from_step == width && to_step == width;
    let (rows, width) = if is_one_piece { (rows.min(1), rows * width) } else { (rows, width) };
    for row in 0..rows {
        // SAFETY: the caller's promise.
        unsafe { cuMemcpy(to + row * to_step, from + row * from_step, width) }
            .or(Err(Failure::BadOperand))?;
    }
    Ok(0)
}

pub fn copy_vector(call: &RoutineCall) -> RoutineResult {
    let [count, size, from, from_step, to, to_step, ..] = call.values[..] else {
        return Err(Failure::Lacking);
    };
    // SAFETY: these are the program's own arguments.
    unsafe { copy(count, size, [from, from_step * size, to, to_step * size]) }
}

pub fn copy_matrix(call: &RoutineCall) -> RoutineResult {
    let [rows, columns, size, from, from_step, to, to_step, ..] = call.values[..] else {
        return Err(Failure::Lacking);
    };
    // SAFETY: these are the program's own arguments.
    unsafe { copy(columns, rows * size, [from, from_step * size, to, to_step * size]) }
}
