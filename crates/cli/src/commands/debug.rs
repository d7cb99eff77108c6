//! `dbt debug`: checks the profile, the project and the connection, and says what is wrong with each.

use console::style;
use siltstone_adapters::Warehouse;
use siltstone_core::Diagnostic;

use crate::context::Context;
use crate::report::Reporter;
use crate::report::summary::counted;
use crate::{Exit, workspace};

pub fn run(context: &Context) -> Result<Exit, Diagnostic> {
    let (args, reporter) = (&context.args, &*context.reporter);
    let root = context.project_file().map(|file| file.root.clone());
    let profiles = context.profile_request().find(root.as_deref().unwrap_or(".".as_ref()));
    if args.config_dir {
        let folder = profiles?.with_file_name("");
        reporter.print(folder.display().to_string());
        return Ok(Exit::Success);
    }
    let root = root?;
    if let Ok(profiles) = &profiles {
        reporter.info(format!("Using profiles.yml file at {}", profiles.display()));
    }
    reporter.info(format!("Using dbt_project.yml file at {}", root.join("dbt_project.yml").display()));

    let mut checks = Checks { reporter, failures: Vec::new() };
    let target = workspace::load_target(context).map_err(|error| match (&profiles, &args.profiles_dir) {
        (Err(_), Some(folder)) => error.note(format!("dbt looked for a profiles.yml file in {}.", folder.display())),
        _ => error,
    });
    let target = checks.check("profiles.yml file", "Profile loading", target);
    if args.connection {
        reporter.info("Skipping steps before connection verification");
    } else if target.is_some() {
        checks.check("dbt_project.yml file", "Project loading", workspace::load_project(context));
    }
    if let Some((profile, warehouse)) = target {
        reporter.info(format!("Connection:\n  type: {}\n  target: {}", profile.kind, profile.target_name));
        for (name, value) in warehouse.target().fields.iter().filter(|(_, value)| !value.is_null()) {
            reporter.info(format!("  {name}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        }
        checks.check(
            "Connection test:",
            "Connecting",
            profile.password_error.map_or_else(|| ping(context, &warehouse), Err),
        );
    }
    Ok(checks.close())
}

fn ping(context: &Context, warehouse: &Warehouse) -> Result<(), Diagnostic> {
    let session = warehouse.session();
    session.set_events(context.events.clone());
    session.query("select 1 as id").map(drop)
}

struct Checks<'a> {
    reporter: &'a Reporter,
    failures: Vec<String>,
}

impl Checks<'_> {
    fn check<T>(&mut self, what: &str, step: &str, result: Result<T, Diagnostic>) -> Option<T> {
        let (good, bad) = if what.ends_with("file") {
            ("OK found and valid", "ERROR invalid")
        } else {
            ("OK connection ok", "ERROR")
        };
        let verdict = if result.is_ok() { style(good).green() } else { style(bad).red() };
        self.reporter.info(format!("  {what} [{verdict}]"));
        result.map_err(|error| self.failures.push(format!("{step} failed for the following reason:\n{error}"))).ok()
    }

    fn close(self) -> Exit {
        if self.failures.is_empty() {
            self.reporter.info(style("All checks passed!").green().to_string());
            return Exit::Success;
        }
        let heading = style(format!("{} failed:", counted(self.failures.len(), "check"))).red();
        self.reporter.error(format!("{heading}\n{}", self.failures.join("\n\n")));
        Exit::Failure
    }
}
