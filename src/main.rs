fn main() -> std::process::ExitCode {
    nodesmith::run(std::env::args_os())
}
