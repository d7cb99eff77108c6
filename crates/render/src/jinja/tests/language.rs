//! Tags, scopes, macros, and the two special ways to render.

use super::{gives, globals, refuses};
use crate::jinja::{BlockKind, Call, Source, Template, blocks, called_macros, render_native, repr};

#[test]
fn a_macro_binds_its_arguments_as_in_python() {
    let macros = "
        {% macro span(low, high=low + 10, unit: str = 'd') %}{{ low }}..{{ high }}{{ unit }}{% endmacro %}
        {% macro rest(first) %}{{ varargs }} {{ kwargs }}{% endmacro %}
        {% macro grow(seen=[]) %}{% do seen.append(0) %}{{ seen|length }}{% endmacro %}";
    gives(
        macros,
        &[
            ("{{ span(5) }} {{ span(unit='h', low=1) }} {{ span(*[1, 2], **{'unit': ''}) }}", "5..15d 1..11h 1..2"),
            ("{{ span(1, unknown) }}", "1..d"),
            ("{{ rest(1, 2, not=3, none=4) }}", "(2,) {'not': 3, 'none': 4}"),
            ("{{ grow() }}{{ grow() }}", "11"),
        ],
    );
    refuses(
        macros,
        &[
            ("{{ span(1, 2, 3, 4) }}", "takes not more than 3 argument(s)"),
            ("{{ span(1, size=2) }}", "takes no keyword argument 'size'"),
            ("{{ span(1, low=2) }}", "multiple values"),
        ],
    );
}

#[test]
fn return_leaves_the_macro_from_any_depth() {
    let macros = "{% macro find(rows) %}lost{% for row in rows %}{% filter upper %}
        {% if row.ok %}{{ return(row) }}{% endif %}{% endfilter %}{% endfor %}{% endmacro %}";
    gives(macros, &[("{{ find([{'ok': 0}, {'ok': 2}]).ok + 1 }}", "3")]);
    refuses(macros, &[("{{ return(1) }}", "outside a macro")]);
}

#[test]
fn a_call_block_sees_the_variables_around_it() {
    let macros = "
        {% macro each(items) %}{% for item in items %}{{ caller(item) }}{% endfor %}{% endmacro %}
        {% macro grid(sign) %}{% for row in 'ab' %}{% set mark = row|upper %}{% call(x) each([1]) -%}
            {% call(y) each([2]) %}{{ mark }}{{ sign }}{{ x }}{{ y }}{{ loop.last }};{% endcall %}
        {%- endcall %}{% endfor %}{% endmacro %}";
    gives(macros, &[("{{ grid('=') }}", "A=12False;B=12True;")]);
}

#[test]
fn a_name_set_inside_a_block_stays_inside() {
    gives(
        "",
        &[
            ("{% set n = 0 %}{% for i in [5] %}{% set n = i %}{% endfor %}{{ n }}", "0"),
            ("{% set text %}{% set n = 1 %}t{% endset %}{{ text }}{{ n }}", "t"),
            ("{% set a = 1 %}{% with a = 2, b = a %}{{ a }}{{ b }}{% endwith %}{{ a }}", "211"),
            (
                "{% set s = namespace(t='') %}{% for c in 'ab' %}{% set s.t %}{{ c }}{{ s.t }}{% endset %}{% endfor %}{{ s.t }}",
                "ba",
            ),
        ],
    );
}

#[test]
fn break_and_continue_leave_any_blocks_on_the_way() {
    let template = "{% for n in range(9) %}{% with %}{% filter upper %}n{{ loop.index0 }}
        {%- if n == 1 %}{% continue %}{% elif n == 3 %}{% break %}{% endif %}{% endfilter %}a{% endwith %}b {% endfor %}.";
    gives("", &[(template, "N0ab N2ab .")]);
}

#[test]
fn a_loop_tests_each_item_only_when_it_comes_to_it() {
    gives(
        "",
        &[
            (
                "{% set seen = [] %}{% for c in 'abab' if c not in seen %}{% do seen.append(c) -%}
                 {{ c }}{{ ',' if not loop.last }}{% endfor %}",
                "a,b",
            ),
            ("{% for n in range(5) if n is odd %}{{ loop.index }}/{{ loop.length }} {% endfor %}", "1/2 2/2 "),
            ("{% for k, v in {'a': 0}.items() if v %}{{ k }}{% else %}none{% endfor %}", "none"),
            ("{% for n in [[1, [2]]] recursive %}{{ loop(n) if n is iterable else loop.depth }}{% endfor %}", "23"),
        ],
    );
}

#[test]
fn text_comes_through_as_written() {
    gives(
        "",
        &[
            ("no jinja\r\n", "no jinja\r\n"),
            ("one {{ 1 }}\r\ntwo\n\n", "one 1\ntwo\n"),
            ("{ {%- raw %}{ \"\\n\" {% if %}{% endraw %} }}", "{{ \"\\n\" {% if %} }}"),
            (r"{{ '\w\x41\t' 'b' }}", "\\wA\tb"),
        ],
    );
}

#[test]
fn in_the_first_pass_unknown_names_chain_but_not_inside_macros() {
    let globals =
        globals("{% macro strict() %}{{ later.name() }}{% endmacro %}{% macro use(x) %}{{ x.a[0]() }}{% endmacro %}");
    let first_pass = |text: &str| Template::compile(Source::inline(text)).unwrap().render_first_pass(&globals).ok();
    let chains = "{{ later.rows[0].x() }}{{ none.a.b }}{{ use(later) }}{{ dict(**later) }}{{ later()|default('!') }}";
    assert_eq!(first_pass(chains).as_deref(), Some("{}!"));
    assert_eq!(first_pass("{{ strict() }}"), None);
}

#[test]
fn a_yaml_value_keeps_the_type_of_a_lone_expression() {
    let native = |text: &str| render_native(Source::inline(text), &globals("")).and_then(|value| repr(&value));
    for (text, wanted) in [
        ("{% if range %}{{ dict(a=1) }}{% endif %}", "{'a': 1}"),
        ("{{ dict(a=1) }} ", "\"{'a': 1} \""),
        ("{{ 5 }}", "'5'"),
        ("{{ '5'|as_number if range else 0 }}", "5"),
        ("{{ (1 > 2)|as_bool }}", "False"),
        ("{{ \"[-1, {'a': None}]\"|as_native }}", "[-1, {'a': None}]"),
        ("{{ '2026-1-1'|as_native }}", "'2026-1-1'"),
        ("{{ '010'|as_native }}", "'010'"),
        ("{{ 'range(2)'|as_native }}", "'range(2)'"),
    ] {
        assert_eq!(native(text).unwrap(), wanted, "{text}");
    }
    assert!(native("{{ 'yes'|as_bool }}").unwrap_err().to_string().contains("into type 'bool'"));
}

#[test]
fn a_file_splits_at_real_tags_only() {
    let text = "{# {% macro no() %} #}\n{% test short(model) -%}\n {{ '{% endtest %}' }}{% raw %}{% endtest %}{% endraw %} \
        {%- endtest %}\n{% materialization copy, adapter = 'duckdb' %}{% endmaterialization %}";
    let found = blocks("a.sql".as_ref(), text, BlockKind::MACROS).unwrap();
    let summary: Vec<_> = found.iter().map(|it| (it.macro_name(), it.line, it.body_line, it.body.len())).collect();
    assert_eq!(summary, [("test_short".to_owned(), 2, 3, 55), ("materialization_copy_duckdb".to_owned(), 4, 4, 0)]);

    let unclosed = blocks("a.sql".as_ref(), "\n{% macro a() %}\n", BlockKind::MACROS).unwrap_err();
    assert_eq!((unclosed.line, unclosed.cause.contains("close tag for macro")), (Some(2), true));
}

#[test]
fn calls_are_found_without_running_them() {
    let text =
        "{% macro m() %}{{ adapter.dispatch('m', macro_namespace='p')(p.f(g()|h(1)), g(), a.b.c()) }}{% endmacro %}";
    let named =
        |qualifier: Option<&str>, name: &str| Call::Named { qualifier: qualifier.map(Into::into), name: name.into() };
    let dispatch = Call::Dispatch { name: "m".into(), namespace: Some("p".into()) };
    assert_eq!(called_macros(text), [dispatch, named(Some("p"), "f"), named(None, "g")]);
}
