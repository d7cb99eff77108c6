//! What libraries have to say while they work. They print nothing; the binary decides what to show.

use std::sync::Arc;

use crate::run_results::Status;
use crate::{Diagnostic, NodeId};

/// Something worth telling the user or the log.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// Detail for the log file and `--debug`.
    Debug(String),
    /// A statement on its way to the warehouse.
    Sql(String),
    /// A template's `log(..., info=true)`.
    Info(String),
    /// A template's `print()`, which shows even under `--quiet`.
    Print(String),
    /// One of dbt's warnings.
    Warning {
        name: Warning,
        message: String,
    },
    /// One of our own notices, which never fail a run.
    Notice(String),
    Batch(BatchEnded),
}

/// How one batch of a microbatch model ended.
#[derive(Debug, Clone, PartialEq)]
pub struct BatchEnded {
    pub number: usize,
    pub total: usize,
    /// `batch 2026-01-31 of analytics.events`.
    pub description: String,
    pub status: Status,
    pub seconds: f64,
    /// What it loaded, or why it failed.
    pub detail: Option<String>,
}

/// dbt's warnings that we give too, under the names that `--warn-error-options` knows them by.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::IntoStaticStr, strum::VariantNames,
)]
pub enum Warning {
    ConfigDataPathDeprecation,
    ConfigSourcePathDeprecation,
    ConstraintNotEnforced,
    ConstraintNotSupported,
    DeprecatedModel,
    DeprecatedReference,
    DepsUnpinned,
    DuplicateNameDistinctNodeTypesDeprecation,
    InvalidConcurrentBatchesConfig,
    InvalidDisabledTargetInTestNode,
    InvalidMacroAnnotation,
    JinjaLogWarning,
    LogTestResult,
    MacroNotFoundForPatch,
    MicrobatchModelNoEventTimeInputs,
    NoNodeForYamlKey,
    NoNodesForSelectionCriteria,
    NoNodesSelected,
    NodeNotFoundOrDisabled,
    NothingToDo,
    PackageNodeDependsOnRootProjectNode,
    PackageRedirectDeprecation,
    ResourceNamesWithSpacesDeprecation,
    SnapshotTimestampWarning,
    UnsupportedConstraintMaterialization,
    UnusedResourceConfigPath,
    UnusedTables,
    UnversionedBreakingChange,
    UpcomingReferenceDeprecation,
    WarnStateTargetEqual,
    WrongResourceSchemaFile,
}

/// Receives events from any thread.
pub trait EventSink: Send + Sync {
    fn emit(&self, node: Option<&NodeId>, event: Event);

    /// Whether the user has asked for the warning of this name to be an error.
    fn is_fatal(&self, _warning: Warning) -> bool {
        false
    }
}

/// A cheap handle to the sink, which knows the node that its events are about.
#[derive(Clone, Default)]
pub struct Events {
    sink: Option<Arc<dyn EventSink>>,
    node: Option<NodeId>,
}

impl Events {
    /// Sends events to `sink`. `Events::default()` drops them.
    pub fn new(sink: Arc<dyn EventSink>) -> Self {
        Self { sink: Some(sink), node: None }
    }

    /// The same sink, for events about one node.
    #[must_use]
    pub fn about(&self, node: &NodeId) -> Self {
        Self { sink: self.sink.clone(), node: Some(node.clone()) }
    }

    pub fn emit(&self, event: Event) {
        if let Some(sink) = &self.sink {
            sink.emit(self.node.as_ref(), event);
        }
    }

    pub fn debug(&self, message: impl Into<String>) {
        self.emit(Event::Debug(message.into()));
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(Event::Notice(message.into()));
    }

    /// Gives one of dbt's warnings, or fails with it under `--warn-error`.
    pub fn warn(&self, name: Warning, message: impl Into<String>) -> Result<(), Diagnostic> {
        let message = message.into();
        if self.sink.as_ref().is_some_and(|sink| sink.is_fatal(name)) {
            return Err(Diagnostic::compilation(message).note(format!("The warning {name} is set to be an error.")));
        }
        self.emit(Event::Warning { name, message });
        Ok(())
    }
}

impl std::fmt::Debug for Events {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Events").field("node", &self.node).finish_non_exhaustive()
    }
}
