//! The operator's part of containerd's config, which is merged over the AMI's.
//!
//! <https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/containerd/config.go>

use super::Node;
use crate::syntax::tree::{self, Tree};

/// Config version 2 has every CRI setting in this plugin's table.
pub const VERSION_2_TABLE: &str = "io.containerd.grpc.v1.cri";
const VERSION_3_IMAGES: &str = "io.containerd.cri.v1.images";
const VERSION_3_RUNTIME: &str = "io.containerd.cri.v1.runtime";

/// The containerd settings that the operator gave, merged into one table.
pub struct Config(Tree);

impl Config {
    /// Merges every containerd config that the operator gave the node. Text that is not TOML has a
    /// finding of its own, and is left out.
    pub fn of(node: &Node) -> Self {
        let in_node_configs = node
            .user_written_config_values("containerd.config")
            .map(Tree::text);

        let mut merged = Tree::default();
        for text in in_node_configs.chain([node.containerd_config.clone()]) {
            if !text.is_empty()
                && let Ok(config) = tree::from_toml(&text)
            {
                merged.merge(config);
            }
        }
        Self(merged)
    }

    /// Returns the value of a top-level key of the config.
    pub fn top_level_value(&self, key: &str) -> &Tree {
        self.0.key(key)
    }

    /// Returns the table `[plugins.NAME]` of containerd's config.
    pub fn plugin(&self, name: &str) -> &Tree {
        self.0.key("plugins").key(name)
    }

    /// Returns a plugin table that exists only in version 3 of containerd's config, if the user
    /// wrote one. Such a table makes nodeadm start from its version 3 template.
    pub fn version_3_table(&self) -> Option<&Tree> {
        // A table that the user wrote has a position (`at`), even if it is empty.
        let tables = [VERSION_3_IMAGES, VERSION_3_RUNTIME].map(|name| self.plugin(name));
        tables
            .into_iter()
            .find(|table| table.at.is_some() && !table.is_unknown())
    }

    /// Returns a setting of containerd's image plugin, from whichever config version is in use. The
    /// arguments are the setting's dotted paths within that plugin in versions 2 and 3.
    pub fn image_setting(&self, in_version_2: &str, in_version_3: &str) -> &Tree {
        match self.version_3_table() {
            Some(_) => self.plugin(VERSION_3_IMAGES).get(in_version_3),
            None => self.plugin(VERSION_2_TABLE).get(in_version_2),
        }
    }

    /// Returns the `registry` table of containerd's image plugin, in either config version.
    pub fn registry(&self) -> &Tree {
        self.image_setting("registry", "registry")
    }
}
