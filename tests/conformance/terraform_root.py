"""A Terraform root with the real AWS provider, and moto on loopback for it to talk to."""

import base64
import json
import logging
import os
import re
import subprocess
from pathlib import Path

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.eks import models as moto_eks
from moto.moto_api._internal import moto_api_backend
from moto.server import ThreadedMotoServer
from moto.ssm.models import Parameter, ssm_backends
from product import JUDGES, need

REGION = "eu-west-1"
AMI = "ami-12c6146b"
PROVIDER = f"""provider "aws" {{
  region                      = "{REGION}"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}}
"""

# The inputs that each module has, of those that we use. Any other is an error.
COMMON = """name use_name_prefix cluster_name cluster_endpoint cluster_auth_base64
    cluster_service_cidr cluster_ip_family kubernetes_version subnet_ids vpc_security_group_ids
    min_size desired_size max_size iam_role_name network_interfaces block_device_mappings
    metadata_options tags ami_id ami_type pre_bootstrap_user_data bootstrap_extra_args
    cloudinit_pre_nodeadm iam_role_attach_cni_policy iam_role_policy_statements
    iam_role_additional_policies"""
MODULES = {
    "terraform-aws-modules/eks/aws//modules/eks-managed-node-group": f"""{COMMON} instance_types
        capacity_type create_iam_role iam_role_arn ami_release_version labels taints
        use_latest_ami_release_version enable_bootstrap_user_data""",
    "terraform-aws-modules/eks/aws//modules/self-managed-node-group": f"""{COMMON}
        use_mixed_instances_policy mixed_instances_policy instance_refresh create_access_entry
        create_iam_instance_profile iam_instance_profile_arn""",
    "cloudposse/eks-node-group/aws": """name cluster_name subnet_ids associated_security_group_ids
        node_role_arn min_size desired_size max_size instance_types capacity_type ami_type
        ami_image_id ami_release_version kubernetes_version metadata_http_put_response_hop_limit
        block_device_map tags kubernetes_labels kubernetes_taints userdata_override_base64
        node_role_policy_arns""",
}


class Cloud:
    """An account with one cluster, whose values are in `cluster`."""

    def __init__(self) -> None:
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        # All of moto's servers in a process share one account.
        moto_api_backend.reset()
        # moto makes up an SSH key for a node group that asks for none.
        moto_eks.DEFAULT_REMOTE_ACCESS = None
        self.server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self.server.start()
        self.url = "http://{}:{}".format(*self.server.get_host_and_port())
        self.ec2, self.eks = (self.client(service) for service in ["ec2", "eks"])
        self.subnets = [subnet["SubnetId"] for subnet in self.ec2.describe_subnets()["Subnets"]]
        group = self.ec2.create_security_group(GroupName="cluster", Description="cluster")
        self.eks.create_cluster(
            name="prod",
            version="1.32",
            roleArn="arn:aws:iam::123456789012:role/cluster",
            resourcesVpcConfig={"subnetIds": self.subnets},
            kubernetesNetworkConfig={"serviceIpv4Cidr": "10.77.0.0/16", "ipFamily": "ipv4"},
        )
        self.security_group = group["GroupId"]
        self._complete_cluster()
        self.cluster = self.eks.describe_cluster(name="prod")["cluster"]

    def _complete_cluster(self) -> None:
        """moto makes no security group for a cluster, and its CA is not base64."""
        cluster = moto_eks.eks_backends[DEFAULT_ACCOUNT_ID][REGION].clusters["prod"]
        cluster.resources_vpc_config["clusterSecurityGroupId"] = self.security_group
        cluster.certificate_authority = {"data": base64.b64encode(b"authority?>").decode()}

    def client(self, service: str):
        return boto3.client(service, region_name=REGION, endpoint_url=self.url)

    def publish_amis(self, text: str) -> None:
        """Adds the public parameters that `text` reads, which the API would refuse to write."""
        parameters = ssm_backends[DEFAULT_ACCOUNT_ID][REGION]._parameters
        for name in re.findall(r'"(/aws/service/.*)"', text):
            name = re.sub(r"\$\{.*?\}", self.cluster["version"], name)
            blank = dict.fromkeys(["description", "allowed_pattern", "keyid"])
            fixed = {"last_modified_date": 0, "version": 1, "data_type": "text"}
            parameter = Parameter(DEFAULT_ACCOUNT_ID, name, AMI, "String", **blank, **fixed)
            parameters[name] = [parameter]

    def user_data(self, group: str) -> str:
        templates = self.ec2.describe_launch_templates(MaxResults=200)["LaunchTemplates"]
        (template,) = [
            t for t in templates if t["LaunchTemplateName"].startswith(f"{group}-nodes-")
        ]
        identity = {"LaunchTemplateId": template["LaunchTemplateId"], "Versions": ["$Latest"]}
        (version,) = self.ec2.describe_launch_template_versions(**identity)[
            "LaunchTemplateVersions"
        ]
        return base64.b64decode(version["LaunchTemplateData"].get("UserData", "")).decode()


class Root:
    def __init__(self, folder: Path, cloud: Cloud) -> None:
        need("terraform")
        self.folder, self.cloud = folder, cloud
        mirror = f'filesystem_mirror {{ path = "{JUDGES}/conda/plugins" }}'
        self.write("terraformrc", f"provider_installation {{ {mirror} }}")
        self.write("provider.tf", PROVIDER)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        self.cloud.publish_amis(text)

    def use_stand_in_modules(self) -> None:
        """Each takes the real module's inputs, and gives them back as one output."""
        for number, (source, inputs) in enumerate(MODULES.items()):
            text = "".join(f'variable "{name}" {{ default = null }}\n' for name in inputs.split())
            echo = ", ".join(f"{name} = var.{name}" for name in inputs.split())
            self.write(
                f"module{number}/main.tf", f'{text}output "inputs" {{ value = {{ {echo} }} }}'
            )
            for file in self.folder.glob("*.tf"):
                call = rf'source  = "{re.escape(source)}"\n.*'
                file.write_text(re.sub(call, f'source = "./module{number}"', file.read_text()))

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        settings = {"TF_CLI_CONFIG_FILE": "terraformrc", "AWS_ENDPOINT_URL": self.cloud.url}
        command = ["terraform", arguments[0], "-no-color", *arguments[1:]]
        options = {"cwd": self.folder, "env": os.environ | settings, "timeout": 900}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def must(self, *arguments: str) -> str:
        result = self.run(*arguments)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[:6000]
        return result.stdout

    def apply(self) -> dict:
        self.must("init")
        self.must("apply", "-auto-approve", "-input=false", "-parallelism=30")
        outputs = json.loads(self.must("output", "-json"))
        return {name: output["value"] for name, output in outputs.items()}
