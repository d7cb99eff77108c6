//! The `dbt` binary: reads the request, runs the command, and turns its end into an exit code.

mod args;
mod catalog;
mod commands;
mod context;
mod report;
mod run;
mod selection;
mod warehouses;
mod workspace;

use std::process::ExitCode;

use siltstone_render::jinja::STACK_BYTES;

use crate::args::Request;
use crate::context::Context;
use crate::report::Reporter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// dbt's exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// A node or a check failed.
    Failure = 1,
    /// Nothing could run, or the run was interrupted.
    Aborted = 2,
}

fn main() -> ExitCode {
    #[cfg(feature = "snowflake")]
    #[expect(unsafe_code, reason = "the driver has no other switch for its telemetry")]
    // SAFETY: no other thread has started.
    unsafe {
        std::env::set_var(siltstone_snowflake::NO_PLATFORM_DETECTION, "true");
    }
    // Templates may recurse further than the main thread's stack allows.
    let worker = std::thread::Builder::new().name("main".into()).stack_size(STACK_BYTES).spawn(start);
    ExitCode::from(worker.ok().and_then(|worker| worker.join().ok()).unwrap_or(Exit::Aborted) as u8)
}

fn start() -> Exit {
    // Each of these fails only if it was done before.
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global().ok();
    #[expect(deprecated, reason = "the other provider adds minutes of C to every build")]
    rustls::crypto::ring::default_provider().install_default().ok();

    let matches = args::definition().get_matches();
    match Request::read(&matches).and_then(Context::new) {
        Ok(context) => commands::run(&context).unwrap_or_else(|errors| {
            context.reporter.fatal(&errors);
            Exit::Aborted
        }),
        Err(error) => {
            Reporter::default().fatal(&error.into());
            Exit::Aborted
        }
    }
}
