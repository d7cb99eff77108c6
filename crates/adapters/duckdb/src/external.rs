//! The `external` materialization: a model's rows in Parquet, CSV or JSON files, and a view that reads them back.

use std::collections::BTreeMap;

use itertools::Itertools;
use siltstone_adapters::materialize::{Action, table, view};
use siltstone_adapters::{Column, Dialect, Job, Outcome, Result, Value};
use siltstone_core::{Config, Diagnostic, Json, JsonMap, RelationType};

use crate::dialect::TEXT;
use crate::profile::{constant, plain};

const FORMATS: [&str; 3] = ["parquet", "csv", "json"];
/// Each compression, with the ending that it gives a file.
const COMPRESSIONS: [(&str, &str); 2] = [("gzip", ".gz"), ("zstd", ".zst")];
/// Options of `copy` whose values are text, with their names in `read_csv`.
const TEXT_OPTIONS: [(&str, &str); 9] = [
    ("delimiter", "delim"),
    ("delim", "delim"),
    ("sep", "delim"),
    ("quote", "quote"),
    ("escape", "escape"),
    ("null", "nullstr"),
    ("nullstr", "nullstr"),
    ("dateformat", "dateformat"),
    ("timestampformat", "timestampformat"),
];

/// Writes the files, and then makes the view.
pub fn materialize(job: &Job) -> Result<Outcome> {
    if job.config().get("plugin").is_some() || job.config().bool("glue_register") == Some(true) {
        return Err(Diagnostic::compilation("The settings 'plugin' and 'glue_register' need Python"));
    }
    let files = Files::of(job)?;
    job.frame(RelationType::View, || {
        job.check_contract(job.sql)?;
        // The files are touched only once the model's query has succeeded.
        let staged = table::stage(job, job.sql)?;
        let (rows, columns) = (TEXT.render(&staged), job.session.columns_of_existing(&staged)?);
        let count = job.session.query(&format!("select count(*) from {rows}"))?;
        let needs_row = count.first_row() == [Value::Int(0)] && files.needs_a_row();
        if needs_row {
            job.run(&format!("insert into {rows} default values"))?;
        }
        job.run(&format!("copy {rows} to {} ({})", TEXT.literal(&files.location), files.write_options()))?;
        job.session.drop_relation(&staged, RelationType::Table)?;

        read_back(job, &files.reader(job.config(), &columns)?, needs_row.then_some(&columns))
    })
}

/// Makes only the view, over the files that an earlier run wrote.
pub fn register(job: &Job) -> Result<Outcome> {
    let files = Files::of(job)?;
    let reader = files.reader(job.config(), &[])?;
    let sample = job.session.query(&format!("select * from {reader} limit 2"))?;
    let is_filler = files.needs_a_row() && sample.rows.len() == 1 && sample.first_row().iter().all(Value::is_null);
    let columns = sample.columns.iter().map(|name| Column::new(name, "")).collect_vec();
    job.session.create_schema(job.target())?;
    read_back(job, &reader, is_filler.then_some(&columns))
}

/// Makes the view. `filler` has the columns of the row of NULLs that stands for no rows, if the files hold one.
fn read_back(job: &Job, reader: &str, filler: Option<&Vec<Column>>) -> Result<Outcome> {
    let has_value = |column: &Column| format!("{} is not null", TEXT.quote(&column.name));
    let filter = filler.map(|columns| format!(" where {}", columns.iter().map(has_value).join(" or ")));
    let response = view::build(job, &format!("select * from {reader}{}", filter.unwrap_or_default()))?;
    Ok(Outcome { response, action: Action::Built })
}

/// Where a model's files go, and how they are written.
struct Files {
    location: String,
    /// The options of `copy`, by their lower-case names.
    options: BTreeMap<String, String>,
}

impl Files {
    fn of(job: &Job) -> Result<Self> {
        let config = job.config();
        let given = config.parse::<JsonMap>("options")?.unwrap_or_default();
        let older = ["format", "delimiter"].into_iter().filter_map(|name| Some((name, config.get(name)?)));
        let render = |(name, value): (&str, &Json)| {
            Ok::<_, Diagnostic>((name.to_lowercase(), job.templates.render(&plain(value))?))
        };
        let options =
            given.iter().map(|(name, value)| (name.as_str(), value)).chain(older).map(render).try_collect()?;
        let mut files = Self { location: String::new(), options };

        files.location = match config.str("location") {
            Some(location) => job.templates.render(location)?,
            None => {
                let root = job.session.warehouse().target().fields.get("external_root").map(plain).unwrap_or_default();
                let ending =
                    if files.option("partition_by").is_some() { String::new() } else { format!(".{}", files.format()) };
                format!("{root}/{}{ending}", job.target().name())
            }
        };
        files.infer_from_name();
        if config.get("format").is_some() && !FORMATS.contains(&files.format().as_str()) {
            return Err(Diagnostic::compilation(format!(
                "The format '{}' is not one of {}",
                files.format(),
                FORMATS.join(", ")
            )));
        }
        Ok(files)
    }

    fn infer_from_name(&mut self) {
        let mut name = self.location.rsplit('/').next().unwrap_or_default().to_lowercase();
        if let Some((compression, ending)) = COMPRESSIONS.into_iter().find(|(_, ending)| name.ends_with(ending)) {
            name.truncate(name.len() - ending.len());
            self.options.entry("compression".into()).or_insert(compression.into());
        }
        let fallback = if self.option("delimiter").is_some() { "csv" } else { "parquet" };
        self.options
            .entry("format".into())
            .or_insert(name.rsplit_once('.').map_or(fallback, |(_, ending)| ending).into());
        if self.format() == "csv" {
            self.options.entry("header".into()).or_insert("true".into());
        }
    }

    /// An option's value, without the quotes that it may have been given in.
    fn option(&self, name: &str) -> Option<String> {
        let value = self.options.get(name)?;
        let inner = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        Some(inner.map_or_else(|| value.clone(), |inner| inner.replace("''", "'")))
    }

    fn is_on(&self, name: &str) -> bool {
        self.option(name)
            .is_some_and(|value| !["false", "0", "f", "no", "n", ""].contains(&value.to_lowercase().as_str()))
    }

    fn format(&self) -> String {
        self.option("format").map_or_else(|| "parquet".into(), |format| format.to_lowercase())
    }

    fn partitions(&self) -> Vec<String> {
        let list = self.option("partition_by").unwrap_or_default();
        list.trim_matches(['(', ')', ' ']).split_terminator(',').map(|name| name.trim().to_owned()).collect()
    }

    fn is_folder(&self) -> bool {
        ["partition_by", "per_thread_output", "file_size_bytes", "row_groups_per_file"]
            .iter()
            .any(|name| self.is_on(name))
    }

    /// One Parquet file keeps its columns with no rows. Anything else needs a row of NULLs, which the view hides.
    fn needs_a_row(&self) -> bool {
        self.format() != "parquet" || self.is_folder()
    }

    fn write_options(&self) -> String {
        let option = |(name, value): (&String, &String)| match name.as_str() {
            "partition_by" => format!("{name} ({})", self.partitions().join(", ")),
            _ if TEXT_OPTIONS.iter().any(|(text, _)| text == name) => {
                format!("{name} {}", TEXT.literal(&self.option(name).unwrap_or_default()))
            }
            _ => format!("{name} {value}"),
        };
        self.options.iter().map(option).join(", ")
    }

    /// The file, or a pattern for all of them.
    fn pattern(&self) -> String {
        if !self.is_folder() {
            return self.location.clone();
        }
        let ending = self.option("file_extension").unwrap_or_else(|| self.format());
        let compression =
            COMPRESSIONS.into_iter().find(|(name, _)| self.option("compression").as_deref() == Some(name));
        let more =
            compression.map(|(_, more)| more).filter(|more| self.format() != "parquet" && !ending.ends_with(more));
        let folders = "/*".repeat(self.partitions().len());
        format!("{}{folders}/*.{}{}", self.location, ending.trim_start_matches('.'), more.unwrap_or_default())
    }

    /// The call that reads the files as they were written, unless the model's `*_read_options` say otherwise.
    fn reader(&self, config: &Config, columns: &[Column]) -> Result<String> {
        let format = FORMATS.into_iter().find(|known| *known == self.format()).unwrap_or("parquet");
        let mut options = BTreeMap::<String, Json>::new();
        if format == "csv" {
            options.extend(
                TEXT_OPTIONS.iter().filter_map(|(write, read)| Some(((*read).into(), self.option(write)?.into()))),
            );
            if !self.is_on("header") {
                let in_files =
                    columns.iter().map(|column| column.name.clone()).filter(|name| !self.partitions().contains(name));
                options.insert("header".into(), false.into());
                options.extend((!columns.is_empty()).then(|| ("names".into(), in_files.collect())));
            }
        }
        options.extend(
            self.option("compression").filter(|_| format != "parquet").map(|it| ("compression".into(), it.into())),
        );
        for (name, value) in config.parse::<JsonMap>(&format!("{format}_read_options"))?.unwrap_or_default() {
            let name = name.to_lowercase();
            let name = TEXT_OPTIONS.iter().find(|(write, _)| *write == name).map_or(name, |(_, read)| (*read).into());
            if name == "columns" || name == "column_names" {
                options.remove("names");
            }
            options.insert(name, value);
        }
        let options = options.iter().map(|(name, value)| format!(", {name} = {}", constant(value))).join("");
        Ok(format!("read_{format}({}{options})", TEXT.literal(&self.pattern())))
    }
}
