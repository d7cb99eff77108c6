//! Unit tests: a model's SQL over made-up inputs, compared with the rows that it should give. Nothing is written.

mod diff;
mod fixture;

use std::sync::Arc;

use itertools::Itertools;
use siltstone_adapters::materialize::{Action, TestResult, TestStatus};
use siltstone_adapters::{Column, Outcome, Session};
use siltstone_core::manifest::Target;
use siltstone_core::node::UnitTest;
use siltstone_core::{Diagnostic, Json, JsonMap, Node, ResourceType};

use self::fixture::Fixture;
use super::ctes;
use crate::context::{Overrides, Scope};

type Result<T> = std::result::Result<T, Diagnostic>;

/// One unit test, in the scope of its own node.
pub(super) struct Trial<'a> {
    pub scope: &'a Arc<Scope>,
    pub test: &'a UnitTest,
}

impl Trial<'_> {
    /// The model's SQL, with a fixture in place of everything that it reads.
    pub fn compile(&self) -> Result<String> {
        let model = self.model()?;
        let mut overrides = Overrides {
            macros: self.overridden("macros"),
            vars: self.overridden("vars"),
            env_vars: self.overridden("env_vars"),
            ..Overrides::default()
        };
        // `this` comes last, because its columns may have to be worked out from the other inputs.
        let inputs: Vec<_> = self
            .test
            .given
            .iter()
            .map(|given| Ok::<_, Diagnostic>((self.input(model, given)?, given)))
            .try_collect()?;
        for (input, given) in inputs.into_iter().sorted_by_key(|(input, _)| input.unique_id == model.unique_id) {
            let sql = match Fixture::of(given) {
                Fixture::Query(sql) => self.scope.render_text(sql),
                Fixture::Rows(rows) => (self.columns_of(input, model, &overrides))
                    .and_then(|columns| fixture::select(self.scope, rows, &columns, &format!("'{}'", input.name))),
            };
            if overrides.inputs.insert(input.unique_id.clone(), sql).is_some() {
                return Err(self.fault(format!("The input {} is given twice", given["input"])));
            }
        }
        self.compile_model(model, overrides)
    }

    /// Runs the compiled SQL, and compares its rows with the expected ones in any order.
    pub fn run(&self, sql: &str) -> Result<Outcome> {
        if self.scope.library.materialization("unit").is_some() {
            return Err(self.fault("A project's own 'unit' materialization is not supported"));
        }
        let flags = &self.scope.library.base.invocation.args;
        let header = self.scope.node.config.str("sql_header");
        if let Some(header) =
            header.filter(|_| flags.get("require_sql_header_in_test_configs") == Some(&Json::Bool(true)))
        {
            self.session().execute_user(header)?;
        }
        let query = self.comparison(sql)?;
        self.scope.second().run.write("run", &self.scope.node, None, &query)?;
        let (response, table) = self.session().fetch(&query, None).map_err(|error| self.rejected(error))?;
        let message = diff::describe(&table);
        let status = if message.is_some() { TestStatus::Fail } else { TestStatus::Pass };
        let result = TestResult { status, failures: message.is_some().into(), message, is_stored: false };
        Ok(Outcome { response, action: Action::Tested(result) })
    }

    /// One query for both sets of rows, so that the warehouse gives them the same types. The first column tells them apart.
    fn comparison(&self, sql: &str) -> Result<String> {
        const OUTPUT: &str = "expected output";
        let mut columns = self.session().describe(sql).map_err(|error| self.rejected(error))?;
        let expected = match Fixture::of(&self.test.expect) {
            Fixture::Query(sql) => sql.to_owned(),
            Fixture::Rows(rows) => {
                columns = fixture::named_columns(rows, columns, OUTPUT).map_err(|error| self.placed(error))?;
                fixture::select(self.scope, rows, &columns, OUTPUT)?
            }
        };
        let names = columns.iter().map(|column| self.scope.dialect().quote(&column.name)).join(", ");
        Ok(format!(
            "select 1 as dbt_is_actual, {names} from (\n{sql}\n) dbt_internal_unit_test_actual\nunion all\n\
             select 0 as dbt_is_actual, {names} from (\n{expected}\n) dbt_internal_unit_test_expected"
        ))
    }

    fn session(&self) -> &Session {
        &self.scope.second().session
    }

    fn model(&self) -> Result<&Arc<Node>> {
        let model = self.test.tested_node.as_ref().and_then(|id| self.scope.second().run.manifest.nodes.get(id));
        model.ok_or_else(|| self.fault(format!("Unable to find model '{}'", self.test.model)))
    }

    fn overridden(&self, kind: &str) -> JsonMap {
        self.test.overrides.as_ref().and_then(|it| it[kind].as_object()).cloned().unwrap_or_default()
    }

    fn compile_model(&self, model: &Arc<Node>, overrides: Overrides) -> Result<String> {
        ctes::compile(&self.scope.fresh(model, None).overridden(overrides)).map_err(|error| self.placed(error))
    }

    /// The node that an `input` names. It is rendered, so that a project's own `ref` means what it does in the model.
    fn input<'a>(&'a self, model: &'a Arc<Node>, given: &Json) -> Result<&'a Arc<Node>> {
        let written = given["input"].as_str().unwrap_or_default().trim();
        if written == "this" {
            return Ok(model);
        }
        let seen = self.scope.library.first_pass_text(model, &format!("{{{{ {written} }}}}")).unwrap_or_default();
        let target = match (seen.refs.first(), seen.sources.first()) {
            (Some(wanted), _) => Target::Ref(wanted),
            (None, Some((source, table))) => Target::Source(source, table),
            (None, None) => {
                let cause =
                    format!("Unit test given inputs must be either a 'ref', 'source' or 'this' call. Got: {written}");
                return Err(self.fault(cause));
            }
        };
        let found = self.scope.second().run.manifest.resolve(&model.package_name, target);
        found.map_err(|_| {
            self.fault(format!("The unit test had an input ({written}) which was not found in the manifest"))
        })
    }

    /// The columns that an input's rows are given. Where the input is in no table, its SQL tells.
    fn columns_of(&self, input: &Arc<Node>, model: &Arc<Node>, overrides: &Overrides) -> Result<Vec<Column>> {
        let (session, dialect) = (self.session(), self.scope.dialect());
        if input.is_ephemeral() {
            return session.describe(&ctes::compile(&self.scope.fresh(input, None))?);
        }
        if input.resource_type() == ResourceType::Source
            && let Some(location) = dialect.source_location(input)?
        {
            return session.describe(&format!("select * from {location}"));
        }
        let relation = self.scope.place_of(self.scope.second(), input)?;
        // Once its schema is listed, the columns of each input take one query.
        session.relation(&relation)?;
        match session.columns(&relation)? {
            columns if !columns.is_empty() => Ok(columns),
            _ if input.unique_id == model.unique_id => {
                let mut first_run = overrides.clone();
                first_run.macros.insert("is_incremental".to_owned(), false.into());
                session.describe(&self.compile_model(model, first_run)?)
            }
            _ => Err(self
                .fault(format!(
                    "Not able to get columns for unit test '{}' from relation {} because the relation doesn't exist",
                    self.scope.node.name,
                    dialect.render(&relation),
                ))
                .hint("Build it first (--empty is enough), or give this input with `format: sql`.")),
        }
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Diagnostic {
        self.placed(Diagnostic::compilation(cause))
    }

    fn rejected(&self, error: Diagnostic) -> Diagnostic {
        let name = &self.scope.node.name;
        self.placed(error).note(format!(
            "An error occurred during execution of unit test '{name}'. \
             There may be an error in the unit test definition: check the data types."
        ))
    }

    /// Points at the test's definition, unless a more exact place is known.
    fn placed(&self, mut error: Diagnostic) -> Diagnostic {
        let node = &self.scope.node;
        if error.file.is_none() {
            error.line = self.scope.library.projects.line_of(node);
        }
        error.about(node.subject()).in_file(self.scope.file())
    }
}
