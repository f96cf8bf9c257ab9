//! Finds the credentials file and the project, in the order of Google's libraries. The variables
//! before `GOOGLE_APPLICATION_CREDENTIALS` are those of the Ruby library, which Fluentd uses.

use std::path::PathBuf;

use super::File;
use crate::config::{Error, Settings};

const KEY_VARIABLES: [&str; 11] = [
    "PUBSUB_CREDENTIALS",
    "PUBSUB_CREDENTIALS_JSON",
    "PUBSUB_KEYFILE",
    "PUBSUB_KEYFILE_JSON",
    "GOOGLE_CLOUD_CREDENTIALS",
    "GOOGLE_CLOUD_CREDENTIALS_JSON",
    "GOOGLE_CLOUD_KEYFILE",
    "GOOGLE_CLOUD_KEYFILE_JSON",
    "GCLOUD_KEYFILE",
    "GCLOUD_KEYFILE_JSON",
    "GOOGLE_APPLICATION_CREDENTIALS",
];
const PROJECT_VARIABLES: [&str; 3] = ["PUBSUB_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"];

/// The file that the settings name, or else the one that `gcloud auth application-default login`
/// has left.
pub fn file(settings: &Settings) -> Result<Option<File>, Error> {
    let variable = |name| Some((name, settings.variable(name)?.to_owned()));
    let of_gcloud = || {
        let path = gcloud_folder(settings)?.join("application_default_credentials.json");
        path.is_file().then(|| ("gcloud", path.to_string_lossy().into_owned()))
    };
    let found = (settings.text("key").map(|value| ("'key'", value)))
        .or_else(|| KEY_VARIABLES.into_iter().find_map(variable))
        .or_else(of_gcloud);
    found.map(|(source, value)| File::read(source, &value)).transpose()
}

/// The project, unless it is left to the metadata server.
pub fn project(settings: &Settings, file: Option<&File>) -> Option<String> {
    let named = || PROJECT_VARIABLES.iter().find_map(|name| settings.variable(name));
    (settings.text("project"))
        .or_else(|| named().or_else(|| file?.project()).map(str::to_owned))
        .or_else(|| file.and_then(|_| gcloud_project(settings)))
}

/// The project that calls are billed to, if it is not the one that they go to.
pub fn quota_project(settings: &Settings, file: Option<&File>) -> Option<String> {
    (settings.variable("GOOGLE_CLOUD_QUOTA_PROJECT"))
        .or_else(|| file?.fields().text("quota_project_id"))
        .map(str::to_owned)
}

fn gcloud_folder(settings: &Settings) -> Option<PathBuf> {
    let at_home = || Some(PathBuf::from(settings.variable("HOME")?).join(".config/gcloud"));
    settings.variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(at_home)
}

/// What `gcloud config get project` would print.
fn gcloud_project(settings: &Settings) -> Option<String> {
    if let Some(project) = settings.variable("CLOUDSDK_CORE_PROJECT") {
        return Some(project.to_owned());
    }
    let folder = gcloud_folder(settings)?;
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).ok();
    let active = (settings.variable("CLOUDSDK_ACTIVE_CONFIG_NAME").map(str::to_owned))
        .or_else(|| read("active_config"));
    let name = active.as_deref().map_or("default", str::trim);
    let text = read(&format!("configurations/config_{name}"))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let core = lines.skip_while(|line| *line != "[core]").skip(1);
    (core.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('=')))
        .find(|(name, _)| name.trim() == "project")
        .map(|(_, project)| project.trim().to_owned())
}
