//! Damaged PTX gives an error or a result, and never a panic or a huge allocation.

use fastrand::Rng;
use tightfit_ptx::{KernelFault, LinkedProgram};

use crate::any_text::run_any_text;
use crate::kernel::{HEADER, fault_of};

const SAMPLE: &str = include_str!("sample.ptx");

#[test]
fn the_sample_runs_to_its_end() {
    assert_eq!(run_any_text(SAMPLE, u64::MAX), Ok(()));
}

#[test]
fn mutations_of_the_sample_never_panic() {
    let words: Vec<&str> =
        SAMPLE.split_inclusive(|it: char| !it.is_alphanumeric() && it != '%').collect();
    let strange = [
        "0",
        "-1",
        "4294967295",
        "9223372036854775807",
        "{",
        "}",
        "(",
        "[",
        "]",
        "_",
        "é",
        "\"",
        "/*",
        ".v8.",
        ".b128 ",
        ".pred ",
        "",
    ];
    let (mut rng, mut failures) = (Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let mut damaged = words.clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..words.len());
            // One that ends alike mostly keeps the syntax, and so gets further.
            let ends_alike = |word: &&&str| word.chars().last() == words[at].chars().last();
            damaged[at] = match rng.u8(..4) {
                0 => strange[rng.usize(..strange.len())],
                _ => words.iter().cycle().skip(rng.usize(..words.len())).find(ends_alike).unwrap(),
            };
        }
        let outcome = run_any_text(&damaged.concat(), 3);
        failures += usize::from(outcome.is_err_and(|error| error.fault != KernelFault::Stopped));
    }
    assert!(
        (100..900).contains(&failures),
        "{failures} failed, so too few get far or none is damaged"
    );
}

#[test]
fn every_beginning_of_the_sample_is_read_without_a_panic() {
    let linked = (0..SAMPLE.len())
        .step_by(7)
        .filter(|&end| LinkedProgram::link(vec![SAMPLE[..end].to_owned()]).is_ok());
    assert!(linked.count() < SAMPLE.len() / 70);
}

#[test]
fn depth_and_size_are_bounded() {
    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
    for declaration in [
        format!(".global .u32 x = {};", deep("(", ")")),
        format!(".global .u32 x[1] = {};", deep("{", "}")),
        ".global .u8 x[2][99999999999] = {{1}, {2}};".to_owned(),
        ".global .u64 x[99999999999][99999999999];".to_owned(),
        ".entry k(.param .b8 x[4000000000]) {}".to_owned(),
    ] {
        let error = LinkedProgram::link(vec![format!("{HEADER}{declaration}")]).err().unwrap();
        assert!(matches!(error.fault, KernelFault::BadPtx(_)), "{error}");
    }
    for body in [&deep("{", "}"), ".param .b8 x[4000000000];", "bra nowhere;", "add.u32 r, a;"] {
        assert!(matches!(fault_of("", body), KernelFault::BadPtx(_)), "{body:.40}");
    }
    assert!(matches!(fault_of("", ".shared .b8 x[99999999999];"), KernelFault::BadLaunch(_)));
    assert_eq!(
        fault_of("", ".reg .b64 %x<4000000000>; mov.u64 %x3999999999, 1; trap;"),
        KernelFault::Trap
    );
}

#[test]
fn an_error_names_the_line() {
    let error = LinkedProgram::link(vec![format!("{HEADER}\n.global .u33 x;")]).err().unwrap();
    assert_eq!(error.to_string(), "the PTX is not valid: line 5 has `.u33` where a type should be");
}
