//! `dbt deps`, against a hub on loopback and repositories on disk.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Project;

/// Serves files by their path, as the hub and its download host do.
struct Hub {
    url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Hub {
    fn start() -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let hub = Self { url: format!("http://{}", server.server_addr()), files: Arc::default() };
        let files = hub.files.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let body = files.lock().unwrap().get(request.url()).cloned();
                let status = if body.is_some() { 200 } else { 404 };
                request.respond(tiny_http::Response::from_data(body.unwrap_or_default()).with_status_code(status)).ok();
            }
        });
        hub
    }

    fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.files.lock().unwrap().insert(path.to_owned(), body.into());
    }

    fn edit_listing(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let path = format!("/api/v1/acme/{name}.json");
        let known = self.files.lock().unwrap().get(&path).map(|body| serde_json::from_slice(body).unwrap());
        let mut listing = known.unwrap_or(json!({"name": name, "namespace": "acme", "versions": {}}));
        edit(&mut listing);
        self.serve(&path, listing.to_string());
    }

    /// Adds a version of `acme/<name>`, whose macro `version()` gives that version.
    fn publish(&self, name: &str, version: &str, needs: Value) {
        let path = format!("/{name}/tar.gz/{version}");
        self.serve(&path, tarball(name, version));
        let downloads = json!({"tarball": format!("{}{path}", self.url), "format": "tgz"});
        let release = json!({"name": name, "version": version, "packages": needs, "require_dbt_version": [], "downloads": downloads});
        self.edit_listing(name, |listing| listing["versions"][version] = release);
    }

    fn project(&self, packages: &str) -> Project {
        let project = Project::with(&[("packages.yml", packages)]);
        project.env("DBT_PACKAGE_HUB_URL", &self.url).env("NO_PROXY", "127.0.0.1")
    }
}

fn package_files(name: &str, version: &str) -> [(&'static str, String); 2] {
    [
        ("dbt_project.yml", format!("name: {name}\n")),
        ("macros/version.sql", format!("{{% macro version() %}}{version}{{% endmacro %}}")),
    ]
}

fn tarball(name: &str, version: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, text) in package_files(name, version) {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("repo-{version}/{path}"), text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn write_package(folder: &Path, name: &str, version: &str) {
    fs::create_dir_all(folder.join("macros")).unwrap();
    package_files(name, version).into_iter().for_each(|(path, text)| fs::write(folder.join(path), text).unwrap());
}

fn git(repository: &Path, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(repository).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let done = command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
    let done = done.output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap().trim().to_owned()
}

/// Commits a version of the package `kit` in the folder `dbt`, and returns the commit.
fn commit(repository: &Path, version: &str) -> String {
    write_package(&repository.join("dbt"), "kit", version);
    for arguments in ["init -q -b main", "add .", "commit -q -m change", &format!("tag -a {version} -m release")] {
        git(repository, arguments);
    }
    git(repository, "rev-parse HEAD")
}

/// Each installed package as `name version`.
fn installed(project: &Project) -> Vec<String> {
    let names =
        fs::read_dir(project.path("dbt_packages")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let describe = |name| {
        let text = project.read(&format!("dbt_packages/{name}/macros/version.sql"));
        format!("{name} {}", text.replace("{% macro version() %}", "").replace("{% endmacro %}", ""))
    };
    itertools::sorted(names.map(describe)).collect()
}

#[test]
fn the_newest_version_that_everyone_accepts_is_installed_and_usable() {
    let hub = Hub::start();
    for version in ["1.0.0", "1.9.0", "1.10.0", "1.11.0-b1", "2.0.0"] {
        hub.publish("base", version, json!([]));
    }
    hub.publish("top", "0.1.0", json!([{"package": "acme/base", "version": [">=1.0.0", "<2.0.0"]}]));
    let project =
        hub.project("packages: [{package: acme/base, version: '>=1.0.0'}, {package: acme/top, version: 0.1.0}]");
    project.write("models/m.sql", "select '{{ base.version() }}' as version");

    project.dbt("deps").has("Installed from version 1.10.0").has("Updated version available: 2.0.0");
    assert_eq!(installed(&project), ["base 1.10.0", "top 0.1.0"]);
    project.dbt("run");
    assert_eq!(project.rows("select * from analytics.m"), ["1.10.0"]);
}

#[test]
fn the_lock_file_holds_until_an_upgrade_or_an_edit() {
    let hub = Hub::start();
    hub.publish("base", "1.0.0", json!([]));
    let project = hub.project("packages: [{package: acme/base, version: ['>=1.0.0', '<2.0.0']}]");
    project.dbt("deps --lock");
    assert_eq!(installed(&project), [""; 0]);

    hub.publish("base", "1.1.0", json!([]));
    project.dbt("deps").lacks("Updating lock file");
    assert_eq!(installed(&project), ["base 1.0.0"]);
    project.dbt("deps --upgrade");
    assert_eq!(installed(&project), ["base 1.1.0"]);
    project.write("packages.yml", "packages: [{package: acme/base, version: 1.0.0}]");
    project.dbt("deps");
    assert_eq!(installed(&project), ["base 1.0.0"]);
}

#[test]
fn the_lock_file_is_the_one_that_dbt_writes() {
    let project = Project::with(&[("packages.yml", "packages: [{local: lib}]")]);
    write_package(&project.path("lib"), "lib", "1");
    project.dbt("deps");
    let by_dbt = "packages:\n  - local: lib\n    name: lib\nsha1_hash: 53e758f4864519c3d3ec2d35824a0408594c0e7c\n";
    assert_eq!(project.read("package-lock.yml"), by_dbt);
}

#[test]
fn installing_needs_no_profile_and_none_of_a_runs_vars() {
    let settings =
        "name: shop\nprofile: absent\nmodels: {+enabled: \"{{ var('on') }}\", +schema: \"{{ target.schema[:3] }}\"}";
    let project = Project::with(&[("dbt_project.yml", settings), ("packages.yml", "packages: [{local: lib}]")]);
    write_package(&project.path("lib"), "lib", "1");
    project.dbt("deps");
    assert_eq!(installed(&project), ["lib 1"]);
}

#[test]
fn prereleases_and_versions_for_another_dbt_are_taken_only_on_request() {
    let hub = Hub::start();
    for version in ["1.0.0", "1.1.0", "1.2.0-rc1"] {
        hub.publish("base", version, json!([]));
    }
    hub.edit_listing("base", |it| it["versions"]["1.1.0"]["require_dbt_version"] = json!([">=0.20.0", "<1.0.0"]));
    let project = hub.project("packages: [{package: acme/base, version: '>=1.0.0'}]");
    project.dbt("deps").has("Installed from version 1.0.0");
    project.dbt("deps --upgrade --no-version-check").has("Installed from version 1.1.0");
    project.write("packages.yml", "packages: [{package: acme/base, version: '>=1.0.0', install_prerelease: true}]");
    project.dbt("deps").has("Installed from version 1.2.0-rc1");
}

#[test]
fn a_moved_package_installs_with_a_warning() {
    let hub = Hub::start();
    hub.publish("base", "1.0.0", json!([]));
    hub.edit_listing("base", |listing| listing["redirectnamespace"] = json!("globex"));
    let project = hub.project("packages: [{package: acme/base, version: 1.0.0}]");
    project.dbt("deps").has("deprecated in favor of `globex/base`");
    assert_eq!(installed(&project), ["base 1.0.0"]);
}

#[test]
fn a_failed_install_leaves_the_packages_and_the_lock_file() {
    let hub = Hub::start();
    hub.publish("base", "1.0.0", json!([]));
    hub.publish("base", "2.0.0", json!([]));
    hub.publish("top", "1.0.0", json!([{"package": "acme/base", "version": "<2.0.0"}]));
    hub.publish("cut", "1.0.0", json!([]));
    hub.serve("/cut/tar.gz/1.0.0", &tarball("cut", "1.0.0")[..60]);
    let project = hub.project("packages: [{package: acme/base, version: 1.0.0}]");
    project.dbt("deps");
    let lock = project.read("package-lock.yml");

    for (second, cause) in [
        ("{package: acme/cut, version: 1.0.0}", "not a whole .tar.gz"),
        ("{package: acme/top, version: 1.0.0}", "2.0.0, <2.0.0"),
        ("{package: acme/none, version: 1.0.0}", "acme/none was not found"),
        ("{package: acme/top}", "packages.yml:3"),
        ("{package: acme/top, version: latest}", "not a valid semantic version"),
        ("{local: nowhere}", "No dbt_project.yml found in nowhere"),
        ("{local: .}", "same name as the root project"),
        ("{git: nowhere.git, revision: v1}", "Error checking out spec='v1'"),
        (&format!("{{tarball: '{}/base/tar.gz/1.0.0', name: base}}", hub.url), "duplicate project"),
        (&format!("{{tarball: '{}/base/tar.gz/1.0.0', name: ../../up}}", hub.url), "Invalid package name"),
    ] {
        project.write("packages.yml", format!("packages:\n- {{package: acme/base, version: 2.0.0}}\n- {second}"));
        project.exits(2, "deps").has(cause);
        assert_eq!(
            (installed(&project), project.read("package-lock.yml")),
            (vec!["base 1.0.0".to_owned()], lock.clone())
        );
    }
}

#[test]
fn a_git_package_is_locked_to_its_commit() {
    let repository = TempDir::new().unwrap();
    let first = commit(repository.path(), "v1");
    let declare = |more| format!("packages: [{{git: '{}', subdirectory: dbt, {more}}}]", repository.path().display());
    let project = Project::with(&[("dependencies.yml", &declare(String::new()))]);
    project.dbt("deps").has("is not pinned");
    assert!(project.read("package-lock.yml").contains(&format!("revision: {first}")));

    commit(repository.path(), "v2");
    project.dbt("deps");
    assert_eq!(installed(&project), ["kit v1"]);
    for (revision, expected) in [("main", "kit v2"), ("v1", "kit v1"), ("v2", "kit v2"), (&first[..10], "kit v1")] {
        project.write("dependencies.yml", declare(format!("revision: '{revision}', warn-unpinned: false")));
        project.dbt("deps").lacks("is not pinned");
        assert_eq!(installed(&project), [expected]);
    }
}

#[test]
fn local_packages_are_linked_with_their_own_and_never_deleted() {
    let project = Project::with(&[
        ("packages.yml", "packages: [{local: \"{{ var('folder') }}/a\"}]"),
        ("libs/a/packages.yml", "packages: [{local: ../b}]"),
        ("libs/b/packages.yml", "packages: [{local: ../a}]"),
    ]);
    write_package(&project.path("libs/a"), "a", "1");
    write_package(&project.path("libs/b"), "b", "1");
    project.dbt("deps --vars '{folder: libs}'");
    write_package(&project.path("libs/a"), "a", "2");
    assert_eq!(installed(&project), ["a 2", "b 1"]);

    project.write("packages.yml", "packages: []");
    project.dbt("deps").has("No packages were found");
    assert_eq!(installed(&project), [""; 0]);
    assert!(project.path("libs/a/macros/version.sql").exists());
}

#[test]
fn secrets_in_a_url_reach_no_log_and_no_lock_file() {
    let hub = Hub::start();
    hub.serve("/a.tar.gz?token=from-a-variable", tarball("a", "1"));
    hub.serve("/b.tar.gz", tarball("b", "1"));
    let typed = hub.url.replace("://", "://ann:typed-in@");
    let project = hub
        .project(&format!(
            "packages:\n- {{name: a, tarball: \"{}/a.tar.gz?token={{{{ env_var('DBT_ENV_SECRET_T') }}}}\"}}\n\
             - {{name: b, tarball: '{typed}/b.tar.gz'}}",
            hub.url
        ))
        .env("DBT_ENV_SECRET_T", "from-a-variable");
    let mut said = project.dbt("deps --debug").text + &project.dbt("deps").lacks("Updating lock file").text;
    assert_eq!(installed(&project), ["a 1", "b 1"]);
    hub.serve("/b.tar.gz", "broken");
    said += &project.exits(2, "deps").text;

    for text in [said, project.read("logs/dbt.log"), project.read("package-lock.yml")] {
        assert!(!text.contains("from-a-variable") && !text.contains("typed-in"), "{text}");
    }
    assert!(project.read("package-lock.yml").contains("DBT_ENV_SECRET_T"));
}

#[test]
fn adding_a_package_keeps_the_files_comments() {
    let hub = Hub::start();
    for (name, version) in [("base", "1.0.0"), ("base", "2.0.0"), ("top", "1.0.0")] {
        hub.publish(name, version, json!([]));
    }
    let project = hub.project("# Ours\npackages:\n  - package: acme/base\n    version: 1.0.0\n");
    project.dbt("deps --add-package acme/top@1.0.0");
    project.dbt("deps --add-package 'acme/base@>1.0.0,<3.0.0'");
    project.exits(2, "deps --add-package acme/none@1.0.0");
    project.exits(2, "deps --add-package acme/top").has("Version is required");
    assert_eq!(installed(&project), ["base 2.0.0", "top 1.0.0"]);
    assert_eq!(
        project.read("packages.yml"),
        "# Ours\npackages:\n  - package: acme/top\n    version: 1.0.0\n  \
         - package: acme/base\n    version:\n    - '>1.0.0'\n    - <3.0.0\n"
    );
}

#[test]
fn packages_go_nowhere_but_a_folder_of_their_own_inside_the_project() {
    let outside = TempDir::new().unwrap();
    let project = Project::with(&[("packages.yml", "packages: [{local: lib}]"), ("models/m.sql", "select 1")]);
    write_package(&project.path("lib"), "lib", "1");
    std::os::unix::fs::symlink(outside.path(), project.path("link")).unwrap();
    for (path, cause) in [
        (outside.path().to_str().unwrap(), "outside the project"),
        ("link/packages", "outside the project"),
        (".", "the project's own files"),
        ("models", "the project's own files"),
        ("lib", "lies in the folder"),
    ] {
        project.write("dbt_project.yml", format!("name: shop\nprofile: shop\npackages-install-path: {path}"));
        project.exits(2, "deps").has(cause);
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}
