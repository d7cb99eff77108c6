//! The DAG of a project: cycles, selection and what may run next. Pure: no I/O and no threads.
//!
//! A [`Dag`] answers a [`Request`] with a [`Selection`]. A [`Plan`] orders the selection, and a [`Queue`] hands
//! its nodes out as they become ready.

mod dag;
mod plan;
mod queue;
mod select;
mod state;
mod test_gates;

pub use dag::Dag;
pub use plan::{Order, Plan};
pub use queue::{Outcome, Queue, Ready};
pub use select::{IndirectSelection, Request, Selection};
pub use state::State;
