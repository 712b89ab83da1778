fn main() -> std::process::ExitCode {
    attestor_cli::main()
}
