//! The plugins' keys, read strictly: a value that is not understood stops start-up.

pub(crate) mod input;
pub(crate) mod output;
pub mod variables;

use std::ops::RangeInclusive;
use std::time::Duration;

use flb_output_split::internal::{parse_size, switch, unquoted};

/// Why a plugin cannot start, worded for its user.
pub type Error = String;

/// The keys of one plugin instance, and the environment that it starts in.
pub struct Settings {
    keys: Vec<(String, String)>,
    environment: Vec<(String, String)>,
    /// Whether the host reads a record's seconds as signed, as Fluent Bit does before v5.1.
    pub signed_seconds: bool,
}

impl Settings {
    /// Takes keys in the order of the configuration. Names are not case-sensitive.
    pub fn new(keys: Vec<(String, String)>, environment: Vec<(String, String)>) -> Self {
        Self { keys, environment, signed_seconds: false }
    }

    /// An environment variable; an empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let found = self.environment.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.keys.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name));
        named.map(|(_, value)| unquoted(value.trim())).filter(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.values(name).last().map(str::to_owned)
    }

    fn required(&self, name: &str) -> Result<String, Error> {
        self.text(name).ok_or_else(|| format!("'{name}' is required"))
    }

    fn parsed<T>(
        &self,
        name: &str,
        default: T,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Error> {
        self.text(name).map_or(Ok(default), |value| {
            parse(&value.to_ascii_lowercase())
                .ok_or_else(|| format!("'{name}' must be {expected}, not '{value}'"))
        })
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool, Error> {
        self.parsed(name, default, "true or false", |value| switch(value).ok())
    }

    /// One of `choices`, of which the first is the default.
    fn choice<T: Copy, const N: usize>(
        &self,
        name: &str,
        choices: [(&str, T); N],
    ) -> Result<T, Error> {
        let expected = choices.map(|(word, _)| word).join(" or ");
        self.parsed(name, choices[0].1, &expected, |value| {
            choices.iter().find(|(word, _)| *word == value).map(|(_, choice)| *choice)
        })
    }

    fn number(
        &self,
        name: &str,
        default: usize,
        range: RangeInclusive<usize>,
    ) -> Result<usize, Error> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, default, &expected, |value| {
            value.replace('_', "").parse().ok().filter(|number| range.contains(number))
        })
    }

    fn size(&self, name: &str, default: usize, most: usize) -> Result<usize, Error> {
        let expected = format!("a size such as 4000000 or 4M, of at most {most} bytes");
        self.parsed(name, default, &expected, |value| {
            let size = parse_size(value)?;
            (1..=most).contains(&size).then_some(size)
        })
    }

    fn duration(&self, name: &str, default: Duration) -> Result<Duration, Error> {
        let expected = "a time such as 5, 0.5s, 500ms or 2m, of at most a day";
        self.parsed(name, default, expected, |value| {
            let number = value.trim_end_matches(char::is_alphabetic);
            let unit = match &value[number.len()..] {
                "ms" => 0.001,
                "" | "s" => 1.0,
                "m" => 60.0,
                "h" => 3600.0,
                _ => return None,
            };
            let seconds = number.trim().parse::<f64>().ok()? * unit;
            (0.0..=86_400.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
        })
    }

    /// Distinct names, given as `a, b`, as Fluentd's `["a", "b"]`, or by repeating the key.
    fn list(&self, name: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for value in self.values(name) {
            let items: Vec<String> = if value.starts_with('[') {
                serde_json::from_str(value).map_err(|_| {
                    format!("'{name}' must be a list such as a,b or [\"a\",\"b\"], not '{value}'")
                })?
            } else {
                let items = value.split([',', ' ', '\t']);
                items.map(|item| item.trim_matches(['"', '\'']).to_owned()).collect()
            };
            for item in items {
                if !item.is_empty() && !names.contains(&item) {
                    names.push(item);
                }
            }
        }
        Ok(names)
    }

    fn metric_prefix(&self, default: &str) -> Result<String, Error> {
        let prefix = self.text("metric_prefix").unwrap_or_else(|| default.to_owned());
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == ':';
        if prefix.chars().all(allowed) && !prefix.starts_with(|c: char| c.is_ascii_digit()) {
            Ok(prefix)
        } else {
            Err(format!("'metric_prefix' must be a Prometheus metric name, not '{prefix}'"))
        }
    }
}
