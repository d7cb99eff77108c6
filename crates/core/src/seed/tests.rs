//! Files in, columns out.

use itertools::Itertools;
use proptest::prelude::*;

use super::{Seed, SeedOptions, SeedType};

fn read(text: &str) -> Seed {
    Seed::parse(text.as_bytes(), &SeedOptions::default()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// The header and the rows, with `|` between cells and `∅` for NULL.
fn shown(seed: &Seed) -> String {
    let row = |row| seed.columns.iter().map(|column| column.cells.get(row).unwrap_or("∅")).join("|");
    let header = seed.columns.iter().map(|column| &column.name).join("|");
    std::iter::once(header).chain((0..seed.row_count()).map(row)).join(" / ")
}

fn refusal(text: &[u8], options: &SeedOptions) -> (Option<usize>, String) {
    let error = Seed::parse(text, options).map(|seed| shown(&seed)).expect_err("a refusal");
    (error.line, error.cause.clone())
}

fn one_column(cells: &[&str]) -> String {
    format!("x\n{}", cells.iter().map(|cell| format!("\"{cell}\"")).join("\n"))
}

fn declared(sql_type: &str, cells: &[&str]) -> Result<String, String> {
    let options = SeedOptions { column_types: [("x".to_owned(), sql_type.to_owned())].into(), delimiter: None };
    let seed = Seed::parse(one_column(cells).as_bytes(), &options).map_err(|error| error.cause.clone())?;
    Ok(seed.columns[0].cells.iter().map(|cell| cell.unwrap_or("∅")).join(" / "))
}

#[test]
fn every_way_to_save_a_table_gives_that_table() {
    for text in [
        "id,city\n1,Köln\n2,Lyon",
        "\u{feff}id,city\r\n1,Köln\r\n2,Lyon\r\n",
        "id,city\r1,Köln\r2,Lyon\r",
        "\n\nid,city\n\n1,Köln\n  \n2,Lyon\n\n",
        "id;city\n1;Köln\n2;Lyon\n",
        "id|city\n1|Köln\n2|Lyon\n",
        "id \t city\t\n1\tKöln\t\n2\tLyon\t",
        "sep=;\nid;city\n1;Köln\n2;Lyon\n",
        "\"sep=,\"\nid,city\n1,Köln\n2,Lyon\n",
        "id, city\n1, Köln\n2, \"Lyon\"\n",
        "id,city,,\n1,Köln,,\n2,Lyon,,\n,,,\n,,,\n",
        "id,city\n1,Köln,\n2,Lyon,\n",
        "id,city,\n1,Köln\n2,Lyon\n",
        "\"id\",\"city\"\n\"1\",\"Köln\"\n\"2\",\"Lyon\"\n",
        "Cities we ship to,\n,\nid,city\n1,Köln\n2,Lyon\n",
        "Cities\nid,city\n1,Köln\n2,Lyon\n",
        ",\nid,city\n1,Köln\n2,Lyon\n",
        "# Exported: 2026-03-01\n# By: the shop\nid,city\n1,Köln\n2,Lyon\n",
        "Cities, by number;\n;\nid;city\n1;Köln\n2;Lyon\n",
        "Cities, by number\n\nid;city\n1;Köln\n2;Lyon\n",
    ] {
        assert_eq!(shown(&read(text)), "id|city / 1|Köln / 2|Lyon", "{text:?}");
    }
}

#[test]
fn utf16_with_a_byte_order_mark_is_read() {
    let bytes = "\u{feff}id\tcity\r\n1\tKöln\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    assert_eq!(shown(&Seed::parse(&bytes, &SeedOptions::default()).unwrap()), "id|city / 1|Köln");
}

#[test]
fn a_clean_file_has_no_notes_and_any_other_says_what_was_done() {
    assert_eq!(read("id,city\n1,Köln\n").notes, [""; 0]);
    let notes = read("Cities;;\nid;city;\n\n1;Köln;\n").notes.join("\n");
    for done in ["separated by ';'", "title rows", "blank lines", "unnamed column"] {
        assert!(notes.contains(done), "{notes}");
    }
}

#[test]
fn data_is_not_mistaken_for_layout() {
    assert_eq!(shown(&read("tags\na;b\nc;d\n")), "tags / a;b / c;d");
    assert_eq!(shown(&read("name;amount\nDoe, Jo;1,5\nRoe, Al;2,5\n")), "name|amount / Doe, Jo|1,5 / Roe, Al|2,5");
    assert_eq!(shown(&read("a,b\n1,2\n,\n3,\n,\n")), "a|b / 1|2 / ∅|∅ / 3|∅ / ∅|∅");
    assert_eq!(shown(&read(",x\n0,p\n1,q\n")), "a|x / 0|p / 1|q");
    assert_eq!(shown(&read(",x\nr,p\ns,1\n")), "a|x / r|p / s|1");
    assert_eq!(
        shown(&read("id,note\n1, padded \n2,\"two\r\n\r\nlines\"\n3,5\" nail\n")),
        "id|note / 1| padded  / 2|two\n\nlines / 3|5\" nail"
    );
    assert_eq!(shown(&read("note\nnull\n\"null\"\n\"\"\nNULL\nx\n")), "note / ∅ / null / ∅ / ∅ / x");
}

#[test]
fn a_broken_file_is_refused_at_its_line() {
    for (text, line, cause) in [
        (&b"id,city\n1,Lyon\n2,Paris,Texas\n"[..], 3, "3 cells, but the header has 2"),
        (b"id,city\n1,\"two\nlines\"\n\n2\n", 5, "1 cell, but the header has 2"),
        (b"id,city,note\n1,Lyon,\n2,Paris,Texas,\n", 3, "4 cells"),
        (b"name\nDoe, Jo\nRoe, Al\n", 2, "2 cells"),
        (b"id,city\nx,Paris,Texas\n1,Lyon,France\n", 2, "3 cells"),
        (b"id,city,\n1,Lyon,\n2,Paris,Texas\n", 3, "'Texas' lies beyond"),
        (b"```csv\nid\n1\n```\n", 1, "code fence"),
        (b"id,city,ID\n1,Lyon,2\n", 1, "'ID' is repeated"),
        (b"id,city\n1,Lyon\n2,K\xf6ln\n", 3, "not UTF-8"),
        (b"i\0d\0\n\x001\0", 1, "NUL"),
        (b"id,city\n1,\"Lyon\n2,Paris\n", 2, "never closed"),
        (b"id,city\n1,\"Lyon\n2,\"Paris\"\n", 2, "not closed at the end"),
    ] {
        let (found_line, found) = refusal(text, &SeedOptions::default());
        assert!(found.contains(cause) && found_line == Some(line), "{cause}: {found} at {found_line:?}");
    }
    assert!(refusal(b" \n", &SeedOptions::default()).1.contains("empty"));
}

#[test]
fn a_delimiter_that_is_set_is_obeyed_or_shown_to_be_wrong() {
    let with = |delimiter: &str| SeedOptions { delimiter: Some(delimiter.to_owned()), ..SeedOptions::default() };
    for (delimiter, text) in [("§", "a§b\n1,5§2"), ("\\t", "a\tb\n1,5\t2"), (" ", "a b\n1,5 2")] {
        assert_eq!(shown(&Seed::parse(text.as_bytes(), &with(delimiter)).unwrap()), "a|b / 1,5|2");
    }
    assert!(refusal(b"a,b\n1,2\n", &with(";")).1.contains("separated by ','"));
    assert!(refusal(b"a,b\n1,2\n", &with("")).1.contains("one character"));
}

#[test]
fn types_are_dbts_unless_that_would_alter_a_cell() {
    use SeedType::{BigInteger, Boolean, Date, Decimal, Float, Integer, Text, Timestamp};
    for (cells, kind, loaded) in [
        (&["1", " -2 ", "", "null"][..], Integer, "1 / -2 / ∅ / ∅"),
        (&["", ""], Integer, "∅ / ∅"),
        (&["1.0", "+2.00", "1e3", "1500e-2"], Integer, "1 / 2 / 1000 / 15"),
        (&["1", "3000000000"], BigInteger, "1 / 3000000000"),
        (&["12345678901234567890"], Decimal { precision: 38, scale: 0 }, "12345678901234567890"),
        (&["1.5", "2", "1e-3", "nan", "-inf"], Float, "1.5 / 2 / 1e-3 / NaN / -Infinity"),
        (&["0.30000000000000004"], Float, "0.30000000000000004"),
        (&["999999999999999.99"], Decimal { precision: 38, scale: 2 }, "999999999999999.99"),
        (&["TRUE", "false"], Boolean, "true / false"),
        (&["2026-03-14", "2026-3-4"], Date, "2026-03-14 / 2026-03-04"),
        (&["2026-03-14 9:30:00"], Timestamp, "2026-03-14 09:30:00"),
        (
            &["2026-03-14T10:30:00.5Z", "2026-03-14T10:30+02:00"],
            Timestamp,
            "2026-03-14 10:30:00.500 / 2026-03-14 08:30:00",
        ),
        (&["00123", "90210"], Text, "00123 / 90210"),
        (&["+4915112345678"], Text, "+4915112345678"),
        (&["1,5", "$2", "3%"], Text, "1,5 / $2 / 3%"),
        (&["1e999999999"], Text, "1e999999999"),
        (&["Nan"], Text, "Nan"),
        (&["null"], Text, "null"),
        (&["yes", "no"], Text, "yes / no"),
        (&["2026-02-30"], Text, "2026-02-30"),
        (&["2026-03-14", "2026-03-14 10:30:00"], Text, "2026-03-14 / 2026-03-14 10:30:00"),
    ] {
        let seed = read(&one_column(cells));
        assert_eq!((seed.columns[0].kind, shown(&seed)), (kind, format!("x / {loaded}")));
    }
}

#[test]
fn a_column_that_stays_text_names_the_cell_and_the_setting() {
    for (cells, culprit) in
        [(["80.25", "1,250.50"], "'1,250.50' on line 3"), (["14/03/2026", "2/4/2026"], "'14/03/2026'")]
    {
        let notes = read(&one_column(&cells)).notes.concat();
        assert!(notes.contains(culprit) && notes.contains("column_types"), "{notes}");
    }
}

#[test]
fn a_declared_type_reads_the_usual_spellings() {
    for (sql_type, cells, loaded) in [
        ("decimal(10,2)", &["1,250.50", "$80.25", "(3)", "4-", "−5", "-$6"][..], "1250.50 / 80.25 / -3 / -4 / -5 / -6"),
        ("numeric", &["1.250,50 €", "1\u{a0}250", "2,5"], "1250.50 / 1250 / 2.5"),
        ("double precision", &["1.250", "NaN"], "1.250 / NaN"),
        ("INT64", &["1,250", "12,34,567", "7.0"], "1250 / 1234567 / 7"),
        ("integer", &["1.250", "3"], "1250 / 3"),
        ("date", &["14/03/2026", "02/04/2026", ""], "2026-03-14 / 2026-04-02 / ∅"),
        ("date", &["3/14/26", "2/4/99"], "2026-03-14 / 1999-02-04"),
        ("date", &["03.04.2026", "2026/04/03", "20260403"], "2026-04-03 / 2026-04-03 / 2026-04-03"),
        ("date", &["3 Apr 2026", "April 3rd, 2026", "03-APR-26"], "2026-04-03 / 2026-04-03 / 2026-04-03"),
        (
            "timestamp",
            &["3/14/2026 3:30 PM", "2026-03-14 10:30:00 UTC"],
            "2026-03-14 15:30:00 / 2026-03-14 10:30:00 UTC",
        ),
        ("boolean", &["Yes", "0"], "true / false"),
        ("varchar", &[" 007", "null"], " 007 / null"),
        ("integer[]", &["[1,2]"], "[1,2]"),
    ] {
        assert_eq!(declared(sql_type, cells).as_deref(), Ok(loaded));
    }
}

#[test]
fn a_declared_type_never_guesses() {
    for (sql_type, cells, reason) in [
        ("date", &["03/04/2026", "05/06/2026"][..], "ambiguous: '03/04/2026' is 2026-04-03"),
        ("date", &["14/03/2026", "03/15/2026"], "'03/15/2026' is not a date with the day first"),
        ("date", &["46095"], "'46095' is not a date"),
        ("float", &["1,250", "3"], "ambiguous: '1,250' is 1250"),
        ("float", &["1.5", "2,5"], "'2,5' is not a number with a decimal point"),
        ("float", &["5%"], "'5%' is not a number"),
        ("integer", &["1", "2.5"], "'2.5' is not a whole number"),
        ("integer", &["1,5"], "'1,5' is not a whole number"),
    ] {
        let cause = declared(sql_type, cells).unwrap_err();
        assert!(cause.contains(reason), "{cause}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_quoted_text_comes_back_as_written(rows in prop::collection::vec("[a-z,;\t\"\n é]{0,8}x", 1..8)) {
        let body = rows.iter().enumerate().map(|(id, text)| format!("{id},\"{}\"", text.replace('"', "\"\""))).join("\n");
        let seed = read(&format!("id,text\n{body}"));
        prop_assert_eq!(seed.columns[1].cells.iter().flatten().collect_vec(), rows.iter().collect_vec());
    }
}
