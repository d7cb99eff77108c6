//! Finding what a template calls, without running it.

use minijinja::machinery::Token;

use super::lower::{Lexed, Tokens};

/// A call that stands in a template's text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call {
    /// `name(...)` or `qualifier.name(...)`. It may be a macro, a function or a method: only the caller can tell.
    Named { qualifier: Option<String>, name: String },
    /// `adapter.dispatch('name', 'namespace')`, with the arguments that are plain strings.
    Dispatch { name: String, namespace: Option<String> },
}

/// Each different call in `text`, in the order written. Text that cannot be read has none: compiling it says why.
pub fn called_macros(text: &str) -> Vec<Call> {
    let lexed = Lexed::new(text);
    let Ok(mut tokens) = lexed.tokens() else { return Vec::new() };
    let mut calls = Vec::new();
    while let Some(token) = tokens.peek() {
        match token {
            Token::Ident(_) => calls.extend(call(&mut tokens).filter(|call| !calls.contains(call))),
            // The name that follows is an attribute, a filter, a test, or the macro being defined.
            Token::Dot | Token::Pipe => skip_with_name(&mut tokens),
            Token::BlockStart => {
                tokens.advance();
                if matches!(tokens.advance(), "macro" | "test") {
                    tokens.advance();
                }
            }
            _ => drop(tokens.advance()),
        }
    }
    calls
}

fn skip_with_name(tokens: &mut Tokens) {
    tokens.advance();
    tokens.eat(&Token::Ident(""));
}

fn call(tokens: &mut Tokens) -> Option<Call> {
    let first = tokens.advance();
    let (qualifier, name) = match (tokens.peek()?, tokens.peek_at(1)?, tokens.peek_at(2)) {
        (Token::ParenOpen, ..) if !matches!(first, "if" | "else" | "and" | "or" | "not" | "in") => (None, first),
        (Token::Dot, Token::Ident(name), Some(Token::ParenOpen)) => (Some(first), *name),
        _ => return None,
    };
    while tokens.advance() != "(" {}
    if (qualifier, name) == (Some("adapter"), "dispatch") {
        return dispatch(tokens);
    }
    Some(Call::Named { qualifier: qualifier.map(str::to_owned), name: name.to_owned() })
}

fn dispatch(tokens: &mut Tokens) -> Option<Call> {
    let mut values = [None, None];
    for position in 0..2 {
        let mut slot = position;
        if matches!(tokens.peek_at(1), Some(Token::Assign)) {
            slot = usize::from(tokens.advance() != "macro_name");
            tokens.advance();
        }
        let value = tokens.string().filter(|_| matches!(tokens.peek(), Some(Token::Comma | Token::ParenClose)));
        values[slot] = value.map(String::from);
        if !tokens.eat(&Token::Comma) {
            break;
        }
    }
    let [name, namespace] = values;
    Some(Call::Dispatch { name: name?, namespace })
}
