//! Moves a preset to another OS.
//!
//! `move_to_os` lists the steps. What is particular to the old OS becomes options and recipes where
//! it can, through `idioms` and `recipes`. The rest is left to the operator as `NEEDS YOU`
//! comments. `machine` then reports what has to change outside the user data. `in_place` converts
//! only the user data, for a group that gets no preset.

pub mod in_place;
mod machine;

use std::cmp::Reverse;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::builder::PresetBuilder;
use super::finish::{ImportedPreset, finish};
use super::{from_group, idioms, options, precedence, recipes, script_text};
use crate::eks::kubelet::KubeletNames;
use crate::eks::{AmiMode, Os};
use crate::export;
use crate::finding::{Finding, KeyPath, Message, Rule, Severity, command_line_only, message};
use crate::node::Piece;
use crate::preset::{self, Document, FieldKind, FieldScope, Key, Preset, PresetOrigin, Stage};
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::text;
use crate::syntax::tree::{self, Tree};

/// AL2023 and Bottlerocket have no need of the options of `bootstrap.sh` that start like these.
#[rustfmt::skip]
const NEEDLESS_ARGUMENTS: [&str; 7] = [
    "--container-runtime containerd", "--use-max-pods true", "--enable-docker-bridge false", "--mount-bpf-fs",
    "--aws-api-retry-attempts", "--pause-container-", "--enable-local-outpost false",
];

/// Bottlerocket has these keys of containerd under `container-runtime`, with `-` for `_`.
const RUNTIME_KEYS: [&str; 4] = [
    "max_container_log_line_size",
    "max_concurrent_downloads",
    "enable_unprivileged_ports",
    "enable_unprivileged_icmp",
];

/// Imports a group, and moves the resulting preset to the OS `to`.
pub fn migrate(group: &NodeGroup, to: Os) -> Result<ImportedPreset> {
    let mut builder = from_group::builder_for(group, super::ImportPurpose::StandAlone)?;
    let base = Document::with_required_fields();
    let from = builder.os;

    move_to_os(&mut builder, &base, to)?;
    machine::flag_old_data_device(&mut builder, group, from);
    Ok(finish(builder, base, &group.name))
}

/// Moves the preset `document` to the OS `to`. The preset keeps its comments, and every field that
/// does not change. `source` is the document's text, whose line numbers the report uses.
pub fn migrate_preset(document: &Document, source: &str, to: Os) -> Result<ImportedPreset> {
    let needs_merging_with_bases = document.merged().lineage.is_layered();
    if needs_merging_with_bases {
        return migrate_with_bases(document, to);
    }

    let (preset, _findings) = preset::lower(document);
    let mut builder = builder_from_preset(source, &document.origin, &preset);

    move_to_os(&mut builder, document, to)?;
    machine::review_disks_and_ami(&mut builder, document, preset.os);

    let message = "the OS and the user data change, so the first apply will replace the nodes";
    let help =
        "to drain the old nodes at your own pace, create a new node group beside the old one";
    builder
        .findings
        .push(Finding::note(Rule::Advice, message).help(help));
    // With an empty name, the preset keeps the one that it has.
    Ok(finish(builder, document.clone(), ""))
}

/// Returns a builder that holds all the values of an existing preset. `source` is the preset's TOML
/// text, and `origin` says where it is saved. `preset`, its checked form, supplies the OS, the AMI
/// mode and the scripts that are in separate files.
fn builder_from_preset(source: &str, origin: &PresetOrigin, preset: &Preset) -> PresetBuilder {
    // The values come from the text, because the report needs the line number of each one.
    let toml = SourceFile::new(&origin.label(), text::unix_lines(source)).to_mapped_text();
    let values = tree::from_toml(&toml).unwrap_or_default();
    let cell = Cell {
        os: preset.os,
        mode: preset.mode,
    };
    let mut builder = PresetBuilder::new(values, cell);

    // The new preset starts as a copy of the old one, so every line counts as carried over.
    builder.report.mark_carried(toml.places());

    for &key in Key::ALL {
        load_field_content(&mut builder, key, origin, preset);
    }
    builder
}

/// If the field `key` holds `{ file = "..." }` or a table written as a string, replaces that with
/// the script or the table itself, so that a migration can edit it. `origin` says where the preset
/// is saved, and `preset` has its script files already read.
fn load_field_content(
    builder: &mut PresetBuilder,
    key: Key,
    origin: &PresetOrigin,
    preset: &Preset,
) {
    let path = key.field().path;
    let value = builder.tree.get(path);
    let content = match key.kind() {
        FieldKind::Script => script_from_file(key, value, origin, preset),
        FieldKind::ForeignConfig => table_in_string(value),
        _ => None,
    };
    let Some(content) = content else { return };

    // The report covers the lines of a script's file as well as the preset's own.
    builder.report.mark_carried(content.text().places());
    // The old value is swapped for `content` directly in the tree, because `builder.put` would mark
    // the field as changed. So the new preset keeps the field as it was written, unless the
    // migration edits it.
    builder.tree.take(path);
    builder.tree.merge(content.wrapped_in_path(path));
}

/// Returns the script that `value`, the `{ file = "..." }` of the field `key`, names. Its text is
/// taken from `preset`, which has read the file, and its lines point into that file. Returns `None`
/// if `value` names no file, or if `preset` has no script for the field.
fn script_from_file(
    key: Key,
    value: &Tree,
    origin: &PresetOrigin,
    preset: &Preset,
) -> Option<Tree> {
    let path = origin.resolve(value.key("file").known_str()?);
    let scripts = &preset.commands.scripts;
    let script = scripts.iter().find(|script| script.source == key.path())?;
    let file = SourceFile::new(&path.display().to_string(), script.text.clone());
    Some(file.to_mapped_text().into())
}

/// Parses a `value` that is a string of TOML or YAML, such as `"maxPods = 20"`. Returns `None` if
/// the value is empty, is a table or a list already, or does not parse.
fn table_in_string(value: &Tree) -> Option<Tree> {
    if value.str().is_empty() {
        return None;
    }
    if let Ok(table) = tree::from_toml(&value.text()) {
        return Some(table);
    }
    let mut yaml_documents = tree::from_yaml(&value.text()).ok()?;
    yaml_documents.pop()
}

/// Migrates a preset that extends base presets, by first merging them into one. The bases are
/// written for the old OS and other presets share them, so the result extends nothing.
fn migrate_with_bases(document: &Document, to: Os) -> Result<ImportedPreset> {
    let mut flat = document
        .self_contained_copy()
        .map_err(|faults| anyhow!(text::join(faults.iter().map(|fault| &fault.message), "; ")))?;

    // The report's line numbers refer to the merged text and not to the preset's file, so that text
    // gets a file name of its own. Relative paths still start in the preset's folder.
    let label = format!("{} with its bases", document.origin.label());
    flat.origin = PresetOrigin {
        file: Some(label.into()),
        ..document.origin.clone()
    };
    let mut migrated = migrate_preset(&flat, &flat.to_string(), to)?;
    migrated.document.origin = document.origin.clone();

    let message = message![
        "the migrated preset no longer extends other presets: their settings are copied into it",
        command_line_only(
            ", and the report's line numbers are those of `nodesmith presets --flat`"
        )
    ];
    migrated.findings.push(
        Finding::note(Rule::Advice, message)
            .help("to share settings between presets again, move them into a base preset for the new OS, and extend that base"),
    );
    Ok(migrated)
}

/// Changes the preset's OS to `to`. Whatever only the old OS understood is converted, or else moved
/// into a `NEEDS YOU` comment. `base` is the document that the builder will be written into.
fn move_to_os(builder: &mut PresetBuilder, base: &Document, to: Os) -> Result<()> {
    let from = std::mem::replace(&mut builder.os, to);
    ensure!(
        from != to,
        "the OS is already {}; choose another OS to migrate to",
        to.name()
    );

    change_os_and_ami(builder, from);
    convert_settings_and_scripts(builder, from);

    comment_out_unportable_commands(builder, from);
    comment_out_what_the_export_refuses(builder, base);
    Ok(())
}

/// Writes the builder's new OS into the preset, with an AMI mode that this OS has. Settings that
/// select an AMI of the old OS, `from`, become `NEEDS YOU` comments.
fn change_os_and_ami(builder: &mut PresetBuilder, from: Os) {
    let to = builder.os;
    change_field(builder, Key::Os, to.id());
    if !to.has_mode(builder.mode) {
        change_field(builder, Key::AmiMode, AmiMode::Custom.id());
    }
    for key in [Key::AmiId, Key::AmiRelease, Key::Release] {
        let why = format!(
            "this setting was removed, because it selects an AMI of {}; unless you choose another AMI, the nodes get the current AMI of {}",
            from.name(),
            to.name()
        );
        builder.move_to_needs_you_comment(&key.path(), &why);
    }
}

/// Converts the bootstrap arguments, script lines and configs that were written for the OS `from`
/// into settings that the builder's new OS understands.
fn convert_settings_and_scripts(builder: &mut PresetBuilder, from: Os) {
    let to = builder.os;
    let mut containerd_file = String::new();
    // Only these systems have a bootstrap script that takes arguments.
    if from.has_bootstrap_sh() || from == Os::Windows {
        convert_bootstrap_arguments(builder, from);
        containerd_file = containerd_config_file(builder).to_owned();
    }

    if to == Os::Bottlerocket {
        remove_plain_switch(builder);
    }
    if !keeps_scripts_as_typed(builder) {
        // Commands such as `sysctl -w` become OS-independent recipes.
        recipes::convert_scripts_to_recipes(builder, from);
    }

    let has_no_bootstrap_script = matches!(to, Os::Al2023 | Os::Bottlerocket);
    if from.has_bootstrap_sh() && has_no_bootstrap_script {
        replace_bootstrap_sh(builder, from, &containerd_file);
    }

    convert_configs(builder, from);
}

/// Removes `commands.plain` in a migration to Bottlerocket. That setting puts scripts into the user
/// data as they were typed, but Bottlerocket's user data holds no scripts.
fn remove_plain_switch(builder: &mut PresetBuilder) {
    let switch = builder.take(Key::Plain);
    builder.report.mark_left_out(
        &switch.at,
        "this setting was removed, because Bottlerocket runs no script on the host",
    );
}

/// Converts the NodeConfig or the Bottlerocket settings of the OS `from`, the kubelet's flags and
/// containerd's config into the form that the builder's new OS needs.
fn convert_configs(builder: &mut PresetBuilder, from: Os) {
    let to = builder.os;
    match from {
        Os::Al2023 => convert_node_config(builder),
        Os::Bottlerocket => convert_bottlerocket_settings(builder),
        // The other systems have no config document of their own.
        _ => {}
    }
    // These systems refuse some kubelet flags, and a later step removes each list item that has a
    // refused flag. Every flag gets its own item, so that no accepted flag is removed with it.
    if matches!(to, Os::Bottlerocket | Os::Windows) {
        separate_kubelet_flags(builder);
    }
    if to == Os::Bottlerocket {
        containerd_to_bottlerocket(builder);
    }
}

/// Says whether a migration leaves commands in their scripts instead of turning them into recipes.
/// It does if the new OS can still run the scripts, and they are meant to keep their form: either
/// the preset has `commands.plain`, or the scripts go back into the group's own file.
fn keeps_scripts_as_typed(builder: &PresetBuilder) -> bool {
    let stays_as_typed = builder.writes_back_into_input_file() || builder.get(Key::Plain).is_true();
    stays_as_typed && builder.os.has_cloud_init()
}

/// Converts the script lines and the arguments that rely on `bootstrap.sh` into preset settings,
/// for a new OS that has no such script. `from` is the old OS, and `containerd_file` is the path
/// that `--containerd-config-file` names.
fn replace_bootstrap_sh(builder: &mut PresetBuilder, from: Os, containerd_file: &str) {
    rewrite_earlier_scripts(builder, containerd_file);
    for stage in [Stage::Pre, Stage::Post] {
        idioms::rewrite_stage(builder, stage, containerd_file);
    }
    // Rewriting the scripts may have turned their variables into more bootstrap arguments.
    convert_bootstrap_arguments(builder, from);
    remove_bootstrap_arguments(builder, containerd_file);
    precedence::drop_replaced_config(builder);
}

/// Converts the AL2 statements in `commands.earlier.pre`, the list of separate scripts that run
/// before `commands.pre`, with [`idioms::rewrite_stage`]. Does nothing if every line of those
/// scripts can stay as it is on AL2023. `containerd_file` is the path that
/// `--containerd-config-file` names.
fn rewrite_earlier_scripts(builder: &mut PresetBuilder, containerd_file: &str) {
    let mut scripts = builder.get(Key::EarlierPre).as_items().iter();
    if !scripts.any(|script| in_place::first_line_to_change(&script.text()).is_some()) {
        return;
    }

    // `rewrite_stage` works only on the field `pre`, so each script is moved there in turn, and the
    // real `pre` is put back afterwards.
    let real_pre = builder.take(Key::Pre);
    for script in builder.take(Key::EarlierPre).as_items() {
        builder.put(Key::Pre, script.clone());
        idioms::rewrite_stage(builder, Stage::Pre, containerd_file);
        let rewritten = builder.take(Key::Pre);
        if rewritten.is_set() {
            builder.push(Key::EarlierPre, rewritten);
        }
    }
    if real_pre.is_set() {
        builder.put(Key::Pre, real_pre);
    }
}

/// Replaces a field's value, and reports its line as rewritten.
fn change_field(builder: &mut PresetBuilder, key: Key, value: &str) {
    let at = builder.take(key).at;
    builder.set(key, value, at.clone());
    builder
        .report
        .mark_rewritten(&at, format!("the migration changed this value to {value}"));
}

/// Moves each argument in `bootstrap-args` that has its own preset field into that field. For
/// example, `--dns-cluster-ip` moves to `cluster-dns-ip`.
fn convert_bootstrap_arguments(builder: &mut PresetBuilder, from: Os) {
    let typed = builder.take(Key::BootstrapArgs);
    let arguments = MappedText::join(typed.as_items().iter().map(Tree::text), " ");
    // The arguments are put into a dummy bootstrap call, and imported like those of a real one.
    // That puts each option without a field of its own back into `bootstrap-args`.
    let dummy_call = Piece::bootstrap_call_with(MappedText::default(), arguments, from);
    options::import_calls(builder, &dummy_call);
}

/// Returns the path that `--containerd-config-file` names in `bootstrap-args`, or an empty string.
fn containerd_config_file(builder: &PresetBuilder) -> &str {
    let arguments = builder.get(Key::BootstrapArgs).items();
    arguments
        .iter()
        .find_map(|argument| argument.str().strip_prefix("--containerd-config-file "))
        .unwrap_or_default()
}

/// Empties `bootstrap-args` for an OS that has no `bootstrap.sh`. Each argument is converted to a
/// setting, dropped as needless, or kept as a `NEEDS YOU` comment. `containerd_file` is the path
/// that `--containerd-config-file` names.
fn remove_bootstrap_arguments(builder: &mut PresetBuilder, containerd_file: &str) {
    for argument in builder.take(Key::BootstrapArgs).items() {
        let (option, value) = argument.str().split_once(' ').unwrap_or_default();
        let is_needless = NEEDLESS_ARGUMENTS
            .iter()
            .any(|start| argument.str().starts_with(start));
        if is_needless {
            drop_needless_argument(builder, argument, option);
            continue;
        }

        let conversion =
            convert_bootstrap_option(builder, option, value, &argument.at, containerd_file);
        if let Some(why) = conversion {
            builder.report.mark_rewritten(&argument.at, &why);
        } else {
            let why = format!(
                "{} has no equivalent of this option of bootstrap.sh, so it was left out; check whether the nodes need it",
                builder.os.name()
            );
            builder.leave_to_operator(&argument.text(), &why);
        }
    }
}

/// Reports that the new OS does not need an `argument` of `bootstrap.sh`, whose first word is
/// `option`, and lists the argument in a comment below the preset.
fn drop_needless_argument(builder: &mut PresetBuilder, argument: &Tree, option: &str) {
    let os = builder.os.name();
    builder.keep_as_comment(
        argument.str(),
        &format!("These arguments of bootstrap.sh are not needed on {os}:"),
    );
    builder.report.mark_left_out(
        &argument.at,
        message![os, " does not need the bootstrap.sh option ", option],
    );
}

/// Finds the preset setting that replaces one `option` of `bootstrap.sh` and its `value`, and sets
/// it where that is still needed. Returns a message for the report, or `None` if no setting can
/// replace the option. `containerd_file` is the path that `--containerd-config-file` names.
fn convert_bootstrap_option(
    builder: &mut PresetBuilder,
    option: &str,
    value: &str,
    at: &Option<Place>,
    containerd_file: &str,
) -> Option<Message> {
    let why = match option {
        // The script lines that wrote this file have already been converted into the setting.
        "--containerd-config-file"
            if value == containerd_file && builder.get(Key::ContainerdConfig).is_set() =>
        {
            message![
                "the file that --containerd-config-file named is now in ",
                Key::ContainerdConfig
            ]
        }
        "--use-max-pods" if builder.get(Key::MaxPods).is_set() => {
            message![Key::MaxPods, " is set, so --use-max-pods is not needed"]
        }
        // The caller has dropped `--use-max-pods true` as needless. With any other value
        // `bootstrap.sh` set no limit, so the kubelet's default applied, unless the input gave its
        // own limit as an unresolved value such as `var.max_pods`.
        "--use-max-pods" if !builder.is_unresolved(Key::MaxPods) => {
            builder.set(Key::MaxPods, "110", at.clone());
            message![
                "this --use-max-pods option left the nodes with the kubelet's default limit of 110 pods; that limit is now set in ",
                Key::MaxPods
            ]
        }
        "--enable-local-outpost" | "--cluster-id" if builder.os == Os::Al2023 => {
            let cluster = outpost_setting(option, value);
            builder.put(Key::NodeConfig, Tree::from_json(&cluster, at));
            message!["this option of bootstrap.sh is now in ", Key::NodeConfig]
        }
        _ => return None,
    };
    Some(why)
}

/// Returns the NodeConfig setting that replaces an `option` of `bootstrap.sh` for a cluster on an
/// Outpost: `--cluster-id` with its `value`, or `--enable-local-outpost`.
fn outpost_setting(option: &str, value: &str) -> serde_json::Value {
    if option == "--cluster-id" {
        json!({"cluster": {"id": value}})
    } else {
        json!({"cluster": {"enableOutpost": true}})
    }
}

/// Moves the settings in the preset's AL2023 NodeConfig into OS-independent preset fields, where
/// there are such fields.
fn convert_node_config(builder: &mut PresetBuilder) {
    let mut spec = builder.take(Key::NodeConfig);
    recipes::move_node_config_proxy_to_recipe(builder, &mut spec);
    options::import_node_config(builder, spec);
}

/// Moves the preset's Bottlerocket settings into OS-independent preset fields, where there are such
/// fields.
fn convert_bottlerocket_settings(builder: &mut PresetBuilder) {
    let settings = builder.take(Key::Bottlerocket);
    options::import_settings(builder, settings);

    // `import_settings` put back the settings that have no field of their own. Each `kubernetes.*`
    // setting among them moves to `kubelet-config`, if the kubelet's config has a matching key.
    let mut settings = builder.take(Key::Bottlerocket);
    for (key, value) in settings.key("kubernetes").entries().to_vec() {
        let Some(config_key) = KubeletNames::of_bottlerocket(&key).and_then(|names| names.config)
        else {
            continue;
        };
        let setting = settings.take(&format!("kubernetes.{key}"));
        builder.put(Key::KubeletConfig, setting.wrapped_in_key(&config_key));
        let why = message!["this Bottlerocket setting is now in ", Key::KubeletConfig];
        builder.report.mark_rewritten(&value.places(), why);
    }

    recipes::move_settings_to_recipes(builder, &mut settings);
    builder.put(Key::Bottlerocket, settings);
}

/// Splits items of `kubelet-args` that hold several flags into one item per flag. If the new OS
/// does not support a flag, only that flag then has to be removed.
fn separate_kubelet_flags(builder: &mut PresetBuilder) {
    let flags = builder.get(Key::KubeletArgs).clone();
    if flags.as_items().iter().any(|item| item.str().contains(' ')) {
        // The list is emptied, and then refilled one flag at a time.
        builder.discard(Key::KubeletArgs);
        options::import_flag_list(builder, &flags);
    }
}

/// Turns containerd's config into Bottlerocket settings and registry mirrors, as far as it can.
fn containerd_to_bottlerocket(builder: &mut PresetBuilder) {
    // Text that is not TOML cannot be converted, and stays where it is.
    let Ok(config) = tree::from_toml(&builder.get(Key::ContainerdConfig).text()) else {
        return;
    };
    let typed = builder.take(Key::ContainerdConfig);

    // Each key that is converted is removed from `rest`.
    let mut rest = config.clone();
    for (plugin, table) in config.key("plugins").entries() {
        convert_containerd_plugin(builder, plugin, table, &mut rest);
    }

    let why = "containerd's config is now written as Bottlerocket settings";
    builder.report.mark_rewritten(&typed.places(), why);
    let has_unconverted_keys = rest.walk().iter().any(|node| !node.str().is_empty());
    if has_unconverted_keys {
        let why = "Bottlerocket has no setting for some keys of this containerd config, so those were left out; check whether the nodes need them";
        builder.leave_to_operator(&typed.text(), why);
    }
}

/// Converts the `table` of one containerd `plugin` into Bottlerocket's `container-runtime` settings
/// and the preset's registry mirrors. Each converted key is removed from `rest`, a copy of the
/// whole config.
fn convert_containerd_plugin(
    builder: &mut PresetBuilder,
    plugin: &str,
    table: &Tree,
    rest: &mut Tree,
) {
    let path = KeyPath::dotted("plugins").key(plugin);
    for key in RUNTIME_KEYS {
        if let Some(value) = rest.remove(path.key(key).segments()).filter(Tree::is_set) {
            // Bottlerocket has the same setting, spelt with `-` in place of `_`.
            let setting = value
                .wrapped_in_key(&key.replace('_', "-"))
                .wrapped_in_key("container-runtime");
            builder.put(Key::Bottlerocket, setting);
        }
    }

    // The mirror recipe holds only one endpoint for each registry.
    for (registry, mirror) in table.get("registry.mirrors").entries() {
        if let [endpoint] = mirror.key("endpoint").items() {
            builder.put(Key::Mirrors, endpoint.clone().wrapped_in_key(registry));
            rest.remove(path.key("registry").key("mirrors").key(registry).segments());
        }
    }
}

/// Moves all of the preset's commands, and their settings, into `NEEDS YOU` comments if the
/// migration is to or from Windows or Bottlerocket. Commands do not carry over between bash,
/// PowerShell and a host with no shell.
fn comment_out_unportable_commands(builder: &mut PresetBuilder, from: Os) {
    let why = match (from, builder.os) {
        (Os::Windows, _) => {
            "these commands and their settings are for PowerShell, but Linux runs bash; rewrite them in bash and add them back"
        }
        (_, Os::Windows) => {
            "these commands and their settings are for bash, but Windows runs PowerShell; rewrite them in PowerShell and add them back"
        }
        (_, Os::Bottlerocket) => {
            "these commands were left out, because Bottlerocket would run them in a container before the node joins, not on the host; add back those that work in a container"
        }
        (Os::Bottlerocket, _) => {
            "these commands ran in a Bottlerocket bootstrap container, but would now run on the host; check them and add them back"
        }
        _ => return,
    };

    for stage in Stage::ALL {
        let script = builder.take(stage.key()).text();
        if script.lines().all(script_text::does_no_work) {
            script_text::drop_empty_script(builder, &script)
        } else {
            builder.leave_to_operator(&script, why)
        }
    }

    // Each stage also has a list of scripts that run before it, such as `commands.earlier.pre`.
    let script_lists = Stage::ALL
        .iter()
        .map(|stage| stage.key_of_preceding_scripts());
    let setup_and_options = [
        Key::Setup,
        Key::Env,
        Key::PreTimeout,
        Key::PostTimeout,
        Key::PostWaitsFor,
    ];
    for key in script_lists.chain(setup_and_options) {
        builder.move_to_needs_you_comment(&key.path(), why);
    }
}

/// Makes a trial export for the new OS, and turns its problems into `NEEDS YOU` comments. A setting
/// that causes an error is removed from the preset. A script line with a problem is flagged, but
/// stays.
fn comment_out_what_the_export_refuses(builder: &mut PresetBuilder, base: &Document) {
    let mut findings = export_findings(builder, base);
    // Taking one value out can make the export refuse another.
    loop {
        let has_removed_a_setting = comment_out_refused_settings(builder, &findings);
        if !has_removed_a_setting {
            break;
        }
        findings = export_findings(builder, base);
    }

    // The findings list a script's last line first, so reversing puts the comments in script order.
    for finding in findings.iter().rev() {
        flag_script_line(builder, finding);
    }
}

/// Adds a `NEEDS YOU` comment for the line of a script that `finding` is about, unless that line
/// has one already. A finding about anything else is skipped.
fn flag_script_line(builder: &mut PresetBuilder, finding: &Finding) {
    // The comment quotes the line, and so would make a second copy of a secret in it.
    if finding.rule == Rule::Secret {
        return;
    }
    let Some((key, line)) = script_field_and_line(finding) else {
        return;
    };
    let row = builder.get(key).text().rows().nth(line).unwrap_or_default();
    if !builder.report.needs_operator(row.places()) {
        builder.leave_to_operator(&row, message![&finding.message, "; ", &finding.help]);
    }
}

/// Makes a trial export of the preset, and returns its errors and warnings: the most severe one for
/// each key and line. Later list items come first, so that the caller can remove an item without
/// shifting the indexes of the rest.
fn export_findings(builder: &PresetBuilder, base: &Document) -> Vec<Finding> {
    let (_, mut findings) = export::render(&builder.to_document(base));
    // A `NeedsYou` finding only repeats a `NEEDS YOU` comment that the preset already has.
    findings.retain(|finding| finding.severity != Severity::Note && finding.rule != Rule::NeedsYou);

    findings.sort_by_cached_key(|finding| {
        let path = finding.key().map(ToString::to_string).unwrap_or_default();
        // The length is compared before the text, so that `taints[10]` sorts after `taints[9]`.
        let position = (path.len(), path, finding.line());
        (Reverse(position), finding.severity)
    });
    // The most severe finding of each key and line is now the first, which is the one that stays.
    findings.dedup_by_key(|finding| (finding.key().cloned(), finding.line()));
    findings
}

/// Moves each user data setting (or AMI variant) that one of the errors in `findings` points at
/// into a `NEEDS YOU` comment. An error about one line of a script is skipped, so that the rest of
/// the script stays. Returns whether anything was moved.
fn comment_out_refused_settings(builder: &mut PresetBuilder, findings: &[Finding]) -> bool {
    let mut has_moved_any = false;
    for finding in findings {
        if !finding.is_error() || script_field_and_line(finding).is_some() {
            continue;
        }
        let Some(path) = finding.key() else {
            continue;
        };
        // The variant, such as an AMI with GPU drivers, is included because the new OS may lack it.
        let is_user_data_or_variant = Key::containing(path)
            .is_some_and(|key| key.scope() == FieldScope::Node || key == Key::Variant);
        if is_user_data_or_variant {
            let was_moved = builder
                .move_to_needs_you_comment(path, message![&finding.message, "; ", &finding.help]);
            has_moved_any |= was_moved;
        }
    }
    has_moved_any
}

/// If the finding is about a line of a script, returns the script's field and the index of that
/// line, counted from 0.
fn script_field_and_line(finding: &Finding) -> Option<(Key, usize)> {
    let key = Key::containing(finding.key()?).filter(|key| key.kind() == FieldKind::Script)?;
    Some((key, finding.line()?))
}
