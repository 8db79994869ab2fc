//! `sync` on 1,000 presets, beside Terraform.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::timing::{Times, command, median};
use crate::{BINARY, commands, samples};

const CLUSTERS: usize = 250;
const GROUPS: [&str; 4] = ["general", "gpu", "spot", "system"];

const ROOT: &str = r#"module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.0"

  eks_managed_node_groups = {
@  }
}
"#;

const BASE: &str = r#"os = "al2023"
ami-mode = "managed"
commands.pre = { file = "agent.sh" }
export.to = "terraform-aws-eks"
"#;

pub fn sync(folder: &Path) -> Result<()> {
    let plan = commands::time_a_plan(folder)?;
    println!("  two runs of terraform plan: {:.0} ms", 2.0 * plan);
    for way in ["output", "into"] {
        let fleet = folder.join(way);
        (0..CLUSTERS).try_for_each(|number| write_cluster(&fleet, number, way))?;
        fs::write(fleet.join("base.toml"), BASE)?;
        let after_changing = |file: &str, text: &dyn Fn(usize) -> String| {
            let times = Times::of(5, |round| {
                fs::write(fleet.join(file), text(round))?;
                median(1, &mut command(&fleet, &BINARY, "sync"))
            });
            times.map(|times| times.percentile(50))
        };
        let script = after_changing("agent.sh", &|round| samples::script(1024, round))?;
        let label = |round| format!("{BASE}bootstrap.labels.round = 'r{round}'\n");
        let label = after_changing("base.toml", &label)?;
        let current = median(5, &mut command(&fleet, &BINARY, "sync --check"))?;
        println!(
            "  nodesmith sync with `{way}`: {current:.0} ms if current; to rewrite all, {script:.0} ms for a script and {label:.0} ms for a label"
        );
    }
    Ok(())
}

fn write_cluster(fleet: &Path, number: usize, way: &str) -> Result<()> {
    let cluster = fleet.join(format!("c{number}"));
    fs::create_dir_all(&cluster)?;
    fs::write(
        cluster.join("cluster.toml"),
        format!("[cluster]\nname = 'c{number}'\nkubernetes = '1.33'\n"),
    )?;
    let entries = GROUPS.map(|group| format!("    {group} = {{\n      min_size = 1\n    }}\n"));
    fs::write(cluster.join("eks.tf"), ROOT.replace('@', &entries.concat()))?;
    for group in GROUPS {
        let file = if way == "into" { "eks" } else { group };
        let preset = format!(
            "extends = ['../base.toml', 'cluster.toml']\nbootstrap.labels.pool = '{group}'\nexport.{way} = '{file}.tf'\n"
        );
        fs::write(cluster.join(format!("{group}.toml")), preset)?;
    }
    Ok(())
}
