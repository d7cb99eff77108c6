//! What every command starts from: the request, the project's file if there is one, and somewhere to report.

use std::sync::Arc;

use siltstone_core::profile::ProfileRequest;
use siltstone_core::project::ProjectFile;
use siltstone_core::run_results::RunResults;
use siltstone_core::{Diagnostic, Events, Invocation};

use crate::args::{Args, Command, Request};
use crate::report::Reporter;

pub struct Context {
    pub request: Request,
    pub args: Args,
    pub invocation: Invocation,
    pub reporter: Arc<Reporter>,
    pub events: Events,
    /// Under `dbt retry`, the run that is being finished.
    pub retrying: Option<RunResults>,
    /// Not every command needs a project, so its absence is not an error yet.
    project_file: Result<ProjectFile, Diagnostic>,
}

impl Context {
    pub fn new(mut request: Request) -> Result<Self, Diagnostic> {
        let Args { project_dir, profiles_dir, .. } = request.args()?;
        let project_file = ProjectFile::find(project_dir.as_deref()).and_then(|root| ProjectFile::read(&root));
        let project = project_file.as_ref().ok().filter(|_| request.command.is_about_a_project());
        let profiles = ProfileRequest { profiles_dir, ..ProfileRequest::default() };
        let flags_of = |file: &ProjectFile| profiles.flags(&file.root).into_iter().chain(file.flags()).collect();
        let project_flags = project.map(flags_of).unwrap_or_default();
        request.add_project_flags(&project_flags)?;
        let args = request.args()?;
        let invocation = request.invocation(&args, project_flags)?;
        let reporter = Arc::new(Reporter::new(&args, &invocation.id, project)?);
        let events = Events::new(reporter.clone());
        Ok(Self { request, args, invocation, reporter, events, retrying: None, project_file })
    }

    pub fn command(&self) -> Command {
        self.request.command
    }

    pub fn project_file(&self) -> Result<&ProjectFile, Diagnostic> {
        self.project_file.as_ref().map_err(Clone::clone)
    }

    pub fn profile_request(&self) -> ProfileRequest {
        let args = &self.args;
        ProfileRequest {
            profiles_dir: args.profiles_dir.clone(),
            profile: args.profile.clone(),
            target: args.target.clone(),
            threads: args.threads.map(usize::from),
        }
    }
}
