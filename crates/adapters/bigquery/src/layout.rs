//! dbt-bigquery's settings of a table or a view: how it is partitioned and clustered, and its options.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_adapters::dialect::NewView;
use siltstone_adapters::{Dialect, Result, names};
use siltstone_core::{Config, Diagnostic, Json, JsonMap};

use crate::dialect::GoogleSql;

/// The options of a materialized view.
pub const REFRESH: &[&str] =
    &["enable_refresh", "refresh_interval_minutes", "max_staleness", "allow_non_incremental_definition"];
/// The options of a partitioned table, which a materialized view lacks.
pub const OF_PARTITIONS: &[&str] = &["require_partition_filter", "partition_expiration_days"];
/// The label that holds a materialized view's [`definition`].
pub const DEFINITION: &str = "dbt_definition";

/// A hash of a materialized view's query and settings.
pub fn definition(view: &NewView) -> Result<String> {
    Ok(names::short_hash(&(clauses(view.config, REFRESH)?.concat() + view.sql)))
}

/// `partition_by`.
#[derive(Deserialize)]
pub struct PartitionBy {
    pub field: String,
    data_type: Option<String>,
    granularity: Option<String>,
    range: Option<Range>,
    #[serde(default)]
    pub time_ingestion_partitioning: bool,
    #[serde(default)]
    pub copy_partitions: bool,
}

#[derive(Deserialize)]
struct Range {
    start: i64,
    end: i64,
    interval: i64,
}

impl PartitionBy {
    pub fn read(config: &Config) -> Result<Option<Self>> {
        let Some(partition) = config.parse::<Self>("partition_by")? else { return Ok(None) };
        match (partition.data_type().as_str(), &partition.range) {
            ("date" | "datetime" | "timestamp", _) | ("int64", Some(_)) => Ok(Some(partition)),
            _ => Err(Diagnostic::compilation("The setting 'partition_by' is not valid")
                .hint("Its data_type is date, datetime, timestamp, or int64 with a range.")),
        }
    }

    pub fn data_type(&self) -> String {
        self.data_type.as_deref().unwrap_or("date").to_lowercase()
    }

    /// The lowest value of the partition that `value` falls in.
    pub fn start_of(&self, value: &str) -> String {
        let granularity = self.granularity.as_deref().unwrap_or("day").to_lowercase();
        match (self.data_type().as_str(), &self.range) {
            ("int64", Some(Range { start, interval: step @ 2.., .. })) => {
                // `mod` keeps its argument's sign, which would put a value below the range in its first partition.
                format!("({value} - mod(mod({value} - ({start}), {step}) + {step}, {step}))")
            }
            ("int64", _) => value.to_owned(),
            ("date", _) if granularity == "day" => value.to_owned(),
            (data_type, _) => format!("{data_type}_trunc({value}, {granularity})"),
        }
    }

    fn clause(&self) -> String {
        match self.range.as_ref().filter(|_| self.data_type() == "int64") {
            Some(Range { start, end, interval }) => {
                format!("partition by range_bucket({}, generate_array({start}, {end}, {interval}))", self.field)
            }
            None => format!("partition by {}", self.start_of(&self.field)),
        }
    }
}

/// A condition that is always true, and that counts as the filter which `require_partition_filter` asks for.
pub fn any_partition(config: &Config, prefix: &str) -> Option<String> {
    let field = PartitionBy::read(config).ok()??.field;
    config.bool("require_partition_filter")?.then(|| format!("{prefix}{field} is null or {prefix}{field} is not null"))
}

/// What stands between a table's columns and its query.
pub fn clauses(config: &Config, own: &[&str]) -> Result<Vec<String>> {
    let partition = PartitionBy::read(config)?.map(|partition| partition.clause());
    let keys = Some(config.strings("cluster_by").join(", ")).filter(|keys| !keys.is_empty());
    let own = [own, &["kms_key_name"]].concat();
    Ok(partition
        .into_iter()
        .chain(keys.map(|keys| format!("cluster by {keys}")))
        .chain(options(config, &own)?)
        .collect())
}

/// The `options` of any relation, with the settings in `own`, which have their options' names.
pub fn options(config: &Config, own: &[&str]) -> Result<Option<String>> {
    let text = |value: &Json| GoogleSql.literal(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let scalar = |name, value: &Json| match value {
        Json::String(sql) if name != "kms_key_name" => sql.clone(),
        Json::String(_) => text(value),
        _ => value.to_string(),
    };
    let mut options =
        own.iter().filter_map(|name| Some(format!("{name} = {}", scalar(*name, config.get(name)?)))).collect_vec();
    let hours = config.parse::<u64>("hours_to_expiration")?;
    options.extend(
        hours.map(|it| format!("expiration_timestamp = timestamp_add(current_timestamp(), interval {it} hour)")),
    );

    let map = |name| config.parse::<JsonMap>(name).map(Option::unwrap_or_default);
    let mut labels = if config.bool("labels_from_meta") == Some(true) { map("meta")? } else { JsonMap::new() };
    labels.shift_remove("siltstone");
    labels.extend(map("labels")?);
    for (name, pairs) in [("labels", labels), ("tags", map("resource_tags")?)] {
        let pairs =
            pairs.iter().map(|(key, value)| format!("({}, {})", GoogleSql.literal(key), text(value))).join(", ");
        options.extend((!pairs.is_empty()).then(|| format!("{name} = [{pairs}]")));
    }
    Ok((!options.is_empty()).then(|| format!("options({})", options.join(", "))))
}
