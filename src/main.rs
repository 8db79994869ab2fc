/// We use mimalloc because a search of a repository spends a sixth of its time in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    nodesmith::run(std::env::args_os())
}
