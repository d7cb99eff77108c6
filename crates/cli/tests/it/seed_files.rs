//! Seed files as people save them, loaded into a warehouse.

use crate::support::Project;

const TYPES: &str = "select data_type from information_schema.columns where table_name = 's' order by ordinal_position";

#[test]
fn columns_get_dbts_types_and_cells_load_as_written() {
    let project = Project::with(&[(
        "seeds/s.csv",
        "id,ratio,day,at,ok,zip,big,exact,note\n\
         1,1.5,2026-03-14,2026-03-14T12:00:00+02:00,TRUE,00123,3000000000,999999999999999.99,\"null\"\n\
         2.0,nan,,,null,90210,1,1,\"it's \"\"so\"\"\"\n",
    )]);
    project.dbt("seed");
    assert_eq!(
        project.rows(TYPES).join(" "),
        "INTEGER DOUBLE DATE TIMESTAMP BOOLEAN VARCHAR BIGINT DECIMAL(38,2) VARCHAR"
    );
    assert_eq!(
        project.rows("select * from analytics.s order by id"),
        [
            "1|1.5|2026-03-14|2026-03-14 10:00:00|true|00123|3000000000|999999999999999.99|null",
            "2|nan|NULL|NULL|NULL|90210|1|1.00|it's \"so\"",
        ]
    );
}

#[test]
fn a_spreadsheets_export_loads_and_the_log_says_how() {
    let project = Project::with(&[(
        "seeds/s.yml",
        "seeds: [{name: s, config: {column_types: {paid: date, sum: 'decimal(8,2)'}}}]",
    )]);
    let export = "\u{feff}Payments;;\r\n;;\r\npaid ; sum;\r\n14/03/2026;1.250,50 €;\r\n\r\n02/04/2026;(3);\r\n";
    project.write("seeds/s.CSV", export.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.dbt("seed --warn-error").has("separated by ';'").has("title rows").has("day first").has("decimal comma");
    assert_eq!(
        project.rows("select paid, sum from analytics.s order by 1"),
        ["2026-03-14|1250.50", "2026-04-02|-3.00"]
    );
}

#[test]
fn a_refused_file_names_its_line_and_leaves_the_old_table() {
    let project = Project::with(&[
        ("seeds/s.csv", "id,day\n1,2026-03-14\n"),
        ("seeds/s.yml", "seeds: [{name: s, config: {column_types: {day: date}}}]"),
    ]);
    project.dbt("seed");
    for (file, place, cause) in [
        (&b"id,day\n1,\n2,,x\n"[..], "s.csv:3", "3 cells"),
        (b"id,day\n\xe9,\n", "s.csv:2", "not UTF-8"),
        (b"id,day,id\n", "s.csv:1", "repeated"),
        (b"id,day\n1,\n2,03/04/2026\n", "s.csv:3", "ambiguous"),
        (b"", "s.csv", "empty"),
    ] {
        project.write("seeds/s.csv", file);
        project.exits(1, "seed").has(place).has(cause);
        assert_eq!(project.rows("select * from analytics.s"), ["1|2026-03-14"]);
    }
}

#[test]
fn single_quotes_are_part_of_a_cell_and_the_log_says_so_if_every_cell_has_them() {
    let project = Project::with(&[("seeds/s.csv", "code,title\n'a','Allo\n'b',Ocean's\n")]);
    project.dbt("seed").has("column 'code' keeps its single quotes").lacks("column 'title'");
    assert_eq!(project.rows("from analytics.s order by code"), ["'a'|'Allo", "'b'|Ocean's"]);
}
