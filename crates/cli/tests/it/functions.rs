//! User-defined functions.

use crate::support::Project;

const SIGNATURE: &str = "
functions:
  - name: with_tax
    config: {schema: udf}
    arguments: [{name: amount, data_type: integer}, {name: percent, data_type: integer, default_value: 20}]
    returns: {data_type: integer}
";

fn shop() -> Project {
    Project::with(&[
        ("functions/with_tax.sql", "select amount * (100 + percent) / 100 -- rounded"),
        ("functions/functions.yml", SIGNATURE),
        ("models/orders.sql", "select {{ function('with_tax') }}(50), {{ function('shop', 'with_tax') }}(50, 10)"),
    ])
}

#[test]
fn a_function_is_built_before_the_model_that_calls_it() {
    let project = shop();
    project.dbt("ls -s +orders").has("shop.with_tax");
    project.dbt("build");
    assert_eq!(project.statuses(), ["orders success", "with_tax success"]);
    assert_eq!(project.rows("from analytics.orders"), ["60|55"]);
    assert_eq!(project.rows("select analytics_udf.with_tax(100)"), ["120"]);
}

#[test]
fn a_changed_signature_is_a_modification_and_an_unchanged_function_is_deferred() {
    let project = shop();
    project.dbt("build --target-path before");
    project.dbt("ls -s state:modified --state before").lacks("shop.with_tax");

    project.write("functions/functions.yml", SIGNATURE.replace("20", "30").replace("udf", "next"));
    project.dbt("ls -s state:modified --state before").has("shop.with_tax");
    project.dbt("run --defer --state before");
    assert_eq!(project.rows("from analytics.orders"), ["60|55"]);
    project.dbt("build --defer --state before");
    assert_eq!(project.rows("from analytics.orders"), ["65|55"]);
}

#[test]
fn a_function_that_cannot_be_built_fails_alone() {
    let project = shop();
    project.write("functions/score.py", "def main(x):\n    return x");
    project.write("functions/bare.sql", "1");
    project.exits(1, "build").has("not written in SQL").has("'bare' has no declared signature");
    assert_eq!(project.statuses(), ["bare error", "orders success", "score error", "with_tax success"]);

    project.write("models/orders.sql", "select {{ function('with_tux') }}(1)");
    project.exits(2, "parse").has("depends on a function named 'with_tux'").has("with_tax");
}
