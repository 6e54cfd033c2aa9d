//! One huge function of field arithmetic, like a prover's check of its constraints, in PTX and in C.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use tightfit_ptx::LinkedProgram;

use crate::{RUNS, Result, Seconds};

/// A Montgomery product and a sum. `#` stands for a number of the step's own.
const STEP: [(&str, &str); 10] = [
    ("ld.global.u32 %a#, [data+#00];", "u32 a# = data[#];"),
    ("mul.wide.u32 %p#, %a#, LEFT;", "u64 p# = (u64)a# * LEFT;"),
    ("cvt.u32.u64 %b#, %p#;", "u32 b# = p#;"),
    ("mul.lo.u32 %c#, %b#, 2013265919;", "u32 c# = b# * 2013265919u;"),
    ("mad.wide.u32 %q#, %c#, 2013265921, %p#;", "u64 q# = (u64)c# * 2013265921u + p#;"),
    ("shr.u64 %s#, %q#, 32;", "u64 s# = q# >> 32;"),
    ("cvt.u32.u64 %d#, %s#;", "u32 d# = s#;"),
    ("add.u32 %e#, %d#, RIGHT;", "u32 e# = d# + RIGHT;"),
    ("sub.u32 %f#, %e#, 2013265921;", "u32 f# = e# - 2013265921u;"),
    ("min.u32 %r#, %e#, %f#;", "u32 r# = e# < f# ? e# : f#;"),
];

/// The steps in one language, whose results are `prefix` and a number, and the last result.
fn steps(instructions: usize, step: &str, prefix: &str) -> (String, String) {
    let (mut rng, mut text, count) = (Rng::with_seed(1), String::new(), instructions / STEP.len());
    for number in 1..=count {
        let [left, right] = [number - 1, rng.usize(number.saturating_sub(200)..number)]
            .map(|it| format!("{prefix}{it}"));
        text +=
            &step.replace('#', &number.to_string()).replace("LEFT", &left).replace("RIGHT", &right);
    }
    (text, format!("{prefix}{count}"))
}

pub fn on_engine(instructions: usize) -> Result<f64> {
    let (body, last) = steps(instructions, &STEP.map(|it| format!("\t{}\n", it.0)).concat(), "%r");
    let family = |names: &str| {
        names.chars().map(|name| format!("%{name}<{instructions}>")).collect::<Vec<_>>().join(", ")
    };
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry check(.param .u64 pointer) {{
        .reg .b32 {}; .reg .b64 data, {}; ld.param.u64 data, [pointer]; mov.u32 %r0, %tid.x;
        {body} st.global.u32 [data], {last}; }}",
        family("abcdefr"),
        family("pqs"),
    );
    // A program prepares a function once, in fresh memory. Left to itself, the C library would keep
    // the pages of a small function for the next round, and not those of a large one.
    // SAFETY: it takes two integers.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10) };
    let mut best = Seconds::NEVER;
    for _ in 0..RUNS {
        best.keep_best(|| match LinkedProgram::link(vec![text.clone()])?.obstacles().pop() {
            Some(obstacle) => Err(obstacle.to_string().into()),
            None => Ok(()),
        })?;
    }
    Ok(best.processor)
}

pub fn on_clang(instructions: usize, folder: &Path) -> Result<f64> {
    let (body, last) = steps(instructions, &STEP.map(|it| format!("\t{}\n", it.1)).concat(), "r");
    let types = "typedef unsigned u32; typedef unsigned long long u64;";
    fs::write(
        folder.join("check.c"),
        format!("{types} void check(u32 *data, u32 r0) {{\n{body} *data = {last}; }}"),
    )?;
    let before = time_of_children();
    let status =
        Command::new("clang").args(["-O0", "-c", "check.c"]).current_dir(folder).status()?;
    if status.success() { Ok(time_of_children() - before) } else { Err("clang failed".into()) }
}

fn time_of_children() -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the call writes to that alone.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
        .sum()
}
