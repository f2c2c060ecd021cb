//! The `dj-sql` program.

fn main() -> std::process::ExitCode {
    dj_sql::cli::main()
}
