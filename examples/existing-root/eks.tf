variable "vpc_id" {
  type = string
}

variable "subnet_ids" {
  type = list(string)
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.0"

  name               = "prod"
  kubernetes_version = "1.33"
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids

  eks_managed_node_groups = {
    system = {
      instance_types = ["m7i.large"]
    }

    training = {
      ami_type           = "AL2023_x86_64_NVIDIA"
      instance_types     = ["p5.48xlarge"]
      enable_efa_support = true # for NCCL

      labels = {
        team        = "research"
        environment = terraform.workspace
      }

      # This ran on AL2. On AL2023 the module drops it.
      post_bootstrap_user_data = <<-EOT
        mkdir -p /srv/checkpoints
        ctr -n k8s.io images pull public.ecr.aws/docker/library/python:3.13
      EOT
    }
  }
}
