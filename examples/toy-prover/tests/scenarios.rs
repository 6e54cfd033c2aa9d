fn main() -> std::process::ExitCode {
    tightfit::Scenarios::new("scenarios").main()
}
