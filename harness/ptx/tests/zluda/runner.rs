//! The `main` that `tools/measure/zluda-tests` builds around ZLUDA's list of cases.

#![allow(dead_code, overflowing_literals)]

mod device;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::{env, fs, process, slice};

use device::{Device, shape};
use tightfit_ptx::{KernelFault, Launch};

/// Gives how it went, and the details.
fn run<I: Copy, O: Copy + Debug + PartialEq>(name: &str, input: Option<&[I]>, expected: &[O]) -> (&'static str, String) {
    let folder = env::args().nth(1).expect("the folder of programs is given");
    let text = fs::read_to_string(format!("{folder}/{name}.ptx")).expect("the program is there");
    let outcome = Device::new(&[&text]).and_then(|mut device| {
        let output = device.allocate(size_of_val(expected));
        let (mut first, mut threads) = (output, 64);
        if let Some(input) = input {
            (first, threads) = (device.allocate(size_of_val(input)), 1);
            // SAFETY: the inputs are plain numbers.
            let bytes = unsafe { slice::from_raw_parts(input.as_ptr().cast(), size_of_val(input)) };
            device.write_bytes(first, bytes);
        }
        device.launch(name, Launch { dynamic_shared: 1024, ..shape(1, threads) }, &[first, output])?;
        let words = device.download(output);
        // SAFETY: the outputs are plain numbers, and there are as many as are expected.
        let read = |index| unsafe { words.as_ptr().cast::<O>().add(index).read_unaligned() };
        Ok((0..expected.len()).map(read).collect::<Vec<O>>())
    });
    match outcome {
        Ok(output) if output == expected => ("right", String::new()),
        Ok(output) => ("wrong", format!("{output:x?} is not {expected:x?}")),
        Err(error) if matches!(error.fault, KernelFault::Lacking(_)) => ("lacking", error.to_string()),
        Err(error) => ("wrong", error.to_string()),
    }
}

fn main() {
    let mut counts = BTreeMap::new();
    let mut record = |name: &str, (outcome, details): (&'static str, String)| {
        *counts.entry(outcome).or_insert(0) += 1;
        if outcome != "right" {
            println!("{outcome}: {name}: {details}");
        }
    };
    macro_rules! test_ptx {
        ($name:ident, $input:expr, $output:expr) => {
            record(stringify!($name), run(stringify!($name), Some(&$input[..]), &$output[..]))
        };
        ($name:ident) => {};
    }
    macro_rules! test_ptx_with_32 {
        ($($all:tt)*) => { test_ptx!($($all)*) };
    }
    macro_rules! test_ptx_warp {
        ($name:ident, $output:expr) => {
            record(stringify!($name), run::<u8, _>(stringify!($name), None, &$output[..]))
        };
    }
    include!("cases.rs");
    println!("{counts:?}");
    process::exit(counts.contains_key("wrong").into());
}
