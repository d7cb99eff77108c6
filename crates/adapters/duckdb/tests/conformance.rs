//! The conformance suite on DuckDB, with transactions and without.

use serde_json::json;
use siltstone_conformance::Lab;
use siltstone_conformance::cases::histories;
use siltstone_duckdb::ADAPTER;

siltstone_conformance::suite!(ADAPTER, json!({}));

mod without_transactions {
    use super::{ADAPTER, json};

    siltstone_conformance::suite!(ADAPTER, json!({"disable_transactions": true}));
}

#[test]
fn many_more_histories_agree_with_the_model() {
    for disable_transactions in [false, true] {
        let lab = Lab::new(ADAPTER, &json!({"disable_transactions": disable_transactions}), "histories");
        (3..90).for_each(|seed| histories::play(&lab, seed));
    }
}
