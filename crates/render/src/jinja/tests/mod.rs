//! The engine against what Python's Jinja2 gives in dbt.

mod faults;
mod language;
mod modules;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use siltstone_core::Diagnostic;

use super::{BlockKind, Macro, Object, Source, Template, Value, blocks, builtin, decimal, diagnostic, function};

/// Globals that hold some macros, the functions that need no project, `decimal`, and the `graph` of a large project.
#[derive(Debug)]
struct Globals(HashMap<String, Arc<Macro>>);

impl Object for Globals {
    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match (self.0.get(name).cloned(), name) {
            (Some(found), _) => Some(function("macro", move |state, args| found.call(&super::globals(state), args))),
            (None, "graph") => {
                super::allow_work_for(1_000);
                Some(true.into())
            }
            (None, "decimal") => Some(function("decimal", |_, args| Ok(decimal(&args[0].to_string()).into()))),
            (None, _) => builtin(name).or_else(|| builtin("modules")?.as_object()?.get_value_by_str(name)),
        }
    }
}

fn globals(macros: &str) -> Value {
    let blocks = blocks("macros.sql".as_ref(), macros, BlockKind::MACROS).unwrap();
    let compile = |block: &super::Block| Macro::new(Source::new("macros.sql", block.text).at_line(block.line)).into();
    Value::from_object(Globals(blocks.iter().map(|block| (block.macro_name(), compile(block))).collect()))
}

fn render(macros: &str, template: &str) -> Result<String, Diagnostic> {
    let work = || Template::compile(Source::new("model.sql", template))?.render(&globals(macros));
    let thread = std::thread::Builder::new().stack_size(super::STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap()).map_err(|it| diagnostic(&it))
}

/// Checks that each template gives its text.
#[track_caller]
fn gives(macros: &str, cases: &[(&str, &str)]) {
    for (template, wanted) in cases {
        assert_eq!(render(macros, template).as_deref(), Ok(*wanted), "{template}");
    }
}

/// Checks that each expression prints as its text.
#[track_caller]
fn prints(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(expression, wanted)| gives("", &[(&format!("{{{{ {expression} }}}}"), wanted)]));
}

/// Checks that each template fails with a cause that holds its text.
#[track_caller]
fn refuses(macros: &str, cases: &[(&str, &str)]) {
    for (template, wanted) in cases {
        let cause = render(macros, template).map_or_else(|error| error.cause.clone(), |_| "no error".to_owned());
        assert!(cause.contains(wanted), "{template:.200}: {cause}");
    }
}
