//! Masks the values of secret-looking environment variables in text that is stored or printed.

use std::borrow::Cow;
use std::cmp::Reverse;

/// A variable is secret if its name contains one of these.
const SECRET_SUBSTRINGS: [&str; 8] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE"];
/// These also occur inside harmless words (`KEYBOARD`, `AUTHOR`), so they must be a whole word of the name.
const SECRET_WORDS: [&str; 11] =
    ["KEY", "KEYS", "PASS", "PW", "PAT", "AUTH", "AUTHORIZATION", "JWT", "DSN", "WEBHOOK", "SALT"];
/// Shorter values, such as `1` or `true`, occur by chance in any output.
const MIN_SECRET_LENGTH: usize = 5;
const MASK: &str = "[REDACTED]";

#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a secret which contains another is masked whole.
    secrets: Vec<String>,
}

impl Redactor {
    /// Takes the secrets from the names and values in `variables`.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Redactor {
        let mut secrets = Vec::new();
        for (name, value) in variables {
            let secret = if is_secret_name(&name) { Some(value.as_str()) } else { find_url_password(&value) };
            let parts = secret.into_iter().flat_map(str::lines).chain(find_url_password(&value)).map(str::trim);
            for part in parts.filter(|part| part.len() >= MIN_SECRET_LENGTH) {
                // `assert_eq!` prints strings and byte slices through `Debug`.
                let (escaped, bytes) = (format!("{part:?}"), format!("{:?}", part.as_bytes()));
                let [escaped, bytes] = [&escaped, &bytes].map(|text| text[1..text.len() - 1].to_owned());
                secrets.extend([part.to_owned(), escaped, bytes]);
            }
        }
        secrets.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        secrets.dedup();
        Redactor { secrets }
    }

    pub fn from_environment() -> Redactor {
        let decode = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Redactor::new(std::env::vars_os().map(|(name, value)| (decode(name), decode(value))))
    }

    /// Call it before truncating `text`, which could leave a part of a secret.
    pub fn redact<'text>(&self, text: &'text str) -> Cow<'text, str> {
        self.secrets.iter().fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret) { Cow::Owned(text.replace(secret, MASK)) } else { text }
        })
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_SUBSTRINGS.iter().any(|substring| name.contains(substring))
        || name.split(['_', '-', '.']).any(|word| SECRET_WORDS.contains(&word))
        || name.ends_with("_PWD")
}

/// The password in a value such as `postgres://user:password@host/database`.
fn find_url_password(value: &str) -> Option<&str> {
    let (user_info, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(user_info.split_once(':').map_or(user_info, |(_, password)| password))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(name: &str, value: &str, text: &str) -> String {
        Redactor::new([(name.to_owned(), value.to_owned())]).redact(text).into_owned()
    }

    #[test]
    fn masks_only_variables_with_secret_names() {
        for name in ["API_KEY", "CARGO_REGISTRY_TOKEN", "PGPASSWORD", "db_pass", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY"] {
            assert_eq!(redact(name, "hunter22", "a hunter22 b"), "a [REDACTED] b", "{name}");
        }
        for name in ["PATH", "PWD", "OLDPWD", "GIT_AUTHOR_NAME", "KEYBOARD"] {
            assert_eq!(redact(name, "hunter22", "a hunter22 b"), "a hunter22 b", "{name}");
        }
        assert_eq!(redact("USE_AUTH", "true", "left: true"), "left: true");
    }

    #[test]
    fn masks_debug_output_and_each_line_of_a_secret() {
        let secret = "first\"line\nsecond line";
        assert_eq!(redact("TOKEN", secret, &format!("{secret:?}")), r#""[REDACTED]\n[REDACTED]""#);
        assert_eq!(redact("TOKEN", "hunter22", &format!("{:?}", b"k=hunter22")), "[107, 61, [REDACTED]]");
    }

    #[test]
    fn masks_the_password_of_a_url_in_any_variable() {
        let url = "postgres://app:hunter22@db/app";
        assert_eq!(redact("DATABASE_URL", url, url), "postgres://app:[REDACTED]@db/app");
    }
}
