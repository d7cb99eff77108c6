//! `latest_version_pointer`: a view, under a name with no version, of a model's latest version.

use serde_json::json;
use siltstone_core::{Config, Node};

use super::{Job, view};
use crate::Result;

/// Makes the pointer of a model that has just been built, if it has one. Of the model's settings, only grants apply.
pub fn refresh(job: &Job) -> Result<()> {
    let Some(name) = job.node.as_model().and_then(|model| model.pointer.as_deref()) else { return Ok(()) };
    // A microbatch model has no table until a batch has loaded.
    if job.session.relation(job.target())?.is_none() {
        return Ok(());
    }
    let mut config = Config::defaults_for(job.node.resource_type());
    config.set("grants", job.config().get("grants").cloned().unwrap_or(json!({})));
    let node = Node { relation: job.target().sibling(name), config, ..job.node.clone() };
    let sql = format!("select * from {}", job.dialect().render(job.target()));
    let pointer = Job::new(&node, &sql, job.session, job.templates, job.invocation);
    view::materialize(&pointer).map(drop).inspect_err(|_| job.session.rollback())
}
