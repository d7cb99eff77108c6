//! One test suite that every warehouse crate runs, with no Jinja in the way.
//!
//! ```text
//! siltstone_conformance::suite!(my_warehouse::ADAPTER, json!({"host": "127.0.0.1", "schema": "tests"}));
//! ```
//!
//! That makes a `#[test]` of each case. A case works in a schema of its own, so cases can run side by side.

pub mod cases;
mod fault;
mod lab;
mod model;

pub use fault::Fault;
pub use lab::{Lab, Run};
pub use model::Model;

/// Defines every case as a test, given an [`Adapter`](siltstone_adapters::Adapter) and a target's fields as JSON.
///
/// After those, `beyond_the_emulator { case: "error", }` lists the cases that an emulator cannot run. Each must then
/// fail with that error, so that the list hides no other fault and cannot outlive its cause.
#[macro_export]
macro_rules! suite {
    ($adapter:expr, $settings:expr $(, beyond_the_emulator { $($case:ident: $error:literal,)* })?) => {
        const BEYOND_THE_EMULATOR: &[(&str, &str)] = &[$($((stringify!($case), $error)),*)?];
        $crate::suite!(@cases $adapter, $settings,
            relations {
                a_relation_can_change_its_kind
                a_rebuild_can_read_the_table_that_it_replaces
                a_failed_rebuild_leaves_the_old_table
                awkward_names_are_quoted
                long_names_do_not_collide
                a_contract_orders_the_columns_and_refuses_others
                a_test_counts_and_stores_its_failures
            }
            strategies {
                append_adds_every_row
                a_key_replaces_rows
                delete_insert_replaces_a_partition
                a_key_can_be_an_expression
                a_predicate_can_compare_the_table_with_the_batch
                merge_updates_only_the_chosen_columns
                an_or_stays_inside_its_predicate
                a_full_refresh_rebuilds_unless_the_model_forbids_it
            }
            schema_changes {
                columns_match_by_name
                ignore_names_a_new_column_and_refuses_a_lost_one
                fail_refuses_any_change
                append_new_columns_adds_and_never_drops
                sync_all_columns_adds_and_drops
                sync_all_columns_widens_and_never_narrows
                a_change_of_case_is_no_change
            }
            safety {
                null_matches_null_in_a_composite_key
                a_wholly_null_key_needs_a_decision
                merge_refuses_a_key_that_comes_twice
                an_empty_table_takes_the_first_run_rendering
                a_value_that_would_be_altered_is_refused
                a_key_that_is_no_column_fails_the_first_run
            }
            seeds {
                cells_load_as_written
                a_reseeded_table_follows_its_file
            }
            snapshots {
                a_later_time_closes_a_version_and_adds_one
                a_key_with_two_current_versions_is_left_with_one
                checked_columns_see_nulls_and_new_columns
                a_deleted_row_is_marked_once_and_can_come_back
                a_snapshots_composite_key_can_hold_a_null
                a_snapshot_refuses_what_would_corrupt_it
                a_snapshot_is_all_or_nothing
            }
            batches {
                a_run_replaces_its_lookback_and_resumes_after_missed_ones
                a_failed_batch_is_loaded_by_a_later_run
                an_empty_run_deletes_no_batch
                a_refresh_in_batches_is_all_or_nothing
                no_failure_leaves_a_gap_after_the_next_run
            }
            faults {
                delete_insert_is_all_or_nothing
                merge_with_new_columns_is_all_or_nothing
                a_rebuild_is_all_or_nothing
                a_seed_is_all_or_nothing
            }
            trust {
                verify_tells_drift_from_pending_rows_and_noise
                verify_reports_exactly_what_was_planted
                a_repair_is_all_or_nothing
                an_audit_sees_the_table_as_it_would_be_and_can_keep_it_from_readers
                the_ledger_keeps_the_latest_entry_of_each_table
            }
            histories {
                random_histories_agree_with_a_model
            }
        );
    };
    (@cases $adapter:expr, $settings:expr, $($topic:ident { $($case:ident)* })*) => {
        $($(
            #[test]
            fn $case() {
                let lab = $crate::Lab::new($adapter, &$settings, stringify!($case));
                $crate::run_case(stringify!($case), BEYOND_THE_EMULATOR, || $crate::cases::$topic::$case(&lab));
            }
        )*)*
    };
}

/// Runs a case for [`suite`].
#[doc(hidden)]
pub fn run_case(name: &str, beyond_the_emulator: &[(&str, &str)], case: impl FnOnce()) {
    let Some((_, expected)) = beyond_the_emulator.iter().find(|(listed, _)| *listed == name) else { return case() };
    let failure = std::panic::catch_unwind(std::panic::AssertUnwindSafe(case)).expect_err("the emulator now runs it");
    let message = failure.downcast_ref::<String>().cloned().unwrap_or_default();
    assert!(message.contains(expected), "it failed, but not with {expected:?}");
}
