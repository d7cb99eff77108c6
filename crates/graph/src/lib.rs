//! The DAG of a project: cycles, selection and what may run next.
