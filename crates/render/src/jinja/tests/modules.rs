//! `re`, `datetime`, `pytz` and `itertools`.

use super::{prints, refuses};

#[test]
fn regular_expressions_have_pythons_syntax_and_results() {
    prints(&[
        (r"re.sub('(?<=[a-z])([A-Z])', '_\\1', 'orderId').lower()", "order_id"),
        (
            r"re.findall('{{(\w+)}}|[[&&]', '{{a}} ['), re.split('(,)|;', 'a,b;c')",
            "(['a', ''], ['a', ',', 'b', None, 'c'])",
        ),
        (
            "re.match('b', 'ab'), re.fullmatch('a|ab', 'ab')[0], re.search('B$', 'éb\\n', re.I).span()",
            "(None, 'ab', (1, 2))",
        ),
        (
            r"re.compile('(?P<n>\d)(x)?').search('a1').groupdict(), re.subn('x*', '-', 'axb')",
            "({'n': '1'}, ('-a--b-', 4))",
        ),
        (r"re.findall(re.escape('a.b-c'), 'a.b-c axb-c')", "['a.b-c']"),
    ]);
    refuses("", &[("{{ re.match('(', '') }}", "The regular expression '(' failed")]);
}

#[test]
fn dates_compute_compare_and_format() {
    prints(&[
        ("datetime.date(2028, 3, 1) - datetime.timedelta(1)", "2028-02-29"),
        ("datetime.datetime(2026, 1, 1) - datetime.datetime(2026, 1, 1, 1)", "-1 day, 23:00:00"),
        (
            "[datetime.date(2026, 2, 1), datetime.date(2026, 1, 9)]|sort",
            "[datetime.date(2026, 1, 9), datetime.date(2026, 2, 1)]",
        ),
        (
            "datetime.datetime.strptime('5 Mar 26 1PM', '%d %b %y %I%p').replace(microsecond=20).isoformat()",
            "2026-03-05T13:00:00.000020",
        ),
        (
            "datetime.datetime.fromisoformat('2026-03-05T01:02:03.5Z').strftime('%a %-d %f %z %Q')",
            "Thu 5 500000 +0000 %Q",
        ),
        (
            "datetime.date(2027, 1, 1).isocalendar().week, (datetime.timedelta(hours=1) / 8).total_seconds()",
            "(53, 450.0)",
        ),
    ]);
    refuses(
        "",
        &[
            ("{{ datetime.date(2026, 2, 29) }}", "There is no date 2026-02-29"),
            ("{{ datetime.datetime.now() < datetime.datetime.now(pytz.utc) }}", "not supported between"),
            ("{{ datetime.date.max + datetime.timedelta(1) }}", "out of range"),
        ],
    );
}

#[test]
fn zones_know_their_summer_time() {
    prints(&[
        (
            "datetime.datetime(2026, 7, 1, tzinfo=pytz.utc).astimezone(pytz.timezone('Europe/Paris'))",
            "2026-07-01 02:00:00+02:00",
        ),
        ("pytz.timezone('Europe/Paris').localize(datetime.datetime(2026, 10, 25, 2, 30)).tzname()", "CET"),
        ("pytz.timezone('Europe/Paris').localize(datetime.datetime(2026, 10, 25, 2, 30), true).tzname()", "CEST"),
    ]);
}

#[test]
fn itertools_arrange_and_count() {
    prints(&[
        (
            "itertools.product('ab', [1])|list, itertools.combinations('abc', 2)|map('join')|list",
            "([('a', 1), ('b', 1)], ['ab', 'ac', 'bc'])",
        ),
        (
            "itertools.islice(itertools.count(3), 1, 6, 2)|list, itertools.accumulate([1, 2, 3])|list",
            "([4, 6, 8], [1, 3, 6])",
        ),
    ]);
}
