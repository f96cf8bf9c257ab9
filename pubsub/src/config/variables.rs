//! Fluentd's placeholders, which Fluent Bit takes for environment variables and replaces with
//! nothing before a plugin sees them.

use super::Error;
use crate::template::is_name_char;

const TEMPLATE_KEYS: [&str; 3] = ["topic", "fallback_topic", "ordering_key"];

/// Refuses an output's template, as it was written, if it names a variable that is not set.
pub fn check(key: &str, value: &str, is_set: impl Fn(&str) -> bool) -> Result<(), Error> {
    if !TEMPLATE_KEYS.iter().any(|name| key.eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    let (mut rest, mut respelled, mut unset) = (value, String::new(), None);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        respelled += before;
        // ${name:-text} has a default.
        if name.contains(":-") || is_set(name) {
            respelled += &format!("${{{name}}}");
        } else {
            unset.get_or_insert(name);
            respelled += &accessor(name, after);
        }
        rest = after;
    }
    unset.map_or(Ok(()), |name| {
        Err(format!(
            "'{key}' holds ${{{name}}}, which is an environment variable that is not set; \
             for Fluentd's placeholder, write '{key} {respelled}{rest}'"
        ))
    })
}

/// Spells a placeholder of Fluentd's in our syntax, so that it does not run on into `next`.
fn accessor(name: &str, next: &str) -> String {
    if let Some(index) =
        name.strip_prefix("tag").filter(|rest| rest.is_empty() || rest.starts_with('['))
    {
        return format!("$TAG{index}");
    }
    let steps = name.split(['$', '.', '[', ']', '\'', '"']).filter(|step| !step.is_empty());
    let bracketed = |step: &str| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!("['{step}']"),
    };
    let steps: Vec<_> = match name.strip_prefix('$') {
        // Dots inside brackets belong to the field's name.
        Some(path) if path.starts_with('[') => return format!("${path}"),
        Some(_) => steps.collect(),
        None => vec![name],
    };
    let is_word = |text: &str| text.chars().all(is_name_char);
    match steps[..] {
        [first, ref more @ ..]
            if is_word(first) && (!more.is_empty() || !next.starts_with(is_name_char)) =>
        {
            format!("${first}{}", more.iter().map(|step| bracketed(step)).collect::<String>())
        }
        _ => format!("${}", steps.iter().map(|step| bracketed(step)).collect::<String>()),
    }
}
