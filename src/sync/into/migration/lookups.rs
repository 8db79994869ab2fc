//! Points a look-up of an AL2 AMI, by SSM parameter or by name, at the new OS's AMI.
//!
//! The look-up is edited as it is typed, so a reference for the Kubernetes version stays in it.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use super::ToDo;
use super::edits::TextEdit;
use super::entries::place_where_typed;
use super::files::{BlockInFile, EditableFile, data_source_address};
use super::plan::GroupPlanner;
use crate::eks::{Architecture, Image, Os, Variant};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::system::files;

const PARAMETER_START: &str = "/aws/service/eks/optimized-ami/";
/// Each of AL2's three AMIs has one of these in its name and its parameter.
const FLAVOURS: [&str; 3] = ["", "-gpu", "-arm64"];

/// The text that selects the newest AL2 AMI of one flavour.
struct Al2Selector<'a> {
    span: Range<usize>,
    flavour: &'static str,
    /// This is the code or the number that stands for the Kubernetes version.
    kubernetes_version: &'a str,
    kind: SelectorKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SelectorKind {
    IdParameter,
    ReleaseParameter,
    Name,
}

impl<'a> Al2Selector<'a> {
    /// Finds the text that selects an AL2 AMI in one line of a file: the path of an SSM parameter,
    /// or a name pattern such as `amazon-eks-node-1.32-v*`.
    fn in_line(line: &'a str) -> Option<Self> {
        use SelectorKind::{IdParameter, ReleaseParameter};

        FLAVOURS.into_iter().find_map(|flavour| {
            Self::find_parameter(line, flavour, "image_id", IdParameter)
                .or_else(|| {
                    Self::find_parameter(line, flavour, "release_version", ReleaseParameter)
                })
                .or_else(|| Self::find_name_pattern(line, flavour))
        })
    }

    /// Returns the processor architecture of the AL2 AMI that is selected.
    fn architecture(&self) -> Architecture {
        if self.flavour == "-arm64" {
            Architecture::Arm
        } else {
            Architecture::X86
        }
    }

    /// Finds in `line` the path of an SSM parameter for AL2, such as
    /// `/aws/service/eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended/image_id`. In that
    /// example, `flavour` is `-gpu` and `leaf` is `image_id`.
    fn find_parameter(
        line: &'a str,
        flavour: &'static str,
        leaf: &str,
        kind: SelectorKind,
    ) -> Option<Self> {
        let start = line.find(PARAMETER_START)?;
        let version_start = start + PARAMETER_START.len();
        let ending = format!("/amazon-linux-2{flavour}/recommended/{leaf}");
        let (kubernetes_version, _) = line[version_start..].split_once(&ending)?;

        let end = version_start + kubernetes_version.len() + ending.len();
        Some(Self {
            span: start..end,
            flavour,
            kubernetes_version,
            kind,
        })
    }

    /// Finds in `line` a pattern for the name of an AL2 AMI, such as `amazon-eks-node-1.32-v*`.
    /// `flavour` is what follows `amazon-eks`: `-gpu`, `-arm64` or nothing.
    fn find_name_pattern(line: &'a str, flavour: &'static str) -> Option<Self> {
        let opening = format!("amazon-eks{flavour}-node-");
        let start = line.find(&opening)?;
        let version_start = start + opening.len();
        let (before_the_star, _) = line[version_start..].split_once('*')?;
        let end = version_start + before_the_star.len() + "*".len();

        // `1.32-v*`, `1.32-*` and `1.32*` all give `1.32`.
        let kubernetes_version = before_the_star
            .strip_suffix("-v")
            .unwrap_or(before_the_star)
            .trim_end_matches('-');

        // The version may be code, such as `${var.version}`, `%s` or `{{ version }}`. An AL2023
        // name has `al2023` in its place.
        let starts_like_a_version = kubernetes_version.starts_with(['1', '$', '%', '{']);
        // `1.32-v2024*` pins a part of a release's date, and `1.*` has only a part of a version.
        let pins_a_date = kubernetes_version.contains("-v2");
        let is_incomplete = kubernetes_version.ends_with('.');
        if !starts_like_a_version || pins_a_date || is_incomplete {
            return None;
        }
        Some(Self {
            span: start..end,
            flavour,
            kubernetes_version,
            kind: SelectorKind::Name,
        })
    }

    /// Returns a selector of the same kind (an SSM path or a name pattern) and Kubernetes version
    /// for `image`, or `None` if that image has no such SSM path. The names have the forms in
    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/auto_resolver.go>.
    fn for_image(&self, image: &Image) -> Option<String> {
        let Self {
            kubernetes_version, ..
        } = self;
        let Image {
            architecture,
            variant,
            ..
        } = image;
        match self.kind {
            SelectorKind::IdParameter => image.id_parameter(kubernetes_version),
            SelectorKind::ReleaseParameter => image.release_parameter(kubernetes_version),
            SelectorKind::Name if image.os == Os::Al2023 => Some(format!(
                "amazon-eks-node-al2023-{architecture}-{variant}-{kubernetes_version}-v*"
            )),
            SelectorKind::Name => {
                let drivers = if *variant == Variant::Nvidia {
                    "-nvidia"
                } else {
                    ""
                };
                let processor = match architecture {
                    Architecture::X86 => "x86_64",
                    Architecture::Arm => "aarch64",
                };
                Some(format!(
                    "bottlerocket-aws-k8s-{kubernetes_version}{drivers}-{processor}-v*"
                ))
            }
        }
    }
}

impl GroupPlanner<'_> {
    /// Plans the edits that point a Terraform AMI id, which comes from an SSM parameter or a data
    /// source, at the new OS. Returns the new image.
    pub fn migrate_ami_id(&mut self, ami_id: &Tree) -> Result<Image, ToDo> {
        // EC2 itself looks up an id of the form `resolve:ssm:PATH`.
        if ami_id.str().contains(PARAMETER_START) {
            let no_owner = "";
            return self.migrate_selector(ami_id, no_owner);
        }
        self.migrate_data_source(ami_id)
    }

    /// Plans the edit that points an AMI name pattern or SSM path at the new OS, on the line where
    /// it is written, and returns the new image. Fails if it does not select a standard AL2 AMI.
    /// `owner` is the AWS account or alias among whose AMIs a name is looked up, and may be empty.
    pub fn migrate_selector(&mut self, selector: &Tree, owner: &str) -> Result<Image, ToDo> {
        let Some(place) = selector.text().place_at(0) else {
            return Err(self.custom_ami_to_do(selector));
        };
        let manual_fix = format!("point it at {}", self.target_os.name());
        let file = self.files.open_to_edit(&place, &manual_fix)?;

        let new_image = self.migrate_selector_on_line(&file, place.line, owner)?;
        new_image.ok_or_else(|| self.custom_ami_to_do(selector))
    }

    /// Plans the edits that point the Terraform data source behind `value`, such as
    /// `data.aws_ami.eks.id`, at the new OS. Returns the new image.
    pub fn migrate_data_source(&mut self, value: &Tree) -> Result<Image, ToDo> {
        let Some(BlockInFile {
            file,
            span,
            gives_an_instance_its_ami,
        }) = self.data_source_of(value)
        else {
            return Err(self.custom_ami_to_do(value));
        };
        if gives_an_instance_its_ami {
            let message = "an EC2 instance also gets its AMI from this data source, and would change OS too; give the node group a data source of its own";
            return Err(ToDo::new(Some(&file.place_at(span.start)), message));
        }

        let owners = owners_line_of(&file.code()[span.clone()]);
        let first_line = file.place_at(span.start).line;
        let last_line = file.place_at(span.end - 1).line;

        let mut new_image = None;
        for line in first_line..=last_line {
            // A comment starts with `#`, `//` or `/*`.
            let is_a_comment = file.text.line(line).trim_start().starts_with(['#', '/']);
            if is_a_comment {
                continue;
            }
            if let Some(image) = self.migrate_selector_on_line(&file, line, owners)? {
                new_image = Some(image);
            }
        }
        new_image.ok_or_else(|| self.custom_ami_to_do(value))
    }

    /// Finds the block of the one data source that `value` reads.
    fn data_source_of(&mut self, value: &Tree) -> Option<BlockInFile> {
        // The whole value has to be one Terraform expression, with no text around it.
        let reference = unknown::sole_placeholder(value.str())?;
        let code = &reference.expression;
        // An expression that chooses between several AMIs, as `a ? b : c` or `coalesce(a, b)` does,
        // is not one look-up.
        if code.matches("data.").count() != 1 || code.contains(['?', ',']) {
            return None;
        }
        let address = data_source_address(code)?;

        // The reference means a block of the module in which it was typed.
        let typed_at = place_where_typed(value)?;
        let folder = files::folder_of(Path::new(&typed_at.file.name));
        self.files.blocks_in(folder).get(&address).cloned()
    }

    /// Plans the edit that points the AL2 AMI name or SSM path on one line of `file` at the new OS.
    /// Returns the new image, or `None` if the line has none that can be converted. `owners` is the
    /// text that says whose AMIs a name selects.
    fn migrate_selector_on_line(
        &mut self,
        file: &Rc<EditableFile>,
        line: usize,
        owners: &str,
    ) -> Result<Option<Image>, ToDo> {
        let Some(selector) = Al2Selector::in_line(file.text.line(line)) else {
            return Ok(None);
        };
        // AL2 has one AMI, `-gpu`, for all accelerators.
        let is_accelerated = selector.flavour == "-gpu";
        let image = self.new_image(selector.architecture(), is_accelerated)?;
        let Some(text) = selector.for_image(&image) else {
            return Ok(None);
        };

        let line_start = file.start_of(line);
        // A name is looked up among the AMIs of its owner. The alias `amazon` covers Bottlerocket
        // too, but the number of AL2's account does not.
        let names_an_account = !owners.is_empty() && !owners.contains("amazon");
        if self.target_os == Os::Bottlerocket
            && selector.kind == SelectorKind::Name
            && names_an_account
        {
            let message = "this AMI look-up names the AWS account that publishes AL2, but another account publishes Bottlerocket; change the owner to `amazon`";
            return Err(ToDo::new(Some(&file.place_at(line_start)), message));
        }

        self.add_edit(TextEdit {
            file: file.clone(),
            span: line_start + selector.span.start..line_start + selector.span.end,
            text,
            subject: "the AMI look-up",
        });
        Ok(Some(image))
    }
}

/// Returns the line of a data source's `code` that says whose AMIs it selects, such as
/// `owners = ["amazon"]`, without any comment. Returns an empty text if there is no such line.
fn owners_line_of(code: &str) -> &str {
    let line = code
        .lines()
        .find(|line| line.contains("owners"))
        .unwrap_or_default();
    line.split('#').next().unwrap_or_default()
}
