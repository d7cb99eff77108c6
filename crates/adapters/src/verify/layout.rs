//! The columns of a comparison: which are compared, and how each side spells them so that they line up.

use itertools::Itertools;
use siltstone_core::{Diagnostic, Json, Relation};

use crate::materialize::incremental::checks::Survey;
use crate::materialize::incremental::{Method, Settings};
use crate::schema_change::{Policy, Reconciliation, Shared};
use crate::strategy::{Key, merge};
use crate::{Column, Dialect, Job, Result, Strategy, Type, names};

/// The columns that the table has, the rebuild has, or both have.
pub(super) struct Layout {
    pub fields: Vec<Field>,
    /// Whether a run adds the columns that the table lacks.
    pub gains_columns: bool,
}

pub(super) struct Field {
    /// As the table has it or, for one that the table lacks, as the rebuild has it.
    pub column: Column,
    /// Its name, in quotes.
    pub quoted: String,
    pub rebuilt: Option<Column>,
    pub is_stored: bool,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Compared as it is.
    Exact,
    /// Compared by the warehouse's text for it, since its type may have no equality.
    AsText,
    /// Compared with a tolerance for rounding.
    Float { bits: u8 },
    /// Not compared. A repair leaves its stored values as they are.
    Kept,
}

impl Layout {
    pub fn read(job: &Job, settings: &Settings, rebuilt: &Relation) -> Result<Self> {
        let dialect = job.dialect();
        let both = Reconciliation::new(job.session, rebuilt, job.target())?;
        let shared = both.shared.iter().map(|it| Field::new(dialect, Some(&it.stored), Some(&it.batch)));
        let stored_only = both.removed.iter().map(|column| Field::new(dialect, Some(column), None));
        let left_out = both.added.iter().map(|column| Field::new(dialect, None, Some(column)));
        let fields = shared.chain(stored_only).chain(left_out).flatten().collect();
        let mut layout = Self { fields, gains_columns: settings.policy != Policy::Ignore };

        let kept = kept_columns(job, settings, &layout.columns())?;
        for field in layout.fields.iter_mut().filter(|field| kept.contains(&field.column.name)) {
            field.role = Role::Kept;
        }
        layout.fields.retain(|field| field.is_stored || field.role != Role::Kept);
        Ok(layout)
    }

    /// Fails if one of the rebuild's `rows` has a value that would not survive the cast by which it is compared.
    pub fn check_casts(&self, job: &Job, rows: &str) -> Result<()> {
        let cast = self.cast(job.dialect()).collect_vec();
        if cast.is_empty() { Ok(()) } else { Survey::take(job, None, rows, &Key::default(), &cast).map(drop) }
    }

    /// Adds to an error the columns whose types have changed, since their casts are its likeliest cause.
    pub fn explain(&self, dialect: &dyn Dialect, error: Diagnostic) -> Diagnostic {
        self.cast(dialect).fold(error, |error, Shared { batch, stored }| {
            error.note(format!(
                "The table stores {} as {}, and the model now gives {}. Values that do not fit need --full-refresh.",
                stored.name, stored.data_type, batch.data_type
            ))
        })
    }

    /// The columns that the rebuild has in a type which must be cast to the table's.
    fn cast(&self, dialect: &dyn Dialect) -> impl Iterator<Item = Shared> {
        self.fields.iter().filter_map(move |field| {
            let batch = field.rebuilt.clone().filter(|it| !field.unites_with(dialect, it))?;
            Some(Shared { batch, stored: field.column.clone() })
        })
    }

    pub fn columns(&self) -> Vec<Column> {
        self.fields.iter().map(|field| field.column.clone()).collect()
    }

    /// The fields that are compared, each with its number among all of them.
    pub fn compared(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.role != Role::Kept)
    }

    pub fn names(&self, keep: impl Fn(&Field) -> bool) -> Vec<String> {
        self.fields.iter().filter(|field| keep(field)).map(|field| field.column.name.clone()).collect()
    }
}

/// Those of `verify_ignore`, and those that a merge is told never to update.
fn kept_columns(job: &Job, settings: &Settings, columns: &[Column]) -> Result<Vec<String>> {
    let ignored = match job.config().own::<Json>("verify_ignore")? {
        Some(Json::Array(names)) => names,
        other => other.into_iter().collect(),
    };
    // One list is often set for a whole folder, so a name need not be a column of this model.
    let find = |name: &Json| names::find_written(job.session.capabilities().case, columns, name.as_str()?);
    let mut kept = ignored.iter().filter_map(find).collect_vec();
    if settings.method == Method::BuiltIn(Strategy::Merge) && !settings.key.is_empty() {
        let [include, exclude] = ["merge_update_columns", "merge_exclude_columns"].map(|it| job.config().strings(it));
        let updated = merge::update_columns(job.dialect(), columns, &include, &exclude)?;
        let is_key = |column: &Column| settings.key.parts.iter().any(|part| names::mentions(&part.sql, &column.name));
        kept.extend(columns.iter().filter(|column| !updated.contains(column) && !is_key(column)));
    }
    if columns.iter().all(|column| kept.contains(&column)) {
        return Err(Diagnostic::compilation("verify_ignore leaves no column to compare"));
    }
    Ok(kept.into_iter().map(|column| column.name.clone()).collect())
}

impl Field {
    fn new(dialect: &dyn Dialect, stored: Option<&Column>, rebuilt: Option<&Column>) -> Option<Self> {
        let column = stored.or(rebuilt)?.clone();
        let kind = dialect.classify(&column.data_type);
        let kinds = stored.into_iter().chain(rebuilt).map(|it| dialect.classify(&it.data_type));
        let float_bits = kinds.filter_map(|kind| if let Type::Float { bits } = kind { Some(bits) } else { None }).min();
        let role = match (rebuilt, float_bits, kind) {
            (None, ..) => Role::Kept,
            (_, Some(bits), _) if kind.is_number() => Role::Float { bits },
            (_, _, Type::Nested | Type::Other) => Role::AsText,
            _ => Role::Exact,
        };
        let (quoted, rebuilt) = (dialect.quote(&column.name), rebuilt.cloned());
        Some(Self { column, quoted, rebuilt, is_stored: stored.is_some(), role })
    }

    /// How a side that has this field as `given`, if at all, selects it.
    pub fn selected(&self, dialect: &dyn Dialect, given: Option<&Column>) -> String {
        let cast = |value: &str| format!("cast({value} as {})", dialect.cast_type(&self.column.data_type));
        let value = match given {
            None => cast("null"),
            Some(given) if self.unites_with(dialect, given) => dialect.quote(&given.name),
            Some(given) => cast(&dialect.quote(&given.name)),
        };
        format!("{value} as {}", self.quoted)
    }

    /// Whether `union all` finds a type that holds both. A cast could round away the very difference.
    fn unites_with(&self, dialect: &dyn Dialect, other: &Column) -> bool {
        let [own, its] = [&self.column, other].map(|column| dialect.classify(&column.data_type));
        let is_moment = |kind| matches!(kind, Type::Date | Type::Timestamp { .. });
        self.column.has_type_of(dialect, other)
            || (own.is_number() && its.is_number())
            || (is_moment(own) && is_moment(its) && dialect.capabilities().unites_moments)
            || matches!((own, its), (Type::Text { .. }, Type::Text { .. }))
    }

    /// An expression that can be grouped and compared.
    pub fn comparable(&self, dialect: &dyn Dialect) -> String {
        match self.role {
            Role::AsText => dialect.as_text(&self.quoted, &self.column.data_type),
            _ => self.quoted.clone(),
        }
    }
}
