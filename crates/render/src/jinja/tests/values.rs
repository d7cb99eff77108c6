//! Operators, methods, filters and tests.

use super::{gives, prints, refuses};

#[test]
fn numbers_compute_and_print_as_in_python() {
    prints(&[
        ("9 / 3, -9 // 2, 9 % -4, 2 ** -2, 3 ** 50, true + 1", "(3.0, -5, -3, 0.25, 717897987691852588770249, 2)"),
        ("1e16, 1e-5, 2.675|round(2), 35|round(-1), -2|abs", "(1e+16, 1e-05, 2.67, 40, 2)"),
        ("' 4 '|int, '4.9'|int, 'ff'|int(base=16), 'x'|int(-1), '1e2'|float", "(4, 4, 255, -1, 100.0)"),
        ("[] == {}, {1: 2} == [1], [] == range, {} != namespace, [[]] == [{}]", "(False, False, False, True, False)"),
        ("1 < 2 <= 2, 1 == 1.0, '1' == 1, [1, 2] < [1, 3], 'b' not in 'abc'", "(True, True, False, True, False)"),
    ]);
    refuses(
        "",
        &[
            ("{{ 'v' + 1 }}", "for +: 'str' and 'int'"),
            ("{{ none < 1 }}", "between instances of 'NoneType' and 'int'"),
            ("{{ 1 % 0 }}", "Division by zero"),
            ("{{ 10 ** 39 }}", "too large"),
        ],
    );
}

#[test]
fn decimals_stay_exact() {
    prints(&[
        ("decimal('1.10') + 2, decimal('1.50') * decimal('1.0')", "(Decimal('3.10'), Decimal('1.500'))"),
        ("decimal('1') / 3 ~ ' ' ~ decimal('10.00') / 4", "0.3333333333333333333333333333 2.50"),
        (
            "decimal('2.0') == 2, decimal('0.1') < 0.2, not decimal('0.00'), decimal('1') is number",
            "(True, True, True, True)",
        ),
        ("decimal('12345678901234567891')|int, decimal('2.345')|round(2)|string", "(12345678901234567891, '2.34')"),
    ]);
}

#[test]
fn lists_and_dicts_are_shared_until_copied() {
    gives(
        "",
        &[
            (
                "{% set a = [2] %}{% set d = {'a': a, 'b': a[:]} %}{% do a.insert(0, 3) %}{% do d.a.sort() %}{{ d }}",
                "{'a': [2, 3], 'b': [2]}",
            ),
            ("{% for i in 'ab' %}{% set a = [] %}{% do a.append(i) %}{{ a }}{% endfor %}", "['a']['b']"),
            (
                "{% set d = dict(z=1) %}{% do d.setdefault('k', []).append(d.pop('z')) %}{% do d.update([(1, 2)]) %}{{ d }}",
                "{'k': [1], 1: 2}",
            ),
            ("{% set once = [1]|map('string') %}{{ once|list }}{{ once|list }}{{ 'true' if once }}", "['1'][]true"),
        ],
    );
    prints(&[
        ("'abcdef'[4:1:-1], 'héllo'[1:-1], (1, 2, 3)[-9::2], [1][7] is defined", "('edc', 'éll', (1, 3), False)"),
        ("{'keys': 1}.keys(), {'keys': 1}['keys']", "(dict_keys(['keys']), 1)"),
        ("set([3, 1, 3]) - set([2]), set('ab').issubset('abc'), zip('ab', [1])|list", "({1, 3}, True, [('a', 1)])"),
    ]);
    refuses(
        "",
        &[("{{ {[]: 1} }}", "Unhashable"), ("{% for x in none %}{% endfor %}", "'NoneType' object is not iterable")],
    );
}

#[test]
fn strings_have_pythons_methods_and_formats() {
    prints(&[
        (
            "' a  b c'.split(none, 1), 'a.b.c'.rsplit('.', 1), 'a\\r\\nb'.splitlines()",
            "(['a', 'b c'], ['a.b', 'c'], ['a', 'b'])",
        ),
        ("'éab'.find('b'), '-7'.zfill(4), 'ab'.center(5, '*'), '__a'.lstrip('_')", "(2, '-007', '**ab*', 'a')"),
        ("'a-b'.translate(''.maketrans('-', '_')), \"it's\".title()", "('a_b', \"It'S\")"),
        ("'%-3s|%03d|%.1f|%r|%%' % ('a', -5, 0.25, 'q')", "a  |-05|0.2|'q'|%"),
        ("'{0:,.2f} {n:>{w}} {1[k]!r} {{}}'.format(1234.5, {'k': 'v'}, n=7, w=3)", "1,234.50   7 'v' {}"),
    ]);
}

#[test]
fn filters_and_tests_follow_jinja2() {
    prints(&[
        ("['b', 'A', 'a']|sort, ['b', 'B']|unique|list, ['a', 'B']|max", "(['A', 'a', 'b'], ['b'], 'B')"),
        ("[{'c': {'n': 2}}, {'c': {'n': 1}}]|selectattr('c.n', '>', 1)|map(attribute='c.n')|join", "2"),
        ("[('x', 1), ('y', 2), ('x', 3)]|groupby(0)|map(attribute='list')|map('length')|list", "[2, 1]"),
        ("range(5)|batch(2, 0)|list, range(3)|slice(2)|list", "([[0, 1], [2, 3], [4, 0]], [[0, 1], [2]])"),
        ("'a\\n\\nb'|indent(1), 'one two three'|wordwrap(7), '<'|e|e", "('a\\n\\n b', 'one two\\nthree', '&lt;')"),
        ("none|default(1), ''|d(1, true), none|map('upper')|list, none|upper", "(None, 1, [], 'NONE')"),
        ("1 is in [1], 9 is divisibleby 3, true is sameas 1, {} is not mapping", "(True, True, False, False)"),
    ]);
    refuses("", &[("{{ 1|nope }}", "No filter named 'nope'"), ("{{ 1 is nope }}", "No test named 'nope'")]);
}

#[test]
fn json_is_written_as_python_writes_it() {
    prints(&[
        ("tojson({'z': ['é<', 1.0, none], 2: true})", r#"{"z": ["\u00e9<", 1.0, null], "2": true}"#),
        ("{'z': '<', 'a': []}|tojson(1)", "{\n \"a\": [],\n \"z\": \"\\u003c\"\n}"),
        ("fromjson('{\"b\": 1, \"a\": [2.0]}'), fromjson('{', 'bad')", "({'b': 1, 'a': [2.0]}, 'bad')"),
    ]);
}
