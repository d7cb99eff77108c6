//! Finds the secrets that a package's URL carries, so that no log and no lock file shows them.

use siltstone_core::secret;
use siltstone_core::yaml::has_jinja;

/// Parts of the names of query parameters that hold one.
const SECRET_PARAMETERS: [&str; 7] = ["token", "key", "sig", "secret", "password", "credential", "auth"];

/// A shorter secret is masked only where it stands in the URL, lest it blot out ordinary words.
const DISTINCT_LENGTH: usize = 12;

/// Masks the credentials of `url` from now on. A template holds none: it is masked once it has been rendered.
pub(crate) fn mask(url: &str) {
    secrets_in(url).into_iter().filter(|_| !has_jinja(url)).for_each(secret::register);
}

fn secrets_in(url: &str) -> Vec<&str> {
    let Some((_, rest)) = url.split_once("://") else { return Vec::new() };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let authority = address.split('/').next().unwrap_or_default();
    let user_info = authority.rsplit_once('@').map_or("", |(user_info, _)| user_info);

    // A short name alone, such as `git@`, is no secret. A long one is a token.
    let mut secrets: Vec<&str> = user_info.split(':').filter(|part| part.len() >= DISTINCT_LENGTH).collect();
    secrets.extend(user_info.contains(':').then_some(user_info));
    for parameter in query.split('&') {
        if let Some((name, value)) = parameter.split_once('=')
            && SECRET_PARAMETERS.iter().any(|part| name.to_lowercase().contains(part))
        {
            secrets.push(if value.len() >= DISTINCT_LENGTH { value } else { parameter });
        }
    }
    secrets
}

#[cfg(test)]
mod tests {
    use super::secrets_in;

    #[test]
    fn passwords_tokens_and_signatures_are_secret_but_plain_names_are_not() {
        assert_eq!(secrets_in("https://ann:pw@example.com/a.git"), ["ann:pw"]);
        assert_eq!(secrets_in("https://ghp_0123456789@example.com/a.git"), ["ghp_0123456789"]);
        assert_eq!(secrets_in("https://example.com/a.tgz?ref=v1&X-Signature=0123456789ab"), ["0123456789ab"]);
        assert_eq!(secrets_in("ssh://git@example.com/a@b.git"), [""; 0]);
    }
}
