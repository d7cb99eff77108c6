//! `dbt init`: a new project that builds at once on DuckDB.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use siltstone_core::{Diagnostic, artifact};

use crate::args::Args;
use crate::report::Reporter;

const PROFILES: &str = "profiles.yml";
const FILES: [(&str, &str); 6] = [
    ("dbt_project.yml", include_str!("../../starter/dbt_project.yml")),
    (PROFILES, include_str!("../../starter/profiles.yml")),
    (".gitignore", include_str!("../../starter/gitignore")),
    ("seeds/raw_orders.csv", include_str!("../../starter/seeds/raw_orders.csv")),
    ("models/orders.sql", include_str!("../../starter/models/orders.sql")),
    ("models/orders.yml", include_str!("../../starter/models/orders.yml")),
];

pub fn run(args: &Args, reporter: &Reporter) -> Result<(), Diagnostic> {
    let name = args.project_name.clone().map_or_else(|| ask_for_name(reporter), Ok)?;
    let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if !is_word || name.chars().next().is_none_or(char::is_numeric) {
        return Err(Diagnostic::runtime(format!("'{name}' cannot be a project's name."))
            .hint("Use letters, digits and underscores, and do not start with a digit: my_shop."));
    }
    let folder = args.project_dir.as_deref().map_or_else(|| PathBuf::from(&name), |parent| parent.join(&name));
    if !is_free(&folder) {
        return Err(Diagnostic::runtime(format!("{} is there already, and was left as it is.", folder.display()))
            .hint("Choose another name."));
    }
    for (path, text) in FILES.iter().filter(|(path, _)| *path != PROFILES || !args.skip_profile_setup) {
        artifact::write_text(&folder.join(path), &text.replace("PROJECT_NAME", &format!("\"{name}\"")))?;
    }
    reporter.info(format!("Created the project {name}. Build it with:\n\n  cd {}\n  dbt build\n", folder.display()));
    Ok(())
}

fn is_free(folder: &Path) -> bool {
    folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none())
}

fn ask_for_name(reporter: &Reporter) -> Result<String, Diagnostic> {
    let missing = || Diagnostic::runtime("The project needs a name.").hint("Give one: dbt init my_shop");
    if !io::stdin().is_terminal() {
        return Err(missing());
    }
    reporter.print("Enter a name for your project (letters, digits, underscores):");
    io::stdin().lines().next().and_then(Result::ok).map(|line| line.trim().to_owned()).ok_or_else(missing)
}
