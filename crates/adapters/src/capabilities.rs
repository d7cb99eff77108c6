//! What a warehouse can do. Shared code branches on these, never on a warehouse's name.

use siltstone_core::node::ConstraintType;
use siltstone_core::relation::Quoting;

use crate::Strategy;

/// The facts about a warehouse that change the sequence of a materialization.
#[derive(Debug, Clone)]
pub struct Capabilities {
    pub transactions: Transactions,
    /// Whether a batch can be staged in a table that lives only as long as the connection.
    pub temporary_tables: bool,
    /// Whether `create or replace` swaps in a new table or view in one step, whatever its columns.
    pub create_or_replace: bool,
    /// Whether [`Connection::lock`](crate::Connection::lock) makes overlapping runs of a model take turns.
    pub locks: bool,
    /// Whether, for want of locks, they take turns by a view that only one of them can create.
    pub leases: bool,
    /// Whether the query comment follows its statement by default, since one that leads it would not be kept.
    pub appends_comment: bool,
    /// Whether an insert casts a value to its column's type. If so, a struct's fields are matched by name.
    pub assignment_casts: bool,
    /// Whether `union all` finds one type for dates and for timestamps with or without a zone.
    pub unites_moments: bool,
    /// The settings of a model that its staging tables have too.
    pub staging_settings: &'static [&'static str],
    /// Whether views and foreign keys are bound to a relation itself rather than to its name. It takes savepoints and
    /// [`Connection::bindings`](crate::Connection::bindings) to keep them.
    pub binds_by_identity: bool,
    pub materialized_views: bool,
    pub grants: bool,
    /// Settings of the warehouse's dbt adapter that have no effect here. A node that sets one is told so.
    pub inert_settings: &'static [&'static str],
    /// Whether what a `sql_header` sets up outlives its statement. If not, it is sent again with each query.
    pub sessions: bool,
    /// Whether `count(*)` of a table is read from metadata, and so costs nothing.
    pub free_row_counts: bool,
    /// Whether built-in tests are proved before they are run. Where a scan is billed, a failed proof would bill twice.
    pub quick_tests: bool,
    /// Whether a common table expression that is read twice is copied, unless it is marked `not materialized`.
    pub materializes_ctes: bool,
    /// Whether a subquery in `from` must be given a name.
    pub subquery_needs_alias: bool,
    /// Whether a column's `dtype`, in templates, keeps its size: `DECIMAL(10,2)` rather than `numeric`.
    pub whole_dtypes: bool,
    /// Whether each schema has an `INFORMATION_SCHEMA` of its own, rather than each database.
    pub information_in_schemas: bool,
    pub case: Case,
    /// The parts of a name that are quoted unless the project says otherwise.
    pub quoting: Quoting,
    /// The longest identifier, in bytes.
    pub max_name_bytes: usize,
    /// The built-in strategies that the dialect can write.
    pub strategies: &'static [Strategy],
    pub default_strategy: Strategy,
    /// Whether a microbatch model with a `unique_key` is merged by it. Otherwise a batch replaces its window.
    pub microbatch_by_key: bool,
    /// Constraints that the warehouse checks.
    pub enforced_constraints: &'static [ConstraintType],
    /// Constraints that it records but never checks.
    pub recorded_constraints: &'static [ConstraintType],
}

/// How much a rollback undoes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transactions {
    /// Changes to rows and to the catalog alike.
    Full,
    /// Changes to rows. DDL commits whatever is open.
    RowsOnly,
    /// Nothing: only a single statement is all or nothing.
    None,
}

/// How a warehouse treats letter case in names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    /// Case never matters, even in quotes.
    Insensitive,
    /// A bare name means its lower-case form, and a quoted one is exact.
    Lower,
    /// A bare name means its upper-case form, and a quoted one is exact.
    Upper,
    /// Relations' names are exact, quoted or not. Case never matters in columns' names.
    ExactRelations,
}

impl Case {
    /// The form in which a part of a relation's name compares equal to the catalog's.
    pub fn fold(self, name: &str, quoted: bool) -> String {
        match (self, quoted) {
            (Self::Insensitive, _) | (Self::Lower, false) => name.to_ascii_lowercase(),
            (Self::Upper, false) => name.to_ascii_uppercase(),
            (Self::ExactRelations, _) | (Self::Lower | Self::Upper, true) => name.to_owned(),
        }
    }

    /// How the catalog will spell a name that is created like this.
    pub fn stored(self, name: &str, quoted: bool) -> String {
        if self == Self::Insensitive { name.to_owned() } else { self.fold(name, quoted) }
    }

    /// The form in which a column's name compares equal to the catalog's.
    pub fn fold_column(self, name: &str, quoted: bool) -> String {
        if self == Self::ExactRelations { name.to_ascii_lowercase() } else { self.fold(name, quoted) }
    }
}

impl Capabilities {
    /// A transactional database that follows the SQL standard. A warehouse states how it differs.
    pub const STANDARD: Self = Self {
        transactions: Transactions::Full,
        temporary_tables: true,
        create_or_replace: false,
        locks: false,
        leases: false,
        appends_comment: false,
        assignment_casts: true,
        unites_moments: true,
        staging_settings: &[],
        binds_by_identity: false,
        materialized_views: false,
        grants: true,
        inert_settings: &[],
        sessions: true,
        free_row_counts: false,
        quick_tests: false,
        materializes_ctes: false,
        subquery_needs_alias: true,
        whole_dtypes: false,
        information_in_schemas: false,
        case: Case::Lower,
        quoting: Quoting::ALL,
        max_name_bytes: 255,
        strategies: &[Strategy::Append, Strategy::DeleteInsert, Strategy::Merge, Strategy::Microbatch],
        default_strategy: Strategy::DeleteInsert,
        microbatch_by_key: true,
        enforced_constraints: &[
            ConstraintType::Check,
            ConstraintType::NotNull,
            ConstraintType::Unique,
            ConstraintType::PrimaryKey,
            ConstraintType::ForeignKey,
        ],
        recorded_constraints: &[],
    };
}
