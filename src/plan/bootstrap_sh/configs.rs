//! Merges the preset's kubelet config and containerd config into the files of the AMI.

use crate::eks::Os;
use crate::eks::scaffolding::{CONTAINERD_CONFIG, FOLDER, KUBELET_CONFIG};
use crate::finding::KeyPath;
use crate::plan::{PlanningJob, Text, systemd};
use crate::preset::Key;
use crate::syntax::entry::{self, EntryRole};
use crate::syntax::json::{self, Table};
use crate::syntax::template::{Packing, TextOrigin};
use crate::syntax::toml::{self, TableLayout};
use crate::syntax::{shell, text};

const MERGE_KUBELET_CONFIG: &str = include_str!("../templates/merge-kubelet-config.sh");
const MERGE_CONTAINERD_CONFIG: &str = include_str!("../templates/merge-containerd-config.sh");

/// Writes the commands that merge `config` into the kubelet's config file. The merge runs just
/// before the kubelet starts, because `bootstrap.sh` overwrites several keys of that file.
pub fn merge_kubelet_config(job: &mut PlanningJob, config: &Table) -> Text {
    const PURPOSE: &str = "Merge of your kubelet config";
    if config.is_empty() {
        return Text::default();
    }

    let config_json = entry::with_origins(&json::parts(config), &mut |path| {
        let fields = job.plan.kubelet_sources.of_config(path.first()?);
        Some(EntryRole::WhollyFrom(TextOrigin::Value(fields)))
    });
    let write_config = job.command_to_write_file(
        &format!("{FOLDER}/{KUBELET_CONFIG}"),
        config_json.tagged_as_scaffolding(PURPOSE),
        &Key::KubeletConfig.path(),
        PURPOSE,
    );

    let merge_path = format!("{FOLDER}/merge-kubelet-config");
    let merge_script = text::fill(MERGE_KUBELET_CONFIG, &[("FOLDER", FOLDER)]);
    let run_before_kubelet = systemd::write_drop_in(
        job.preset.os.kubelet_unit(),
        "nodesmith-config",
        &format!("[Service]\nExecStartPre=/bin/bash {merge_path}\n"),
    );

    Text::from(format!("mkdir -p {FOLDER}\n"))
        .then(write_config)
        .then(shell::write_file(&merge_path, &merge_script))
        .then(run_before_kubelet)
        .tagged_as_scaffolding(PURPOSE)
}

/// Writes the commands that merge the preset's containerd config into the AMI's template for it.
pub fn merge_containerd_config(job: &mut PlanningJob) -> Text {
    const PURPOSE: &str = "Merge of your containerd config";
    let Some(config_toml) = &job.preset.bootstrap.containerd_config else {
        return Text::default();
    };
    refuse_ineffective_containerd_config(job, config_toml);

    let source = Key::ContainerdConfig.path();
    let template = match job.preset.os {
        Os::Ubuntu => "/usr/local/share/eks/containerd-config.toml",
        _ => "/etc/eks/containerd/containerd-config.toml",
    };
    let destination = format!("merged into {template} by {}", job.tool_key_names().script);
    job.ledger.record_exported(&source, destination);

    let config = reformatted_for_the_node(config_toml, &source, PURPOSE);
    let path = format!("{FOLDER}/{CONTAINERD_CONFIG}");
    let write_config = job.command_to_write_file(&path, config, &source, PURPOSE);

    let merge = text::fill(
        shell::without_first_line(MERGE_CONTAINERD_CONFIG),
        &[("FOLDER", FOLDER), ("TEMPLATE", template)],
    );
    write_config
        .between(&format!("mkdir -p {FOLDER}\n"), &merge)
        .tagged_as_scaffolding(PURPOSE)
}

/// Returns the containerd TOML from `source` in the preset with each key on one line. The wizard's
/// preview still shows the text as the operator wrote it, under `caption`.
fn reformatted_for_the_node(config_toml: &str, source: &KeyPath, caption: &str) -> Text {
    let as_written = Text::script(config_toml, source);
    let origin = TextOrigin::wrapper(caption, as_written, Packing::PlainText);
    Text::from(with_a_line_per_key(config_toml)).with_origin(origin)
}

/// Reports an error if `config_toml`, the containerd TOML from the preset, would have no effect on
/// an AL2 or Ubuntu node.
fn refuse_ineffective_containerd_config(job: &mut PlanningJob, config_toml: &str) {
    let arguments = &job.preset.bootstrap.arguments;
    let is_replaced = arguments
        .iter()
        .any(|(_, argument)| argument.option == "--containerd-config-file");

    if is_replaced {
        let reason = "the bootstrap argument --containerd-config-file replaces containerd's whole config, so these containerd settings would be lost";
        job.ledger.refuse(
            Key::ContainerdConfig,
            reason,
            "remove the bootstrap argument --containerd-config-file, or move your containerd settings into the file that the argument names",
        );
    } else if config_toml.contains("io.containerd.cri.v1.") {
        let reason = "this AMI's containerd config is version 2, so containerd would ignore the version 3 keys under `io.containerd.cri.v1`";
        let instead = "use the keys under `io.containerd.grpc.v1.cri`";
        job.ledger.refuse(Key::ContainerdConfig, reason, instead);
    }
}

/// Reformats TOML so that each key is on one line, which the awk script that merges it on the node
/// relies on. Invalid TOML is treated as an empty table.
fn with_a_line_per_key(config_toml: &str) -> String {
    let table = match config_toml.parse::<toml_edit::DocumentMut>() {
        Ok(document) => toml::to_table(document.as_table()),
        Err(_) => Table::new(),
    };
    text::with_final_newline(&toml::write("", &table, TableLayout::LinePerKey))
}
