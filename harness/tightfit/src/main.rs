fn main() -> std::process::ExitCode {
    tightfit::command_line()
}
