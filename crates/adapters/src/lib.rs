//! The warehouse contract, and every strategy and materialization.
