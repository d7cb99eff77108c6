//! The project's `on-run-start` and `on-run-end` hooks.

use itertools::Itertools;
use siltstone_core::Diagnostic;
use siltstone_core::node::NodeKind;
use siltstone_core::run_results::Status;

use super::{Finished, Run};
use crate::report::nodes::hook_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Moment {
    #[strum(to_string = "on-run-start")]
    Start,
    #[strum(to_string = "on-run-end")]
    End,
}

impl Run<'_> {
    /// Whether a hook failed before it had any SQL to run. As in dbt, that aborts the command.
    pub(super) fn has_broken_hook(&self) -> bool {
        let is_hook = |it: &&Finished| matches!(it.node.kind, NodeKind::Operation { .. });
        let mut hooks =
            self.finished.iter().filter(is_hook).filter(|it| it.node.tags.iter().any(|tag| tag.starts_with("on-run-")));
        hooks.any(|it| it.error.is_some() && it.result.compiled != Some(true))
    }

    /// Runs the packages' hooks, then the project's own, until one fails. Tells whether all of them passed.
    pub(super) fn hooks(&mut self, moment: Moment) -> Result<bool, Diagnostic> {
        let (manifest, reporter) = (&self.workspace.manifest, &self.workspace.context.reporter);
        let tag = moment.to_string();
        let hooks = manifest.nodes.values().filter_map(|node| match node.kind {
            NodeKind::Operation { index } if node.tags.contains(&tag) => Some((node, index)),
            _ => None,
        });
        let hooks = hooks
            .sorted_by_key(|(node, index)| (node.package_name == manifest.project_name, &node.package_name, *index));
        let hooks = hooks.map(|(node, _)| node).collect_vec();
        if hooks.is_empty() {
            return Ok(true);
        }
        let is_shown = |it: &&Finished| match it.node.kind {
            NodeKind::Operation { .. } => it.result.status == Status::Error,
            _ => !it.node.is_ephemeral(),
        };
        let results = (moment == Moment::End)
            .then(|| self.finished.iter().filter(is_shown).map(|it| it.result.clone()).collect_vec());

        if moment == Moment::End {
            reporter.blank_line();
        }
        let (mut lines, mut has_failed) = (self.lines(hooks.len()), false);
        for hook in hooks {
            let mut finished = if has_failed {
                Finished::skipped(hook, Some(format!("{} skipped", hook_name(hook))))
            } else {
                lines.started(hook);
                self.attempt(hook, &self.session, &|worker, finished| worker.run_hook(results.as_deref(), finished))
            };
            has_failed = finished.result.status != Status::Success;
            finished.result.failures = Some(has_failed.into());
            lines.finished(&finished);
            self.finished.push(finished);
        }
        self.session.release();
        if moment == Moment::Start {
            reporter.blank_line();
        }
        Ok(!has_failed)
    }
}
