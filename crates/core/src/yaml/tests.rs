use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn unquoted_words_mean_what_they_mean_to_pyyaml() {
    let text = "\u{feff}[yes, Off, 'no', \"on\", 2024-01-31, 1_000, 010, 089, 1e5, 1.5, 1.5e+3, 12:30, '1_0', ~, '', !!str no]";
    let expected =
        json!([true, false, "no", "on", "2024-01-31", 1000, 8, "089", "1e5", 1.5, 1500.0, 750, "1_0", null, "", "no"]);
    assert_eq!(parse(text).unwrap(), expected);
}

#[test]
fn merges_chain_and_the_last_duplicate_wins() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 0, z: 3, <<: [*b, {y: 9, w: 4}]}";
    assert_eq!(parse(text).unwrap()["c"], json!({"x": 1, "y": 2, "z": 3, "w": 4}));
}

#[test]
fn an_error_has_its_line() {
    let error = parse("a: 1\nb:\n\t- 2\n").unwrap_err();
    assert_eq!(error.line, Some(3));
    assert!(error.hint.as_ref().unwrap().contains("tabs"));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, hint) in
        [("version:\u{a0}2\nmodels: []\n", "Line 1 has a no-break"), ("```yml\na: 1\n```", "code fence")]
    {
        assert!(parse(text).unwrap_err().to_string().contains(hint), "{text}");
    }
}

#[test]
fn deep_nesting_and_exploding_aliases_are_refused() {
    for depth in [200, 1_000_000] {
        assert!(parse(&"[".repeat(depth).chars().chain("]".repeat(depth).chars()).collect::<String>()).is_err());
    }
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(200));
    assert!(parse(&long).unwrap_err().cause.contains("aliases expand"));
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let refusal = parse(&format!("a0: &a0 x\n{}", levels.collect::<String>())).unwrap_err();
    assert!(refusal.hint.as_deref().unwrap().contains("aliases multiply"));
    assert!(parse("a: &a [*a]").is_err());
}

#[test]
fn an_entry_knows_its_line() {
    let file =
        YamlFile { text: "models:\n  - name: a\n\n  - name: b\n    config:\n      x: 1\n".into(), ..<_>::default() };
    let model = [Step::Key("models"), Step::Index(1)];
    assert_eq!(file.line_of(&model), 4);
    assert_eq!(file.line_of(&[&model[..], &[Step::Key("config"), Step::Key("x")]].concat()), 6);
    assert_eq!(file.line_of(&[&model[..], &[Step::Key("absent")]].concat()), 4);
}

#[test]
fn a_dump_is_laid_out_as_pyyaml_lays_it_out() {
    let value = json!({"b": [1, {"c": "yes", "d": []}, [null]], "a": {"e": "it's: so"}});
    assert_eq!(dump(&value, true), "a:\n  e: 'it''s: so'\nb:\n- 1\n- c: 'yes'\n  d: []\n- - null\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn dumped_text_reads_back_the_same(key in "[a-z :#'-]{1,6}", word in "[ -~é\n]{0,8}") {
        let value = json!({key: [word]});
        prop_assert_eq!(parse(&dump(&value, false)).unwrap(), value);
    }
}
