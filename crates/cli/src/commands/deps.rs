//! `dbt deps`: installs the project's packages. It needs no profile.

use siltstone_core::Diagnostic;
use siltstone_packages::{Addition, DEFAULT_HUB_URL, Options, SourceKind};
use siltstone_render::context::{Base, YamlContext};
use siltstone_render::parse;

use crate::Exit;
use crate::context::Context;

pub fn run(context: &Context) -> Result<Exit, Diagnostic> {
    let (args, events) = (&context.args, &context.events);
    let source = match args.source.as_str() {
        "git" => SourceKind::Git,
        "local" => SourceKind::Local,
        _ => SourceKind::Hub,
    };
    let addition = args.add_package.as_deref().map(|written| Addition::parse(written, source)).transpose()?;
    let hub_url = std::env::var("DBT_PACKAGE_HUB_URL").ok().filter(|url| !url.is_empty());
    let jinja = YamlContext::secret(&Base::new(&context.invocation, events));
    let options = Options {
        upgrade: args.upgrade,
        lock_only: args.lock,
        add: addition.as_ref(),
        version_check: args.version_check,
        hub_url: hub_url.as_deref().unwrap_or(DEFAULT_HUB_URL),
        render: &|text| jinja.render(text),
        events,
    };
    let project = parse::load_project_without_target(context.project_file()?, &context.invocation, events)?;
    siltstone_packages::install(&project, options)?;
    Ok(Exit::Success)
}
