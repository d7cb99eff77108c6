//! What `dbt docs generate` puts in the page, and `dbt docs serve`. `make test-browser` tests the page itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::Project;

fn page_data(project: &Project) -> Value {
    let page = project.read("target/index.html");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_page_keeps_the_last_build_through_later_commands() {
    let project = Project::with(&[
        (
            "models/a.sql",
            "{{ config(materialized='incremental', unique_key='id') }} select {{ 1 + 1 }} as id -- </script>",
        ),
        ("models/a.yml", "models: [{name: a, columns: [{name: ID, description: '**Key**', data_tests: [unique]}]}]"),
    ]);
    for command in ["build", "compile", "docs generate", "docs generate --static"] {
        project.dbt(command);
    }
    let data = page_data(&project);
    let model = &data["nodes"][0];
    assert_eq!(model["compiled"], "select 2 as id -- </script>");
    assert_eq!(
        model["columns"],
        json!([{"name": "id", "data_type": "INTEGER", "description": "<p><strong>Key</strong></p>\n"}])
    );
    assert_eq!(
        (&model["incremental"]["strategy"], &model["tests"][0]["status"]),
        (&json!("delete+insert"), &json!("pass"))
    );
    assert_eq!((&data["run"]["command"], data["run"]["bars"].as_array().unwrap().len()), (&json!("build"), 2));
    assert_eq!(project.read("target/static_index.html"), project.read("target/index.html"));
}

#[test]
fn the_page_holds_no_secret() {
    let files =
        [("models/a.sql", "select 'p<ss*w*rd'"), ("models/a.yml", "models: [{name: a, description: 'p<ss*w*rd'}]")];
    let project = Project::with(&files).env("DBT_ENV_SECRET_PASSWORD", "p<ss*w*rd");
    project.dbt("docs generate");
    let model = page_data(&project)["nodes"][0].to_string();
    assert!(model.contains("select '*****'") && !model.contains(";ss") && !model.contains("<ss"), "{model}");
}

struct Serving(Child);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn the_server_gives_out_the_page_and_its_assets_and_nothing_else() {
    let project = Project::with(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nasset-paths: [assets]"),
        ("assets/a b.svg", "<svg/>"),
        ("models/a.sql", "select 1"),
    ]);
    project.exits(2, "docs serve --no-browser").has("dbt docs generate");
    project.dbt("docs generate");
    let mut server =
        Serving(project.command("docs serve --no-browser --port 0").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.split_once("http://")?.1.to_owned())).unwrap();
    assert!(address.starts_with("127.0.0.1:"));

    for (path, host, expected) in [
        ("/", "localhost", "<!doctype html>"),
        ("/assets/a%20b.svg", &address, "image/svg+xml"),
        ("/run_results.json", "localhost", "404 Not Found"),
        ("/assets/../../profiles.yml", "localhost", "404 Not Found"),
        ("/assets/%2e%2e/%2e%2e/profiles.yml", "localhost", "404 Not Found"),
        ("/", "example.com", "403 Forbidden"),
    ] {
        let (mut stream, mut answer) = (TcpStream::connect(&address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(expected), "{path}: {answer}");
    }
    project.exits(2, &format!("docs serve --no-browser --port {}", &address["127.0.0.1:".len()..])).has("--port");
}
