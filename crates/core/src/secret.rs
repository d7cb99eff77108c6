//! Keeps secrets out of everything that we print or write.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, PoisonError, RwLock};

/// Environment variables with this prefix hold secrets.
pub const ENV_PREFIX: &str = "DBT_ENV_SECRET_";

/// What stands in a secret's place.
pub const MASK: &str = "*****";

/// Longest first, so that a secret that contains another is masked whole.
static SECRETS: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let mut secrets = Vec::new();
    for (name, value) in std::env::vars_os() {
        if name.to_string_lossy().starts_with(ENV_PREFIX) {
            add(&mut secrets, &value.to_string_lossy());
        }
    }
    RwLock::new(secrets)
});

/// Masks `value` from now on, as if a `DBT_ENV_SECRET_` variable held it.
pub fn register(value: &str) {
    add(&mut SECRETS.write().unwrap_or_else(PoisonError::into_inner), value);
}

static COVERS_NAMES: AtomicBool = AtomicBool::new(false);

/// Records that the target takes its database or its schema from a secret.
pub fn extend_to_names() {
    COVERS_NAMES.store(true, Ordering::Relaxed);
}

/// Whether relations' names are made from a secret, rather than holding one such as `postgres` by chance.
pub fn covers_names() -> bool {
    COVERS_NAMES.load(Ordering::Relaxed)
}

/// `text` with every secret masked.
pub fn scrub(text: &str) -> Cow<'_, str> {
    mask(text, &SECRETS.read().unwrap_or_else(PoisonError::into_inner))
}

/// Whether UTF-8 text holds a secret.
pub fn occurs_in(text: &[u8]) -> bool {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    !secrets.is_empty() && str::from_utf8(text).is_ok_and(|text| secrets.iter().any(|secret| text.contains(secret)))
}

/// Adds a secret in each spelling that it can reach a message in: as it is, inside a SQL literal, and inside JSON.
fn add(secrets: &mut Vec<String>, value: &str) {
    let value = value.trim();
    if value.is_empty() {
        return;
    }
    let json = crate::Json::from(value).to_string();
    secrets.extend([value.to_owned(), value.replace('\'', "''"), json[1..json.len() - 1].to_owned()]);
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    secrets.dedup();
}

fn mask<'a>(text: &'a str, secrets: &[String]) -> Cow<'a, str> {
    secrets.iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret) { Cow::Owned(text.replace(secret, MASK)) } else { text }
    })
}

/// A copy of `value` with the secrets in its strings masked.
pub fn scrub_json(value: &crate::Json) -> crate::Json {
    use crate::Json;
    match value {
        Json::String(text) => scrub(text).into(),
        Json::Array(items) => items.iter().map(scrub_json).collect(),
        Json::Object(map) => map.iter().map(|(key, item)| (key.clone(), scrub_json(item))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_in_each_spelling_and_before_its_parts() {
        let mut secrets = Vec::new();
        add(&mut secrets, "it's");
        add(&mut secrets, "it's \"long\"");
        add(&mut secrets, " ");
        let text = r#"a it's "long" b 'it''s' c "it's \"long\"""#;
        assert_eq!(mask(text, &secrets), r#"a ***** b '*****' c "*****""#);
    }
}
