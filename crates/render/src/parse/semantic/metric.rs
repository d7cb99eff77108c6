//! Metrics, written with `type_params` or, in the newer way, with those keys at the top.

use serde::{Deserialize, Serialize};
use serde_json::json;
use siltstone_core::node::{NodeKind, version_text};
use siltstone_core::{Json, Node};

use super::{Result, filters, items, joined};
use crate::parse::{Entry, Parser};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum MetricType {
    #[serde(alias = "SIMPLE")]
    Simple,
    #[serde(alias = "RATIO")]
    Ratio,
    #[serde(alias = "CUMULATIVE")]
    Cumulative,
    #[serde(alias = "DERIVED")]
    Derived,
    #[serde(alias = "CONVERSION")]
    Conversion,
}

/// The model's entry that a metric stands in, and the name of that model's semantic model.
pub(super) type Host<'h> = (&'h Entry<'h>, &'h str);

impl Parser<'_> {
    pub(super) fn metric(&self, entry: &Entry, host: Option<Host>) -> Result<Node> {
        let name = entry.name()?;
        let mut node = self.semantic_node(entry, NodeKind::Metric, &name, &entry.map("config")?)?;
        let kind: MetricType = entry.get("type")?.unwrap_or(MetricType::Simple);
        let mut params = type_params(entry, kind)?;
        if entry.has("agg") {
            let (model, name) =
                host.ok_or_else(|| entry.error("A simple metric with `agg` must stand in its model's entry."))?;
            params["metric_aggregation_params"] = aggregation(entry, model, name);
        }
        // dbt's published schema lacks these fields, so they are written only where they are used.
        let newer = [
            ("join_to_timespine", "join_to_timespine"),
            ("fill_nulls_with", "fill_nulls_with"),
            ("hidden", "is_private"),
        ];
        for (key, field) in newer.into_iter().filter(|(key, _)| entry.has(key)) {
            params[field] = entry.value[key].clone();
        }
        node.extra = joined(
            entry.fields(json!({"label": name, "time_granularity": null})),
            json!({"type": kind, "type_params": params, "filter": filters(entry, "filter")?}),
        );
        if node.config.written("meta").is_none() {
            node.extra.insert("meta".to_owned(), entry.map("meta")?.into());
        }
        Ok(node)
    }

    /// The metric that `create_metric` makes of a measure.
    pub(super) fn metric_of_measure(&self, measure: &Entry, model: &Node) -> Result<Node> {
        let name = measure.name()?;
        let config =
            joined(Default::default(), json!({"enabled": model.config.is_enabled(), "meta": model.config.get("meta")}));
        let mut node = self.semantic_node(measure, NodeKind::Metric, &name, &config)?;
        if node.description.is_empty() {
            node.description = format!("Metric created from measure {name}");
        }
        let params = json!({"measure": name, "expr": measure.get::<Json>("expr")?.unwrap_or(json!(name))});
        let written = json!({"type_params": params});
        let params = type_params(&Entry { value: &written, ..measure.clone() }, MetricType::Simple)?;
        node.extra =
            joined(measure.fields(json!({"label": name})), json!({"type": MetricType::Simple, "type_params": params}));
        Ok(node)
    }
}

fn type_params(metric: &Entry, kind: MetricType) -> Result<Json> {
    let is_nested = metric.has("type_params");
    let params = if is_nested { metric.at("type_params") } else { metric.clone() };
    let group = |key| if is_nested { params.at(key) } else { params.clone() };
    let inputs = params.list(if is_nested { "metrics" } else { "input_metrics" })?;
    let conversion =
        (kind == MetricType::Conversion).then(|| conversion(&group("conversion_type_params"))).transpose()?;
    let cumulative =
        (kind == MetricType::Cumulative).then(|| cumulative(&group("cumulative_type_params"), &params)).transpose()?;
    Ok(json!({
        "measure": measure(&params.at("measure"))?,
        "input_measures": [],
        "numerator": input(&params.at("numerator"))?,
        "denominator": input(&params.at("denominator"))?,
        "expr": params.get::<Json>("expr")?.as_ref().map(version_text),
        "window": if is_nested { window(&params, "window")? } else { Json::Null },
        "grain_to_date": params.text("grain_to_date")?.filter(|_| is_nested),
        "metrics": inputs.iter().map(input).collect::<Result<Vec<_>>>()?,
        "conversion_type_params": conversion,
        "cumulative_type_params": cumulative,
        "metric_aggregation_params": null,
    }))
}

fn conversion(params: &Entry) -> Result<Json> {
    Ok(json!({
        "entity": params.require::<&str>("entity")?,
        "base_measure": measure(&params.at("base_measure"))?,
        "conversion_measure": measure(&params.at("conversion_measure"))?,
        "base_metric": input(&params.at("base_metric"))?,
        "conversion_metric": input(&params.at("conversion_metric"))?,
        "calculation": params.get("calculation")?.unwrap_or("conversion_rate"),
        "window": window(params, "window")?,
        "constant_properties": params.value["constant_properties"],
    }))
}

/// Older projects put `window` and `grain_to_date` one level up.
fn cumulative(params: &Entry, above: &Entry) -> Result<Json> {
    let with = |key| if params.has(key) { params } else { above };
    Ok(json!({
        "window": window(with("window"), "window")?,
        "grain_to_date": with("grain_to_date").text("grain_to_date")?,
        "period_agg": params.get("period_agg")?.unwrap_or("first"),
        "metric": input(&params.at("input_metric"))?,
    }))
}

fn aggregation(metric: &Entry, model: &Entry, semantic_model: &str) -> Json {
    let (written, dimension) = (metric.value, &metric.value["non_additive_dimension"]);
    json!({
        "semantic_model": semantic_model,
        "agg": written["agg"],
        "agg_params": {
            "percentile": written["percentile"],
            "use_discrete_percentile": written["percentile_type"] == "discrete",
            "use_approximate_percentile": written["percentile_type"] == "continuous",
        },
        "agg_time_dimension": written.get("agg_time_dimension").unwrap_or(&model.value["agg_time_dimension"]),
        "non_additive_dimension": dimension.is_object().then(|| json!({
            "name": dimension["name"], "window_choice": dimension["window_agg"],
            "window_groupings": items(&dimension["group_by"]),
        })),
    })
}

/// A name, or a mapping with a name and a filter.
fn reference(entry: &Entry, defaults: Json) -> Result<Json> {
    let name = match entry.value {
        Json::Null => return Ok(Json::Null),
        Json::String(name) => name.clone(),
        _ => entry.name()?,
    };
    Ok(joined(entry.fields(defaults), json!({"name": name, "filter": filters(entry, "filter")?})).into())
}

fn measure(entry: &Entry) -> Result<Json> {
    reference(entry, json!({"alias": null, "join_to_timespine": false, "fill_nulls_with": null}))
}

fn input(entry: &Entry) -> Result<Json> {
    let mut input = reference(entry, json!({"alias": null, "offset_to_grain": null}))?;
    if input.is_object() {
        input["offset_window"] = window(entry, "offset_window")?;
    }
    Ok(input)
}

/// `28 days` as its count and its granularity.
fn window(entry: &Entry, key: &'static str) -> Result<Json> {
    const UNITS: [&str; 11] = [
        "nanosecond",
        "microsecond",
        "millisecond",
        "second",
        "minute",
        "hour",
        "day",
        "week",
        "month",
        "quarter",
        "year",
    ];
    let Some(text) = entry.text(key)?.map(|text| text.to_lowercase()) else { return Ok(Json::Null) };
    let parts = text.split_once(' ').and_then(|(count, unit)| Some((count.parse::<u32>().ok()?, unit)));
    let (count, unit) = parts
        .ok_or_else(|| entry.at(key).error(format!("Invalid window ({text}).")).hint("Write it like `28 days`."))?;
    Ok(json!({"count": count, "granularity": unit.strip_suffix('s').filter(|it| UNITS.contains(it)).unwrap_or(unit)}))
}

/// The measures that a metric reads directly.
pub(super) fn own_measures(metric: &Node) -> impl Iterator<Item = &Json> {
    let params = &metric.extra["type_params"];
    let conversion = &params["conversion_type_params"];
    [&params["measure"], &conversion["base_measure"], &conversion["conversion_measure"]]
        .into_iter()
        .filter(|it| it.is_object())
}

/// The names of the metrics that a metric is made of.
pub(super) fn input_metrics(metric: &Node) -> impl Iterator<Item = &str> {
    let params = &metric.extra["type_params"];
    let conversion = &params["conversion_type_params"];
    let single = [
        &params["numerator"],
        &params["denominator"],
        &params["cumulative_type_params"]["metric"],
        &conversion["base_metric"],
        &conversion["conversion_metric"],
    ];
    single.into_iter().chain(items(&params["metrics"])).filter_map(|input| input["name"].as_str())
}
