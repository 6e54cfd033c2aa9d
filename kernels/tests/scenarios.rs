//! Every file in `scenarios/` as a trial, over this package's binaries.

fn main() -> std::process::ExitCode {
    tightfit::Scenarios::new("../scenarios").main()
}
