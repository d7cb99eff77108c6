//! Checks a revision out with the user's own `git`, so that their keys and credential helpers apply.

use std::fs;
use std::path::Path;
use std::process::Command;

use siltstone_core::Diagnostic;

/// Fills the empty folder `into` with the files of a revision, and returns its commit.
///
/// A relative `url` is relative to `project_root`.
pub(crate) fn check_out(url: &str, revision: &str, project_root: &Path, into: &Path) -> Result<String, Diagnostic> {
    let repository = into.join(".git");
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(project_root).env("GIT_DIR", &repository).env("GIT_WORK_TREE", into);
        // Inside a git hook these would point into the user's own repository.
        command.env_remove("GIT_INDEX_FILE").env_remove("GIT_OBJECT_DIRECTORY").env_remove("GIT_COMMON_DIR");
        let output = command.args(arguments).output().map_err(|error| {
            Diagnostic::runtime(format!("Could not run git: {error}")).hint("Install git, and put it on the PATH.")
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let reason = String::from_utf8_lossy(&output.stderr);
        Err(Diagnostic::runtime(format!("Error checking out spec='{revision}' for repo {url}\n{}", reason.trim()))
            .hint("Check the address and the revision, and that `git clone` can reach the repository from here."))
    };

    git(&["init", "--quiet"])?;
    let fetched = match git(&["fetch", "--quiet", "--depth=1", "--", url, revision]) {
        Ok(_) => "FETCH_HEAD",
        // An abbreviated commit, or one on a server that hands out only branches and tags, takes the whole history.
        Err(_) if revision.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            git(&["fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*"])?;
            revision
        }
        Err(error) => return Err(error),
    };
    git(&["reset", "--quiet", "--hard", fetched, "--"])?;
    let commit = git(&["rev-parse", "HEAD"])?;
    // Its records may hold the URL with its credentials.
    fs::remove_dir_all(&repository).map_err(|error| Diagnostic::io("delete", &repository, error))?;
    Ok(commit)
}
