//! Input past a limit is refused, in a process whose memory and time are capped.

use std::process::Command;

use crate::support::Project;

/// What `dbt parse` says of a project that it must refuse.
fn refusal(shop: &Project) -> String {
    let parse = shop.command("parse");
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -d 2000000 && ulimit -t 120 && exec \"$0\" parse"]).arg(parse.get_program());
    // Each thread's stack counts as memory.
    let ended = capped.current_dir(shop.path("")).env("RAYON_NUM_THREADS", "2").output().unwrap();
    let text = String::from_utf8_lossy(&ended.stdout).into_owned();
    assert_eq!(ended.status.code(), Some(2), "{ended:?}");
    text
}

#[test]
fn a_template_that_would_never_end_or_fill_the_memory_is_stopped() {
    let doubling =
        "{% set ns = namespace(text='x') %}{% for i in range(64) %}{% set ns.text = ns.text ~ ns.text %}{% endfor %}";
    let nested = format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000));
    for (template, cause) in [
        ("{{ again() }}", "Macro calls are nested over 250 deep"),
        ("{% for i in range(10 ** 12) %}{% endfor %}", "Range too big"),
        ("{{ 'x' * 10 ** 12 }}", "MB of text"),
        (doubling, "MB of text"),
        ("{{ [0] * 10 ** 12 }}", "items"),
        ("{% set own = [] %}{% do own.append(own) %}{{ own }}", "contains itself"),
        (&nested, "nested over 64 deep"),
    ] {
        let again = "{% macro again() %}{{ again() }}{% endmacro %}";
        let said = refusal(&Project::with(&[("models/m.sql", template), ("macros/again.sql", again)]));
        assert!(said.contains(cause) && said.contains(".sql:1"), "{said}");
    }
}

#[test]
fn yaml_that_nests_or_multiplies_without_end_is_stopped() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    let laughs = format!("a0: &a0 [ha]\n{}", (1..12).map(level).collect::<String>());
    let nested = format!("models: {}{}", "[".repeat(100_000), "]".repeat(100_000));
    for yaml in [laughs, nested] {
        let said = refusal(&Project::with(&[("models/schema.yml", &yaml)]));
        assert!(said.contains("limit") && said.contains("schema.yml"), "{said}");
    }
}

#[test]
fn a_file_larger_than_the_memory_is_not_read() {
    let shop = Project::with(&[("models/m.sql", "")]);
    std::fs::File::create(shop.path("models/m.sql")).unwrap().set_len(8 << 30).unwrap();
    assert!(refusal(&shop).contains("larger than the limit of 64 MB"));
}
