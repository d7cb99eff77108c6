//! Templates that are wrong, endless or enormous.

use super::{gives, refuses, render};

#[test]
fn an_error_has_the_line_of_its_cause() {
    for (template, line, cause) in [
        ("a\n{#\n#}\n{%- set x = [1,\n2] -%}\n\n{{ x.size.width }}", 7, "'x.size' is undefined"),
        (
            "{% for i in [1] %}\n\n{% set s %}\n{{ 'a\\nb' }}\n{{ nope() }}{% endset %}{% endfor %}",
            5,
            "'nope' is undefined",
        ),
        ("\r\n\r\n{% for i in [1]\r\nif i.a.b %}{% endfor %}", 4, "'i.a' is undefined"),
        ("\n{% if a %}\n\n{{ a }}", 2, "no {% endif %}"),
        ("\n\n{{ f(1 2) }}", 3, "Expected `,` or `)`, but got a number"),
        ("\n{% for a in b %}\n{% endif %}", 3, "unknown tag 'endif'"),
        ("\n{{ 'open }}\n\n", 2, "end of string"),
        ("\n{% include 'a.sql' %}", 2, "not supported"),
        ("{% break %}", 1, "outside a loop"),
    ] {
        let error = render("", template).unwrap_err();
        assert_eq!(error.line, Some(line), "{error}");
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn values_past_the_limits_are_refused_before_they_are_built() {
    refuses(
        "",
        &[
            ("{{ 'ab' * 10 ** 12 }}", "MB of text"),
            ("{{ 'a'.ljust(10 ** 12) }}", "MB of text"),
            ("{{ '%99999999999999999999d' % 1 }}", "MB of text"),
            ("{{ ('a' * 10 ** 5).replace('a', 'b' * 10 ** 5) }}", "MB of text"),
            ("{% set mb = 'a' * 2 ** 20 %}{% for i in range(200) %}{{ mb }}{% endfor %}", "MB of text"),
            ("{{ [0] * 10 ** 12 }}", "items"),
            ("{{ itertools.permutations(range(50))|list }}", "items"),
            ("{{ range(10 ** 9) }}", "Range too big"),
            ("{% set a = [] %}{% do a.append(a) %}{{ a }}", "contains itself"),
            ("{% set d = {} %}{% do d.update(d=d) %}{{ tojson(d) }}", "contains itself"),
            ("{% set a = [] %}{% do a.append(a) %}{{ a == [a] }}", "contains itself"),
            ("{% set s = namespace(t=1) %}{% for i in range(999) %}{% set s.t = (s.t,) %}{% endfor %}", "nested over"),
        ],
    );
}

#[test]
fn work_without_end_is_refused() {
    refuses(
        "{% macro again() %}{{ again() }}{% endmacro %}",
        &[
            ("{{ again() }}", "nested over 250 deep"),
            ("{% set first, second = itertools.count() %}", "A loop ran over"),
            ("{% set big = 'a' * 2 ** 24 %}{% for i in range(99999) if 'a' in big %}{% endfor %}", "steps"),
            (
                "{% set big, all = 'a' * 2 ** 24, [] %}{% for i in range(99) %}{% do all.append(big) %}{% endfor %}",
                "hold more than",
            ),
        ],
    );
}

#[test]
fn an_endless_iterator_has_no_items_by_position() {
    gives("", &[("{{ itertools.count()[10 ** 18] is defined }}", "False")]);
}

#[test]
fn a_loop_can_tell_that_values_which_contain_themselves_changed() {
    let template = "{% for a in [[], []] %}{% do a.append(a) %}{{ loop.changed(a) }}{% endfor %}";
    gives("", &[(template, "TrueTrue")]);
}

#[test]
fn text_that_is_replaced_or_dropped_no_longer_counts() {
    let template = "{% set query = namespace(sql='a' * 2 ** 24) %}{% for row in range(500) %}
        {%- set query.sql = [query.sql][0] %}{% endfor %}done";
    gives("", &[(template, "done")]);
}

#[test]
fn a_render_that_reads_the_graph_may_do_more_work() {
    let work = "{% set big = 'a' * 2 ** 24 %}{% for i in range(15000) if 'a' not in big %}{% endfor %}";
    refuses("", &[(work, "steps")]);
    gives("", &[(&format!("{{{{ graph }}}}{work}"), "True")]);
}

#[test]
fn syntax_is_taken_up_to_its_limits_and_refused_past_them() {
    let brackets = |depth| format!("{{{{ {}1{} }}}}", "(".repeat(depth), ")".repeat(depth));
    let blocks = |depth| format!("{}1{}", "{% if 1 %}".repeat(depth), "{% endif %}".repeat(depth));
    let sum = |terms| format!("{{{{ 1{} }}}}", " + 0".repeat(terms));
    let branches = |count| format!("{{% if 0 %}}{}{{% else %}}1{{% endif %}}", "{% elif 0 %}".repeat(count));
    gives("", &[(&brackets(60), "1"), (&blocks(60), "1"), (&sum(1_900), "1"), (&branches(1_900), "1")]);
    refuses("", &[(&brackets(50_000), "nested over"), (&blocks(50_000), "nested over")]);
    refuses("", &[(&sum(50_000), "follow one another"), (&branches(50_000), "follow one another")]);
}

#[test]
fn values_nested_deeper_than_any_stack_are_dropped_safely() {
    let template = "{% set s = namespace(v=1) %}{% for i in range(3) %}{% for j in range(100000) %}
        {%- set s.v = {'k': [s.v]} %}{% endfor %}{% endfor %}done";
    gives("", &[(template, "done")]);
}
