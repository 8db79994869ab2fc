//! Refuses a group that nodesmith cannot edit, and shows how its tool can load exported user data.

use std::path::Path;

use super::block::cannot_edit_error;
use crate::eks::Target;
use crate::finding::{Finding, Message, Rule, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::Place;
use crate::system::files;

/// The lines with which one tool, in one language, loads a file of user data.
struct Loader {
    /// This is the id of the tool.
    tool: &'static str,
    /// The lines are for a file that has one of these extensions, or for any if there is none.
    extensions: &'static [&'static str],
    /// The preset has to export to this target.
    target: Target,
    lines: &'static str,
}

const JAVASCRIPT: &[&str] = &["ts", "js", "mjs"];

/// The first loader that fits is taken.
/// <https://docs.aws.amazon.com/cdk/api/v2/docs/aws-cdk-lib.aws_eks.LaunchTemplateSpec.html>
/// <https://www.pulumi.com/registry/packages/aws/api-docs/ec2/launchtemplate/>
/// <https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/cloudformation-limits.html>
const LOADERS: [Loader; 11] = [
    Loader {
        tool: "cdk",
        extensions: JAVASCRIPT,
        target: Target::UserData,
        lines: r#"const template = new ec2.CfnLaunchTemplate(this, "Nodes", {
  launchTemplateData: { userData: cdk.Fn.base64(fs.readFileSync("user-data.txt", "utf8")) },
});
// In the node group's options:
launchTemplateSpec: { id: template.ref, version: template.attrLatestVersionNumber },"#,
    },
    Loader {
        tool: "cdk",
        extensions: &["py"],
        target: Target::UserData,
        lines: r#"template = ec2.CfnLaunchTemplate(self, "Nodes",
    launch_template_data=ec2.CfnLaunchTemplate.LaunchTemplateDataProperty(
        user_data=cdk.Fn.base64(pathlib.Path("user-data.txt").read_text())))
# In the node group's options:
launch_template_spec=eks.LaunchTemplateSpec(id=template.ref, version=template.attr_latest_version_number),"#,
    },
    Loader {
        tool: "pulumi",
        extensions: JAVASCRIPT,
        target: Target::UserData,
        lines: r#"const template = new aws.ec2.LaunchTemplate("nodes", {
  userData: fs.readFileSync("user-data.txt").toString("base64"),
});
// In the node group's arguments:
launchTemplate: { id: template.id, version: pulumi.interpolate`${template.latestVersion}` },"#,
    },
    Loader {
        tool: "pulumi",
        extensions: &["py"],
        target: Target::UserData,
        lines: r#"template = aws.ec2.LaunchTemplate("nodes",
    user_data=base64.b64encode(pathlib.Path("user-data.txt").read_bytes()).decode())
# In the node group's arguments:
launch_template={"id": template.id, "version": template.latest_version.apply(str)},"#,
    },
    Loader {
        tool: "cloudformation",
        extensions: &[],
        target: Target::UserDataBase64,
        lines: r#"Parameters:
  NodeUserData: {Type: String}
# In the LaunchTemplateData of the group's AWS::EC2::LaunchTemplate:
UserData: {Ref: NodeUserData}
# Add this to `aws cloudformation deploy`:
--parameter-overrides NodeUserData="$(cat user-data.txt)"
# A parameter holds 4,096 bytes. For more, write `UserData: NODE_USER_DATA` and deploy the output of:
sed "s|NODE_USER_DATA|$(cat user-data.txt)|" template.yaml"#,
    },
    Loader {
        tool: "terraform",
        extensions: &[],
        target: Target::UserData,
        lines: r#"# In the aws_launch_template that the group uses:
user_data = filebase64("${path.module}/user-data.txt")"#,
    },
    Loader {
        tool: "",
        extensions: JAVASCRIPT,
        target: Target::UserData,
        lines: r#"// Give this to the launch template as its user data.
const userData = fs.readFileSync("user-data.txt").toString("base64");"#,
    },
    Loader {
        tool: "",
        extensions: &["py"],
        target: Target::UserData,
        lines: r#"# Give this to the launch template as its user data.
user_data = base64.b64encode(pathlib.Path("user-data.txt").read_bytes()).decode()"#,
    },
    Loader {
        tool: "",
        extensions: &["go"],
        target: Target::UserData,
        lines: r#"text, err := os.ReadFile("user-data.txt")
// Give this to the launch template as its user data.
userData := base64.StdEncoding.EncodeToString(text)"#,
    },
    Loader {
        tool: "",
        extensions: &["java"],
        target: Target::UserData,
        lines: r#"// Give this to the launch template as its user data.
String userData = Base64.getEncoder().encodeToString(Files.readAllBytes(Path.of("user-data.txt")));"#,
    },
    Loader {
        tool: "",
        extensions: &["cs"],
        target: Target::UserData,
        lines: r#"// Give this to the launch template as its user data.
var userData = Convert.ToBase64String(File.ReadAllBytes("user-data.txt"));"#,
    },
];

/// This works for any text that has a launch template in it, such as Crossplane's manifests.
const ANY_TEXT: Loader = Loader {
    tool: "",
    extensions: &[],
    target: Target::UserDataBase64,
    lines: r#"# Write NODE_USER_DATA as the user data of the group's launch template, and apply the output of:
sed "s|NODE_USER_DATA|$(cat user-data.txt)|" YOUR_FILE"#,
};

/// Returns an error if the group could not be read, or is for a tool whose files are not edited.
pub fn expect_a_supported_group(group: &NodeGroup) -> Result<(), Finding> {
    if let Some(unread) = &group.unread {
        let message = format!("nodesmith cannot read this group: {}", unread.reason);
        // For an unread group, `actual_tool_id` names the tool that it seems to be written for. If
        // nodesmith can edit that tool's YAML, only the template or script around the group is in
        // the way.
        let tool = group
            .actual_tool_id
            .and_then(|tool_id| tool_id.parse::<Target>().ok());
        let is_for_a_yaml_tool =
            tool.is_some_and(|tool| tool.can_update_one_group() && !tool.is_terraform());
        if is_for_a_yaml_tool {
            let help = "generate plain YAML from the templated file or script that holds the group, and write the preset into the generated file";
            return Err(Finding::error(Rule::Unsupported, message).help(help));
        }
        return Err(with_advice_to_load_a_file(message, group));
    }

    // A group that was read has an `actual_tool_id` only if nodesmith cannot write its format.
    if !group.tool.can_update_one_group() || group.actual_tool_id.is_some() {
        let message = "nodesmith cannot edit a group in this kind of file";
        return Err(with_advice_to_load_a_file(message, group));
    }
    Ok(())
}

/// Builds the error `message` for a group that nodesmith cannot edit. Its help advises exporting
/// the user data to a file, and shows the code that loads that file in the group's tool.
pub fn with_advice_to_load_a_file(message: impl Into<Message>, group: &NodeGroup) -> Finding {
    let loader = loader_for(group);
    let help = message![
        "let the preset write the user data to a file: set ",
        Key::To,
        format!(" to \"{}\" and ", loader.target),
        Key::Output,
        format!(
            " to \"user-data.txt\", and load that file with these lines\n{}",
            loader.lines
        )
    ];
    Finding::error(Rule::Unsupported, message).help(help)
}

/// Returns the example code that loads user data from a file, for the group's tool and file type.
fn loader_for(group: &NodeGroup) -> &'static Loader {
    let tool = match group.actual_tool_id {
        Some(tool_id) => tool_id,
        None if group.tool.is_terraform() => Target::Terraform.id(),
        None => group.tool.id(),
    };
    let file_name = group
        .at
        .as_ref()
        .map_or("", |place| place.file.name.as_str());
    let extension = file_name.rsplit('.').next().unwrap_or_default();

    let loader = LOADERS.iter().find(|loader| {
        // A loader that names no tool, or no extension, is for all of them.
        let suits_the_tool = loader.tool.is_empty() || loader.tool == tool;
        let suits_the_file = loader.extensions.is_empty() || loader.extensions.contains(&extension);
        suits_the_tool && suits_the_file
    });
    loader.unwrap_or(&ANY_TEXT)
}

/// Returns the error for a group whose keys are at `place`, where this write may not edit them.
pub fn not_in_an_editable_file(place: &Place) -> Finding {
    let name = &place.file.name;
    let file = files::for_display(Path::new(name));
    if name.ends_with(".json") || place.file.is_decoded() {
        return cannot_edit_error(
            "the group is written as JSON, or is encoded",
            "move the group into a separate YAML or *.tf file",
        );
    }

    cannot_edit_error(
        &format!(
            "the group's settings come from {}, which nodesmith will not edit here: it never changes a variable's value, or a file of another Terraform module",
            file.display()
        ),
        message![
            "if the settings are in a variable, move them to a resource or a local; if they are in another module, name that module's file in ",
            Key::Into
        ],
    )
}
