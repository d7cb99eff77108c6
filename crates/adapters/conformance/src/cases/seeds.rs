//! Seeds, loaded in bulk.

use crate::Lab;

pub fn cells_load_as_written(lab: &Lab) {
    let csv = "zip,big,ratio,note,price,placed,seen,ok\n\
               00123,3000000000,\"1,5\",\"it's \"\"Köln\"\"\n\\N); --\",1.5,2026-03-14,2026-03-14 10:30:00,true\n\
               90210,,,,,,,\n";
    let seed = lab.seed("cells", csv);
    lab.run(&seed, "");
    assert_eq!(
        lab.rows(&seed, "*"),
        "00123|3000000000|1,5|it's \"Köln\"\n\\N); --|1.5|2026-03-14|2026-03-14 10:30:00|true; \
         90210|NULL|NULL|NULL|NULL|NULL|NULL|NULL"
    );
}

pub fn a_reseeded_table_follows_its_file(lab: &Lab) {
    for (csv, rows) in [
        ("low,high\n1,9\n", "1|9"),
        ("low,high\n3,7\n4,6\n", "3|7; 4|6"),
        ("high,low\n8,2\n", "2|8"),
        ("high,low\n5.5,2\n", "2|5.5"),
        ("high,low\n", ""),
    ] {
        let seed = lab.seed("bounds", csv);
        lab.run(&seed, "");
        assert_eq!(lab.rows(&seed, "low, high"), rows);
    }
    lab.assert_tidy();
}
