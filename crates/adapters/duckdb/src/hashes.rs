//! Tells whether hashes are all different, several times faster than DuckDB's general `group by` can.

use duckdb::arrow::array::AsArray;
use duckdb::arrow::datatypes::UInt64Type;
use rayon::prelude::*;

/// Hashes are dealt into buckets by their top bits, so that each bucket is sorted within the processor's cache.
const BUCKET_BITS: u32 = 9;

/// Streams a statement's one column of `ubigint`s.
pub fn are_distinct(statement: &mut duckdb::Statement) -> duckdb::Result<bool> {
    let mut buckets = vec![Vec::new(); 1 << BUCKET_BITS];
    for batch in statement.stream_arrow([])? {
        let batch = batch?;
        let Some(hashes) = batch.column(0).as_primitive_opt::<UInt64Type>() else { return Ok(false) };
        hashes.values().iter().for_each(|&hash| buckets[(hash >> (u64::BITS - BUCKET_BITS)) as usize].push(hash));
    }
    Ok(buckets.into_par_iter().all(|mut bucket| {
        bucket.sort_unstable();
        bucket.is_sorted_by(|one, next| one < next)
    }))
}
