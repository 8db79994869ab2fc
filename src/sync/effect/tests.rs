use super::{Verdict, between_exports};
use crate::eks::AmiMode::{self, Custom, Managed, SelfManaged};
use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{complete, with};
use crate::preset::Key;
use crate::tools::updates::Effect::{
    self, InPlace, NewNodesOnly, ReplacesGroup, RollsNodes, Unknown,
};

type Fields<'a> = &'a [(Key, &'a str)];

const SIZES: Fields = &[
    (Key::MinSize, "1"),
    (Key::DesiredSize, "3"),
    (Key::MaxSize, "4"),
];

fn verdict(target: Target, mode: AmiMode, change: Fields) -> Verdict {
    let before = with(&complete((Os::Al2023, mode), target), SIZES);
    let (old, new) = (export(&before), export(&with(&before, change)));
    assert!(!new.has_errors(), "{target} {change:?}: {:?}", new.findings);
    between_exports(&old.text, &new)
}

#[test]
fn each_change_of_a_whole_export_has_the_effect_of_its_tool() {
    use Target::*;
    let changes = [
        (Key::Pre, "date"),
        (Key::InstanceTypes, "m7i.large"),
        (Key::CapacityType, "spot"),
        (Key::Subnets, "subnet-0a, subnet-0b"),
        (Key::GroupName, "other"),
        (Key::MaxSize, "9"),
        (Key::Labels, "a=b"),
        (Key::DiskSize, "99"),
        (Key::Description, "Other"),
    ];
    let (place, new, roll, replace) = (InPlace, NewNodesOnly, RollsNodes, ReplacesGroup);
    #[rustfmt::skip]
    let cases = [
        (Terraform, Managed, [roll, replace, replace, replace, replace, place, place, roll, place]),
        (TerraformAwsEks, Managed, [roll, replace, replace, replace, replace, place, place, roll, place]),
        (Cloudformation, Managed, [roll, replace, replace, replace, replace, place, place, roll, place]),
        (Cloudposse, Managed, [replace, replace, replace, replace, replace, place, place, replace, place]),
        (Eksctl, Managed, [replace, replace, replace, replace, replace, place, place, replace, place]),
        (Terraform, SelfManaged, [new, new, new, new, replace, place, new, new, place]),
        (TerraformAwsEks, SelfManaged, [new, new, new, new, replace, place, new, new, place]),
        (InstanceManager, SelfManaged, [roll, roll, roll, new, replace, place, roll, roll, place]),
        (Karpenter, SelfManaged, [roll, roll, roll, roll, replace, place, roll, roll, place]),
    ];
    for (target, mode, wanted) in cases {
        let effects = changes.map(|change| verdict(target, mode, &[change]).effect);
        assert_eq!(effects, wanted, "{target} {mode}");
    }
}

struct Case {
    target: Target,
    mode: AmiMode,
    change: Fields<'static>,
    effect: Effect,
    /// Words of the reason.
    says: &'static str,
}

const fn case(target: Target, mode: AmiMode, change: Fields<'static>, effect: Effect) -> Case {
    Case {
        target,
        mode,
        change,
        effect,
        says: "",
    }
}

impl Case {
    const fn saying(self, says: &'static str) -> Self {
        Self { says, ..self }
    }
}

const RANGE: Fields = &[(Key::ServiceCidr, "10.99.0.0/16")];
const SCRIPT: Fields = &[(Key::Pre, "date")];
const ROLE: Fields = &[(Key::Role, "arn:aws:iam::111122223333:role/other")];
const NO_ENTRY: Fields = &[(Key::AccessEntry, "false")];
const POLICY: Fields = &[(Key::Policies, "AmazonS3ReadOnlyAccess")];
const VERSION: Fields = &[(Key::Kubernetes, "1.33")];
const RELEASE: Fields = &[(Key::AmiRelease, "1.32.9-20251103")];
const LARGER: Fields = &[(Key::MaxSize, "9")];
const FEWER: Fields = &[(Key::DesiredSize, "1")];
const SCRIPT_AND_SIZE: Fields = &[(Key::Pre, "date"), (Key::MaxSize, "9")];

#[test]
fn a_change_that_is_special_to_a_tool_has_its_own_effect_and_reason() {
    use Target::*;

    let cases = [
        case(TerraformAwsEks, Custom, RANGE, RollsNodes),
        case(TerraformAwsEks, Managed, RANGE, InPlace),
        case(
            Terraform,
            Managed,
            &[(Key::Os, "bottlerocket")],
            ReplacesGroup,
        ),
        case(Terraform, Custom, &[(Key::AmiId, "ami-0999")], RollsNodes),
        case(Cloudformation, SelfManaged, SCRIPT, RollsNodes),
        case(UserData, SelfManaged, SCRIPT, NewNodesOnly),
        // The nodes' role.
        case(Terraform, Managed, ROLE, ReplacesGroup),
        case(TerraformAwsEks, Managed, ROLE, ReplacesGroup),
        case(Terraform, Managed, POLICY, InPlace),
        case(Cloudformation, Managed, POLICY, InPlace),
        case(Cloudformation, SelfManaged, ROLE, RollsNodes).saying("deletes AccessEntry"),
        case(Cloudformation, SelfManaged, NO_ENTRY, Unknown).saying("lose their access"),
        case(Terraform, SelfManaged, ROLE, Unknown).saying("lose their access"),
        case(Terraform, SelfManaged, NO_ENTRY, Unknown).saying("aws_eks_access_entry"),
        case(TerraformAwsEks, SelfManaged, ROLE, Unknown).saying("lose their access"),
        // The AMI.
        case(Terraform, Managed, VERSION, RollsNodes),
        case(Terraform, Managed, RELEASE, RollsNodes),
        case(Terraform, SelfManaged, RELEASE, NewNodesOnly),
        case(Cloudposse, Managed, VERSION, RollsNodes),
        case(Cloudposse, Managed, RELEASE, RollsNodes),
        case(Eksctl, Managed, VERSION, RollsNodes).saying("eksctl upgrade nodegroup"),
        case(Cloudformation, SelfManaged, VERSION, RollsNodes),
        case(Cloudformation, SelfManaged, RELEASE, RollsNodes),
        case(Cloudformation, SelfManaged, LARGER, InPlace).saying("AMI is not pinned"),
        // Sizes and taints.
        case(Cloudformation, Managed, FEWER, Unknown).saying("terminated"),
        case(Terraform, Managed, &[(Key::MaxSize, "3")], Unknown).saying("terminated"),
        case(TerraformAwsEks, Managed, FEWER, InPlace).saying("ignores a new desired size"),
        case(Cloudposse, Managed, FEWER, InPlace).saying("ignores a new desired size"),
        case(
            Terraform,
            Managed,
            &[(Key::Taints, "a=b:NoExecute")],
            Unknown,
        )
        .saying("evicts"),
        case(
            Terraform,
            Managed,
            &[(Key::Taints, "a=b:NoSchedule")],
            InPlace,
        ),
        // Updates that fail.
        case(
            Cloudformation,
            Managed,
            &[(Key::InstanceTypes, "m7i.large")],
            ReplacesGroup,
        )
        .saying("change `group.name` too"),
        case(Cloudformation, Managed, SCRIPT_AND_SIZE, RollsNodes).saying("separately"),
        // Karpenter.
        case(
            Karpenter,
            Managed,
            &[(Key::InstanceTypes, "m6id.large, m7i.large")],
            NewNodesOnly,
        ),
        case(
            Karpenter,
            Managed,
            &[(Key::GroupName, "other")],
            ReplacesGroup,
        )
        .saying("until you delete it"),
        // A key that nodesmith does not know.
        case(
            TerraformAwsEks,
            Managed,
            &[(Key::ModuleExtra, "enable_efa_support = true")],
            Unknown,
        )
        .saying("`enable_efa_support`"),
    ];
    for Case {
        target,
        mode,
        change,
        effect,
        says,
    } in cases
    {
        let found = verdict(target, mode, change);
        assert!(
            found.effect == effect && found.reason.contains(says),
            "{target} {mode} {change:?}: {found:?}"
        );
    }
}

#[test]
fn the_command_of_a_stack_names_its_ami_so_that_a_new_one_reaches_it() {
    let stack = complete((Os::Al2023, SelfManaged), Target::Cloudformation);
    let export = export(&with(&stack, &[(Key::Kubernetes, "1.33")]));

    let command = export.applying().commands.remove(0);
    assert!(
        command.contains("AmiId=/aws/service/eks/optimized-ami/1.33/"),
        "{command}"
    );
}
