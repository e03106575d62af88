//! Maps a file to its package.

use camino::Utf8Path;

/// Returns the package of the manifest nearest to `path`, which is relative to `workspace_root`.
pub fn find_package_name(workspace_root: &Utf8Path, path: &Utf8Path) -> Option<String> {
    // Above a leading `..`, the lexical ancestors of `path` are not its parent directories.
    let parent_count = path.iter().take_while(|component| *component == "..").count();
    let directories = path.ancestors().filter(|directory| directory.iter().count() >= parent_count);
    let manifest =
        directories.map(|parent| workspace_root.join(parent).join("Cargo.toml")).find(|file| file.is_file())?;
    let manifest: toml::Table = toml::from_str(&fs_err::read_to_string(manifest).ok()?).ok()?;
    // Any member may use a data file whose nearest manifest is the workspace's.
    if manifest.contains_key("workspace") && path.extension() != Some("rs") {
        return None;
    }
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}
