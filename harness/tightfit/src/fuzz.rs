//! The entry point for libFuzzer, which `tools/fuzz` runs. `FUZZ_READER` chooses the reader.

use std::path::Path;

use crate::commands::new::{Listing, Wishes};
use crate::device_code;
use crate::host::memory_file;
use crate::judge;
use crate::scenario::file::ScenarioFile;
use crate::text::size::{Size, Timeout};
use crate::text::yaml;
use crate::trace::Playback;

fn read(reader: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match reader {
        "listing" => {
            if let Ok((written, _)) =
                Listing::read(&text).and_then(|found| found.scenario(&Wishes::default()))
            {
                yaml::parse::<ScenarioFile>(&written, Path::new("new"))
                    .expect("it writes a scenario");
            }
        }
        "size" => {
            if let Ok(size) = text.parse::<Size>() {
                assert_eq!(size.to_string().parse(), Ok(size));
            }
            let _ = text.parse::<Timeout>();
        }
        "trace" => {
            let file = memory_file::memory_file("trace", input).expect("there is memory for it");
            let path = memory_file::path_of(&file);
            if let Ok(outcome) = judge::of_trace(&path) {
                let _ = (outcome.to_string(), crate::render::page(&path, &outcome));
                if let Ok(Playback { mut target, .. }) = Playback::open(&path) {
                    target.hold(Size(tightfit_model::Bytes::gib(7)));
                    let _ = judge::replay(&path, Some(&target));
                }
            }
        }
        "ptx" | "cubin" => drop(device_code::read(input)),
        other => panic!("there is no reader `{other}`"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(start: *const u8, length: usize) -> i32 {
    // SAFETY: libFuzzer passes its own buffer.
    let input = unsafe { std::slice::from_raw_parts(start, length) };
    read(&std::env::var("FUZZ_READER").unwrap_or_default(), input);
    0
}
