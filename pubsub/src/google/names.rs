//! Names of projects, topics and subscriptions, and their place in a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::Error;

/// All but RFC 3986's unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Takes the project out of `projects/PROJECT/COLLECTION/NAME`. Any other text is a bare name.
pub fn split<'a>(text: &'a str, collection: &str) -> (Option<String>, &'a str) {
    match text.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["projects", project, kind, name] if kind == collection => (Some(project.to_owned()), name),
        _ => (None, text),
    }
}

/// Google keeps names that start with "goog" for itself.
pub fn is_reserved(name: &str) -> bool {
    name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("goog"))
}

/// Whether Pub/Sub takes `name` for a topic or a subscription.
pub fn is_valid(name: &str) -> bool {
    (3..=255).contains(&name.len())
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.~+%".contains(&c))
        && !is_reserved(name)
}

/// Refuses the `value` of `key` when the `name` that it gives is not valid.
pub fn check(key: &str, value: &str, name: &str) -> Result<(), Error> {
    is_valid(name).then_some(()).ok_or_else(|| {
        format!(
            "'{key}' cannot be '{value}': a name has 3 to 255 letters, digits or -_.~+%, \
             and starts with a letter but not with 'goog'"
        )
    })
}

/// Whether `project` can be a project's id or number, a domain-scoped id included.
pub fn is_project(project: &str) -> bool {
    project.starts_with(|c: char| c.is_ascii_alphanumeric())
        && project.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.:".contains(&c))
}

/// Encodes one segment of a path, or one value of a form.
pub fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}
