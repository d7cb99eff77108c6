//! The I/O half of the contract: one open connection to a warehouse.

use std::sync::Arc;

use serde::Serialize;
use siltstone_core::{Diagnostic, Json, JsonMap, Node, Relation, RelationType};

use crate::bindings::Binding;
use crate::dialect::NewView;
use crate::{Column, Table};

/// One connection, in autocommit until it is sent `begin`. Only a [`Session`](crate::Session) calls it.
pub trait Connection: Send {
    /// Takes on the settings of the node whose statements follow, such as its query tag, and drops the last one's.
    /// `label` is the query comment, if the project has `job-label`.
    fn enter(&mut self, _node: Option<&Node>, _label: Option<&str>) -> Result<(), Error> {
        Ok(())
    }

    /// Runs one statement or a script, and tells what its last statement did.
    fn execute(&mut self, sql: &str) -> Result<Response, Error>;

    /// The same, with the last statement's rows, `limit` at most.
    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error>;

    /// The names of a database's schemas.
    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error>;

    /// What a schema holds: nothing, if it does not exist.
    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error>;

    /// A relation's columns in order: none, if it does not exist.
    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error>;

    /// The same for a relation that is known to exist, where that allows a quicker way.
    fn columns_of_existing(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        self.columns(relation)
    }

    /// The columns that a query would return, without running it.
    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error>;

    /// How many keys [`sift`](Self::sift) may hold. None, unless reading rows is quicker than grouping them in SQL.
    fn room_for_keys(&mut self) -> Result<u64, Error> {
        Ok(0)
    }

    /// Reads a query whose first columns are `keys` and whose others are conditions. For each column, it tells whether
    /// its values other than NULL are certain to be distinct, or else never true. `None` past `most_rows`.
    fn sift(&mut self, _sql: &str, _keys: usize, _most_rows: u64) -> Result<Option<Vec<bool>>, Error> {
        Ok(None)
    }

    /// Adds rows to a table in bulk. The cells are bound or streamed, never pasted into SQL.
    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error>;

    /// A handle with which another thread stops the running statement.
    fn canceller(&self) -> Canceller;

    /// What would stop a relation from being dropped, in the order in which to drop it.
    fn dependents(&mut self, _relation: &Relation) -> Result<Vec<Dependent>, Error> {
        Ok(Vec::new())
    }

    /// What would stop a table's columns from being dropped or retyped.
    fn column_dependents(&mut self, _table: &Relation) -> Result<Vec<Dependent>, Error> {
        Ok(Vec::new())
    }

    /// The views and foreign keys that are bound directly to a relation. Until the transaction ends, no other run
    /// changes them.
    fn bindings(&mut self, _relation: &Relation) -> Result<Vec<Binding>, Error> {
        Ok(Vec::new())
    }

    /// Limits how long a statement of this transaction waits for a lock, or with `None` lifts the limit.
    fn limit_waits(&mut self, _limit: Option<std::time::Duration>) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the last statement failed only because it could not wait for a lock.
    fn has_timed_out(&self) -> bool {
        false
    }

    /// How an existing materialized view differs from the one that is wanted.
    fn drift(&mut self, _view: &NewView) -> Result<Drift, Error> {
        Ok(Drift::default())
    }

    /// Stores the descriptions of a node's columns, and names those that the relation lacks. `None` leaves the work to
    /// [`Dialect::comment`](crate::Dialect::comment).
    fn document_columns(&mut self, _relation: &Relation, _node: &Node) -> Result<Option<Vec<String>>, Error> {
        Ok(None)
    }

    /// Who may do what with a relation, its owner aside.
    fn grants(&mut self, _relation: &Relation) -> Result<Vec<Grant>, Error> {
        Ok(Vec::new())
    }

    /// Takes the relation's lock until [`unlock`](Self::unlock), or fails with [`Error::Busy`] if another run has it.
    /// It returns the relation as that run may have left it.
    fn lock(&mut self, _relation: &Relation) -> Result<Option<Listed>, Error> {
        Ok(None)
    }

    /// Gives up every lock.
    fn unlock(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// Stops the statement that a connection is running, if any.
pub type Canceller = Arc<dyn Fn() + Send + Sync>;

/// Why a connection could not do what it was asked. No variant holds a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// There is no connection to be had.
    #[error("{cause}")]
    Connect { cause: String, hint: Option<String> },
    /// Another run holds what is needed, so the session waits and asks again.
    #[error("{0}")]
    Busy(String),
    /// The connection broke, and its transaction with it. The session opens another for the next node.
    #[error("The connection was lost: {0}")]
    Lost(String),
    /// The warehouse refused a statement.
    #[error("{0}")]
    Statement(String),
    #[error("The statement was cancelled")]
    Cancelled,
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        match error {
            Error::Connect { cause, hint: Some(hint) } => Self::database(cause).hint(hint),
            Error::Cancelled => Self::runtime(error),
            _ => Self::database(error),
        }
    }
}

/// dbt's `adapter_response`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Response {
    #[serde(rename = "_message")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_affected: Option<u64>,
    /// How many of a merge's rows were new, where the warehouse tells.
    #[serde(skip)]
    pub rows_inserted: Option<u64>,
    /// A warehouse's own facts, such as `bytes_billed`.
    #[serde(flatten)]
    pub extra: JsonMap,
}

impl Response {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// A relation that exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// Its identifier, as the catalog spells it.
    pub name: String,
    pub kind: RelationType,
    /// False where it is certain that [`Connection::dependents`] would find nothing.
    pub may_have_dependents: bool,
}

/// Something that is bound to a relation, and must step aside while the relation is replaced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependent {
    /// How a message names it.
    pub name: String,
    pub drop: Vec<String>,
    pub restore: Vec<String>,
    /// For a table with a foreign key: its name, and how to restore only its rows. That is enough if the run is about
    /// to rebuild it, and cannot fail for a row that has lost its parent.
    pub until_rebuilt: Option<(Relation, Vec<String>)>,
}

/// What has changed in the model of a materialized view since the view was made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift {
    pub has_other_query: bool,
    /// The statements that bring its settings, such as its indexes, up to date.
    pub alterations: Vec<String>,
}

/// One privilege of one user or role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub privilege: String,
    pub grantee: String,
}

/// Rows on their way into a table.
pub struct Rows<'a> {
    /// Every column of the table, in order.
    pub columns: &'a [Column],
    pub count: usize,
    /// The cell at a row and a column, as text that SQL's `cast` reads as the column's type. `None` is NULL.
    pub cell: &'a (dyn Fn(usize, usize) -> Option<&'a str> + Sync),
}

impl<'a> Rows<'a> {
    /// The cells of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = Option<&'a str>> {
        (0..self.columns.len()).map(move |column| (self.cell)(row, column))
    }

    /// All the rows as JSON lists of lists of texts, of about `bytes` each. Only a row by itself can be longer.
    pub fn json_chunks(&self, bytes: usize) -> impl Iterator<Item = String> {
        let mut rows = (0..self.count).map(|row| self.row(row).collect::<Json>().to_string()).peekable();
        std::iter::from_fn(move || {
            let mut chunk = rows.next()?;
            while let Some(row) = rows.next_if(|row| chunk.len() + row.len() < bytes) {
                chunk.extend([",", &row]);
            }
            Some(format!("[{chunk}]"))
        })
    }
}
