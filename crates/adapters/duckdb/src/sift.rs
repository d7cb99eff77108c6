//! Looks for repeated keys in rows as they stream by, several times faster than DuckDB's general `group by` can.

use std::hash::BuildHasher;

use duckdb::arrow::array::{Array, AsArray};
use duckdb::arrow::datatypes::DataType;
use foldhash::quality::FixedState;
use foldhash::{HashSet, HashSetExt};
use rayon::prelude::*;

/// Many hashes are dealt into buckets by their top bits, so that each bucket is searched within the processor's cache.
const BUCKET_BITS: u32 = 9;
const FEW: usize = 1 << 16;

/// The hashes of one column's values.
#[derive(Default)]
struct Hashes {
    latest: Vec<u64>,
    buckets: Vec<Vec<u64>>,
}

/// See [`Connection::sift`](siltstone_adapters::Connection::sift).
pub fn sift(
    connection: &duckdb::Connection,
    sql: &str,
    keys: usize,
    most_rows: u64,
) -> duckdb::Result<Option<Vec<bool>>> {
    let sql = match most_rows > FEW as u64 {
        // A prepared statement gives its rows from one thread. All of them work on a materialized expression.
        true => &format!("with dbt_rows as materialized (\n{sql}\n) from dbt_rows"),
        false => sql,
    };
    // Prepared as it is, a query is planned twice. As a parameter it is planned only when it is run.
    let mut statement = connection.prepare("from query(?)")?;
    let batches = statement.stream_arrow([sql])?;
    let mut is_clean = vec![true; batches.get_schema().fields().len()];
    let mut hashes: Vec<_> = (0..keys).map(|_| Hashes::default()).collect();
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        rows += batch.num_rows() as u64;
        if rows > most_rows {
            return Ok(None);
        }
        for (index, column) in batch.columns().iter().enumerate() {
            is_clean[index] = is_clean[index]
                && match hashes.get_mut(index) {
                    Some(hashes) => hashes.add(column).is_some(),
                    None => column.as_boolean_opt().is_some_and(|faults| faults.true_count() == 0),
                };
        }
    }
    is_clean.iter_mut().zip(hashes).for_each(|(is_clean, hashes)| *is_clean = *is_clean && hashes.are_distinct());
    Ok(Some(is_clean))
}

impl Hashes {
    /// `None` for a type whose equal values can differ in their bytes, as floats and intervals do.
    fn add(&mut self, column: &dyn Array) -> Option<()> {
        let hash = |bytes: &[u8]| FixedState::default().hash_one(bytes);
        match column.data_type() {
            DataType::Utf8 => {
                self.latest.extend(column.as_string::<i32>().iter().flatten().map(|it| hash(it.as_bytes())))
            }
            kind if kind.is_integer()
                || matches!(kind, DataType::Decimal128(..) | DataType::Date32 | DataType::Timestamp(..)) =>
            {
                let (data, width) = (column.to_data(), kind.primitive_width()?);
                let values = data.buffers().first()?.chunks_exact(width).skip(data.offset()).take(data.len());
                self.latest.extend(values.enumerate().filter(|(row, _)| data.is_valid(*row)).map(|(_, it)| hash(it)));
            }
            _ => return None,
        }
        if self.latest.len() > FEW {
            self.deal();
        }
        Some(())
    }

    fn deal(&mut self) {
        self.buckets.resize_with(1 << BUCKET_BITS, Vec::new);
        self.latest.drain(..).for_each(|hash| self.buckets[(hash >> (u64::BITS - BUCKET_BITS)) as usize].push(hash));
    }

    fn are_distinct(mut self) -> bool {
        let are_distinct = |hashes: Vec<u64>| {
            let mut seen = HashSet::with_capacity(hashes.len());
            hashes.into_iter().all(|hash| seen.insert(hash))
        };
        if self.buckets.is_empty() {
            return are_distinct(self.latest);
        }
        self.deal();
        self.buckets.into_par_iter().all(are_distinct)
    }
}
