//! The commands, a file each.

mod build;
mod clean;
mod clone;
mod compile;
mod debug;
mod deps;
mod freshness;
mod generate;
mod init;
mod list;
mod retry;
mod run_operation;
mod show;
mod site;
mod verify;

use clap::ValueEnum;
use clap_complete::Shell;
use serde_json::json;
use siltstone_core::{DBT_VERSION, Diagnostic, Diagnostics, ResourceType};
use siltstone_graph::Dag;

use crate::Exit;
use crate::args::{self, Command};
use crate::context::Context;
use crate::report::{Kind, Level};
use crate::workspace::Workspace;

/// How a command ends. With an error, nothing could run.
pub type Ending = Result<Exit, Diagnostics>;

pub fn run(context: &Context) -> Ending {
    if context.command().is_about_a_project() {
        let line = format!("Running with dbt={DBT_VERSION} (Siltstone {})", env!("CARGO_PKG_VERSION"));
        let data = || json!({"version": format!("={DBT_VERSION}"), "log_version": 3});
        context.reporter.say(Kind("MainReportVersion", "A001"), Level::Info, line, data);
    }
    context.request.notices().chain(context.reporter.notices()).for_each(|notice| context.events.notice(notice));
    dispatch(context)
}

fn dispatch(context: &Context) -> Ending {
    use ResourceType::{Exposure, Function, Model, SavedQuery, Seed, Snapshot, Test, UnitTest};
    match context.command() {
        Command::Build => build::run(context, &[Model, Seed, Snapshot, Test, UnitTest, Function, Exposure, SavedQuery]),
        Command::Run => build::run(context, &[Model]),
        Command::Test => build::run(context, &[Test, UnitTest]),
        Command::Seed => build::run(context, &[Seed]),
        Command::Snapshot => build::run(context, &[Snapshot]),
        Command::Clone => clone::run(context),
        Command::Freshness => freshness::run(context),
        Command::Generate => generate::run(context),
        Command::Verify => verify::run(context),
        Command::Retry => retry::run(context),
        Command::Compile => compile::run(context),
        Command::Show => show::run(context),
        Command::List => list::run(context),
        Command::Parse => parse(context),
        Command::RunOperation => run_operation::run(context),
        Command::Deps => Ok(deps::run(context)?),
        Command::Serve => Ok(site::serve(context)?),
        Command::Debug => Ok(debug::run(context)?),
        Command::Clean => clean::run(context),
        Command::Init => init::run(&context.args, &context.reporter).map(|()| Exit::Success).map_err(Into::into),
        Command::Completions => completions(context),
    }
}

fn parse(context: &Context) -> Ending {
    let workspace = Workspace::load(context)?;
    Dag::new(&workspace.manifest)?;
    workspace.write_manifest(&[])?;
    Ok(Exit::Success)
}

fn completions(context: &Context) -> Ending {
    let shell = context.args.shell.as_deref().map_or_else(Shell::from_env, |name| Shell::from_str(name, true).ok());
    let shell = shell.ok_or_else(|| {
        Diagnostic::runtime("That is not a shell that we know.")
            .hint("Name one of bash, zsh, fish, elvish, powershell.")
    })?;
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::definition(), "dbt", &mut script);
    context.reporter.print(String::from_utf8_lossy(&script));
    Ok(Exit::Success)
}
