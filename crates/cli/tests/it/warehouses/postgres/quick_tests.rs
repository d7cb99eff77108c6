//! Quick tests under Postgres's own ideas of equality, and inside a load's transaction.

use super::Shop;

/// A type, the key of row `n`, and another spelling of the key of row 1.
const KEYS: [(&str, &str, &str); 7] = [
    ("bigint", "n * 4294967297", "4294967297"),
    ("text", "'key ' || n", "'key 1'"),
    ("text collate app.folded", "'key ' || n", "'KEY 1'"),
    ("bpchar", "'key ' || n", "'key 1  '"),
    ("numeric", "n", "1.00"),
    ("float8", "case when n = 1 then 'NaN'::float8 else n end", "-'NaN'::float8"),
    ("interval", "n * interval '1 day'", "interval '24 hours'"),
];

#[test]
fn a_key_that_is_repeated_in_another_spelling_is_found() {
    let table = |index| format!("{{name: t{index}, columns: [{{name: key, data_tests: [unique, not_null]}}]}}");
    let tables: Vec<_> = (0..KEYS.len()).map(table).collect();
    let shop = Shop::with(&[("models/app.yml", &format!("sources: [{{name: app, tables: [{}]}}]", tables.join(", ")))]);
    shop.sql("create collation app.folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
    for (index, (data_type, key, _)) in KEYS.into_iter().enumerate() {
        shop.sql(&format!(
            "create table app.t{index} (key {data_type}); \
             insert into app.t{index} select {key} from generate_series(1, 500) as n"
        ));
    }
    shop.dbt("test").has(&format!("PASS={}", 2 * KEYS.len()));
    assert!(!shop.read("logs/dbt.log").contains("dbt_internal_test"), "a test ran as written");

    for (index, (_, _, repeat)) in KEYS.into_iter().enumerate() {
        shop.sql(&format!("insert into app.t{index} values ({repeat})"));
    }
    shop.exits(1, "test").has(&format!("PASS={0} WARN=0 ERROR={0}", KEYS.len()));
}

#[test]
fn an_error_in_a_shared_scan_before_publishing_is_laid_to_its_own_test() {
    let shop = Shop::with(&[
        ("models/feed.sql", "{{ config(materialized='table') }} select * from app.feed"),
        (
            "models/schema.yml",
            "models: [{name: feed, columns: [{name: id, data_tests: [not_null]}, {name: nope, data_tests: [unique]}]}]",
        ),
    ]);
    shop.exits(1, "build --test-before-publish").has("column \"nope\" does not exist");
    assert_eq!(shop.statuses(), ["feed error", "not_null_feed_id pass", "unique_feed_nope error"]);
}
