//! Reads calls in a template as they are written, without running it.
//!
//! An argument that is not a literal is spelt as dbt spells it in `unrendered_config`, so that `state:modified` finds
//! no change between its manifest and ours: as source text where dbt can, and otherwise as Python prints Jinja2's tree.

use itertools::Itertools;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::machinery::{Token, parse_expr, tokenize};
use siltstone_core::node::Ref;
use siltstone_core::{Json, JsonMap};

use crate::jinja;

/// Where a template calls a function.
pub(super) struct Site<'t> {
    /// From the function's name to the closing parenthesis.
    pub text: &'t str,
    pub offset: usize,
    /// Whether it is in a branch of an `if` that asks `is_incremental`.
    pub is_incremental_only: bool,
}

/// The calls of the global function `name` in `template`, in order. A syntax error ends them.
pub(super) fn sites<'t>(template: &'t str, name: &'t str) -> impl Iterator<Item = Site<'t>> {
    let mut tokens = tokenize(template, false, Default::default()).map_while(Result::ok).peekable();
    let mut open_ifs: Vec<bool> = Vec::new();
    let (mut starts_tag, mut follows_dot, mut in_condition) = (false, false, false);
    std::iter::from_fn(move || {
        loop {
            let (token, span) = tokens.next()?;
            match token {
                Token::Ident("if") if starts_tag => {
                    open_ifs.push(false);
                    in_condition = true;
                }
                Token::Ident("elif") if starts_tag => in_condition = true,
                Token::Ident("endif") if starts_tag => drop(open_ifs.pop()),
                Token::BlockEnd => in_condition = false,
                Token::Ident("is_incremental") if in_condition => {
                    open_ifs.iter_mut().rev().take(1).for_each(|it| *it = true)
                }
                Token::Ident(word)
                    if word == name && !follows_dot && matches!(tokens.peek(), Some((Token::ParenOpen, _))) =>
                {
                    let offset = span.start_offset as usize;
                    let text = call_at(template.get(offset..)?)?;
                    return Some(Site { text, offset, is_incremental_only: open_ifs.contains(&true) });
                }
                _ => {}
            }
            (starts_tag, follows_dot) = (matches!(token, Token::BlockStart), matches!(token, Token::Dot));
        }
    })
}

/// The call with which `code` starts.
pub(super) fn call_at(code: &str) -> Option<&str> {
    let mut depth = 0;
    for (token, span) in tokenize(code, true, Default::default()).map_while(Result::ok) {
        match token {
            Token::ParenOpen => depth += 1,
            Token::ParenClose if depth == 1 => return code.get(..span.end_offset as usize),
            Token::ParenClose => depth -= 1,
            _ => {}
        }
    }
    None
}

/// One call's name and arguments.
pub(super) struct Call {
    pub name: String,
    pub args: Vec<Json>,
    pub kwargs: JsonMap,
    /// Whether every argument is a literal.
    pub is_literal: bool,
}

impl Call {
    pub fn read(text: &str) -> Option<Self> {
        let Expr::Call(call) = parse_expr(text).ok()? else { return None };
        let mut read = Self { name: source(&call.expr), args: Vec::new(), kwargs: JsonMap::new(), is_literal: true };
        for argument in &call.args {
            match argument {
                CallArg::Pos(expr) => read.args.push(value(expr, &mut read.is_literal)),
                CallArg::Kwarg(key, expr) => {
                    drop(read.kwargs.insert((*key).to_owned(), value(expr, &mut read.is_literal)))
                }
                CallArg::PosSplat(_) | CallArg::KwargSplat(_) => read.is_literal = false,
            }
        }
        Some(read)
    }

    /// The one or two names that the call is given, as in `doc('a')` and `source('a', 'b')`.
    pub fn names(&self) -> Option<(Option<&str>, &str)> {
        match &self.args[..] {
            _ if !self.is_literal => None,
            [Json::String(only)] => Some((None, only)),
            [Json::String(first), Json::String(second)] => Some((Some(first), second)),
            _ => None,
        }
    }

    pub fn as_ref_call(&self) -> Option<Ref> {
        let (package, name) = self.names().filter(|_| self.name == "ref")?;
        let version = self.kwargs.get("version").or_else(|| self.kwargs.get("v")).cloned();
        Some(Ref { name: name.to_owned(), package: package.map(str::to_owned), version })
    }

    pub fn as_source_call(&self) -> Option<(String, String)> {
        let (source, table) = self.names().filter(|_| self.name == "source")?;
        Some((source?.to_owned(), table.to_owned()))
    }
}

fn value(expr: &Expr, is_literal: &mut bool) -> Json {
    let mut all = |items: &[Expr]| items.iter().map(|item| value(item, is_literal)).collect_vec();
    match expr {
        Expr::Const(constant) => jinja::to_json(&constant.value).unwrap_or_default(),
        Expr::List(list) => all(&list.items).into(),
        Expr::Tuple(tuple) => all(&tuple.items).into(),
        Expr::Map(map) => all(&map.keys).iter().map(python_str).zip(all(&map.values)).collect(),
        Expr::UnaryOp(negative) if let (UnaryOpKind::Neg, Expr::Const(_)) = (&negative.op, &negative.expr) => {
            source(expr).parse().unwrap_or_default()
        }
        _ => {
            *is_literal = false;
            source(expr).into()
        }
    }
}

/// What Python's `str()` gives.
pub(super) fn python_str(value: &Json) -> String {
    value.as_str().map_or_else(|| python_repr(value), str::to_owned)
}

/// What Python's `repr()` gives.
pub(super) fn python_repr(value: &Json) -> String {
    jinja::repr(&jinja::from_json(value)).unwrap_or_default()
}

/// A chain of comparisons: the first operand, then each operator, as written and as Jinja2 names it, with its operand.
type Comparison<'e> = (&'e Expr<'e>, Vec<((&'static str, &'static str), &'e Expr<'e>)>);

fn comparison<'e>(expr: &'e Expr<'e>) -> Option<Comparison<'e>> {
    let names = |op: &CompareOpKind| match op {
        CompareOpKind::Eq => ("==", "eq"),
        CompareOpKind::Ne => ("!=", "ne"),
        CompareOpKind::Lt => ("<", "lt"),
        CompareOpKind::Lte => ("<=", "lteq"),
        CompareOpKind::Gt => (">", "gt"),
        CompareOpKind::Gte => (">=", "gteq"),
        CompareOpKind::In => ("in", "in"),
        CompareOpKind::NotIn => ("not in", "notin"),
    };
    match expr {
        Expr::Compare(chain) => Some((&chain.expr, chain.ops.iter().map(|it| (names(&it.op), &it.expr)).collect())),
        Expr::BinOp(binary) => {
            let op = match binary.op {
                BinOpKind::Eq => CompareOpKind::Eq,
                BinOpKind::Ne => CompareOpKind::Ne,
                BinOpKind::Lt => CompareOpKind::Lt,
                BinOpKind::Lte => CompareOpKind::Lte,
                BinOpKind::Gt => CompareOpKind::Gt,
                BinOpKind::Gte => CompareOpKind::Gte,
                BinOpKind::In => CompareOpKind::In,
                _ => return None,
            };
            Some((&binary.left, vec![(names(&op), &binary.right)]))
        }
        // minijinja reads `a not in b` as `not (a in b)`. Only the room between the operands tells them apart.
        Expr::UnaryOp(not)
            if let Expr::BinOp(inner) = &not.expr
                && matches!((&not.op, &inner.op), (UnaryOpKind::Not, BinOpKind::In))
                && inner.right.span().start_offset >= inner.left.span().end_offset + " not in ".len() as u32 =>
        {
            Some((&inner.left, vec![(names(&CompareOpKind::NotIn), &inner.right)]))
        }
        _ => None,
    }
}

/// The operands of `a ~ b ~ c`.
fn concatenated<'e>(mut expr: &'e Expr<'e>) -> Vec<&'e Expr<'e>> {
    let mut parts = Vec::new();
    while let Expr::BinOp(binary) = expr
        && matches!(binary.op, BinOpKind::Concat)
    {
        parts.push(&binary.right);
        expr = &binary.left;
    }
    parts.push(expr);
    parts.reverse();
    parts
}

fn source(expr: &Expr) -> String {
    let all = |items: &[Expr]| items.iter().map(source).join(", ");
    if let Some((first, rest)) = comparison(expr) {
        return format!(
            "{} {}",
            source(first),
            rest.iter().map(|((op, _), it)| format!("{op} {}", source(it))).join(" ")
        );
    }
    match expr {
        Expr::Const(constant) => jinja::repr(&constant.value).unwrap_or_default(),
        Expr::Var(variable) => variable.id.to_owned(),
        Expr::Call(call) => {
            let mut arguments = call.args.iter().map(|argument| match argument {
                CallArg::Pos(it) => source(it),
                CallArg::Kwarg(key, it) => format!("{key}={}", source(it)),
                CallArg::PosSplat(it) => format!("*{}", source(it)),
                CallArg::KwargSplat(it) => format!("**{}", source(it)),
            });
            format!("{}({})", source(&call.expr), arguments.join(", "))
        }
        Expr::List(list) => format!("[{}]", all(&list.items)),
        Expr::Tuple(tuple) => format!("({}{})", all(&tuple.items), if tuple.items.len() == 1 { "," } else { "" }),
        Expr::Map(map) => {
            let mut pairs =
                map.keys.iter().zip(&map.values).map(|(key, it)| format!("{}: {}", source(key), source(it)));
            format!("{{{}}}", pairs.join(", "))
        }
        Expr::GetAttr(it) => format!("{}.{}", source(&it.expr), it.name),
        Expr::GetItem(it) => format!("{}[{}]", source(&it.expr), source(&it.subscript_expr)),
        Expr::UnaryOp(it) => {
            format!("{}{}", if matches!(it.op, UnaryOpKind::Not) { "not " } else { "-" }, source(&it.expr))
        }
        Expr::BinOp(it) if matches!(it.op, BinOpKind::Concat) => concatenated(expr).into_iter().map(source).join(" ~ "),
        Expr::BinOp(it) if matches!(it.op, BinOpKind::ScAnd) => {
            format!("{} and {}", source(&it.left), source(&it.right))
        }
        Expr::BinOp(it) if matches!(it.op, BinOpKind::ScOr) => format!("{} or {}", source(&it.left), source(&it.right)),
        _ => tree(expr),
    }
}

fn tree(expr: &Expr) -> String {
    let all = |items: &[Expr]| items.iter().map(tree).join(", ");
    if let Some((first, rest)) = comparison(expr) {
        let mut operands = rest.iter().map(|((_, op), it)| format!("Operand(op='{op}', expr={})", tree(it)));
        return format!("Compare(expr={}, ops=[{}])", tree(first), operands.join(", "));
    }
    match expr {
        Expr::Const(_) => format!("Const(value={})", source(expr)),
        Expr::Var(variable) => format!("Name(name='{}', ctx='load')", variable.id),
        Expr::Call(call) => format!("Call(node={}, {})", tree(&call.expr), argument_trees(&call.args)),
        Expr::Filter(it) => {
            format!("Filter(node={}, name='{}', {})", optional(it.expr.as_ref()), it.name, argument_trees(&it.args))
        }
        Expr::Test(it) => format!("Test(node={}, name='{}', {})", tree(&it.expr), it.name, argument_trees(&it.args)),
        Expr::List(list) => format!("List(items=[{}])", all(&list.items)),
        Expr::Tuple(tuple) => format!("Tuple(items=[{}], ctx='load')", all(&tuple.items)),
        Expr::Map(map) => {
            let pair = |(key, it)| format!("Pair(key={}, value={})", tree(key), tree(it));
            format!("Dict(items=[{}])", map.keys.iter().zip(&map.values).map(pair).join(", "))
        }
        Expr::GetAttr(it) => format!("Getattr(node={}, attr='{}', ctx='load')", tree(&it.expr), it.name),
        Expr::GetItem(it) => format!("Getitem(node={}, arg={}, ctx='load')", tree(&it.expr), tree(&it.subscript_expr)),
        Expr::Slice(it) => {
            let [start, stop, step] = [&it.start, &it.stop, &it.step].map(|part| optional(part.as_ref()));
            format!("Getitem(node={}, arg=Slice(start={start}, stop={stop}, step={step}), ctx='load')", tree(&it.expr))
        }
        Expr::IfExpr(it) => {
            let otherwise = optional(it.false_expr.as_ref());
            format!("CondExpr(test={}, expr1={}, expr2={otherwise})", tree(&it.test_expr), tree(&it.true_expr))
        }
        Expr::UnaryOp(it) => {
            format!("{}(node={})", if matches!(it.op, UnaryOpKind::Not) { "Not" } else { "Neg" }, tree(&it.expr))
        }
        Expr::BinOp(it) if matches!(it.op, BinOpKind::Concat) => {
            format!("Concat(nodes=[{}])", concatenated(expr).into_iter().map(tree).join(", "))
        }
        Expr::BinOp(it) => format!("{}(left={}, right={})", operator(it), tree(&it.left), tree(&it.right)),
        Expr::Compare(_) => String::new(),
    }
}

fn operator(binary: &ast::BinOp) -> &'static str {
    match binary.op {
        BinOpKind::ScAnd => "And",
        BinOpKind::ScOr => "Or",
        BinOpKind::Sub => "Sub",
        BinOpKind::Mul => "Mul",
        BinOpKind::Div => "Div",
        BinOpKind::FloorDiv => "FloorDiv",
        BinOpKind::Rem => "Mod",
        BinOpKind::Pow => "Pow",
        _ => "Add",
    }
}

fn optional(expr: Option<&Expr>) -> String {
    expr.map_or_else(|| "None".to_owned(), tree)
}

fn argument_trees(arguments: &[CallArg]) -> String {
    let (mut args, mut kwargs, mut more_args, mut more_kwargs) = (Vec::new(), Vec::new(), None, None);
    for argument in arguments {
        match argument {
            CallArg::Pos(it) => args.push(tree(it)),
            CallArg::Kwarg(key, it) => kwargs.push(format!("Keyword(key='{key}', value={})", tree(it))),
            CallArg::PosSplat(it) => more_args = Some(it),
            CallArg::KwargSplat(it) => more_kwargs = Some(it),
        }
    }
    let (args, kwargs) = (args.join(", "), kwargs.join(", "));
    format!("args=[{args}], kwargs=[{kwargs}], dyn_args={}, dyn_kwargs={}", optional(more_args), optional(more_kwargs))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_spelt_as_in_dbts_manifest() {
        let call =
            Call::read("config(a=[1, -2], b=var('x') ~ \"y\", c='p' if t.type not in ['q'] else none, d=not a in b)")
                .unwrap();
        let conditional = "CondExpr(test=Compare(expr=Getattr(node=Name(name='t', ctx='load'), attr='type', ctx='load'), \
            ops=[Operand(op='notin', expr=List(items=[Const(value='q')]))]), expr1=Const(value='p'), expr2=Const(value=None))";
        assert_eq!(
            Json::from(call.kwargs),
            json!({"a": [1, -2], "b": "var('x') ~ 'y'", "c": conditional, "d": "not a in b"})
        );
    }

    #[test]
    fn a_site_knows_whether_only_an_incremental_run_reaches_it() {
        let template = "{# ref('no') #}{{ ref('a') }}{% if is_incremental() %}{% if x %}{{ f(ref('b', v=g(1))) }}{% endif %}\
            {% endif %}{{ it.ref('no') }}{% if y %}{{ ref('c') }}{% endif %}";
        let found = sites(template, "ref").map(|site| (site.text, site.is_incremental_only)).collect_vec();
        assert_eq!(found, [("ref('a')", false), ("ref('b', v=g(1))", true), ("ref('c')", false)]);
    }
}
