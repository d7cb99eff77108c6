//! What a user sees of the template language: errors with their place, and the limits.

use crate::support::Project;

#[test]
fn an_error_in_a_macro_names_its_line_and_the_calls_that_led_there() {
    let project = Project::with(&[
        ("models/report.sql", "select\n  {{ outer() }}"),
        (
            "macros/both.sql",
            "{% macro outer() %}\n{{ inner({}) }}\n{% endmacro %}\n\n\
             {% macro inner(settings) -%}\n  {# a comment\n  of two lines #}\n  {{ settings.size.width }}\n{%- endmacro %}",
        ),
    ]);
    project
        .exits(2, "parse")
        .has("'settings.size' is undefined")
        .has("macros/both.sql:8")
        .has("{{ settings.size.width }}")
        .has("called by macro outer (macros/both.sql:2)")
        .has("called by models/report.sql:2");
}

#[test]
fn a_template_saved_on_windows_or_pasted_from_a_page_gives_the_same_sql() {
    let project = Project::with(&[(
        "models/pasted.sql",
        "{%\u{a0}set\u{a0}names = ['a',\r\n 'b'] -%}\r\nselect '{{\u{a0}names|join('\u{a0}') }}' as names\r\n",
    )]);
    project.dbt("run");
    assert_eq!(project.rows("select names from analytics.pasted"), ["a\u{a0}b"]);
}

#[test]
fn a_recursion_without_end_is_refused_in_both_passes() {
    let endless = ("macros/again.sql", "{% macro again() %}{{ again() }}{% endmacro %}");
    let parsing = Project::with(&[endless, ("models/a.sql", "{{ again() }}")]);
    parsing.exits(2, "parse").has("nested over 250 deep").has("more calls");
    let running = Project::with(&[endless, ("models/a.sql", "{{ again() if execute }}")]);
    running.exits(1, "run").has("nested over 250 deep");
    running.exits(1, "run-operation again").has("nested over 250 deep");
}
