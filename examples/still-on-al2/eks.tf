module "eks" {
  source          = "terraform-aws-modules/eks/aws"
  version         = "~> 20.37"
  cluster_name    = "prod"
  cluster_version = "1.32"

  eks_managed_node_groups = {
    search = {
      ami_type                = "AL2_x86_64"
      instance_types          = ["r6i.xlarge"]
      pre_bootstrap_user_data = "sysctl -w vm.max_map_count=262144"
    }

    web = {
      ami_type       = "AL2_ARM_64"
      instance_types = ["m7g.large"]
      labels         = { tier = "web" }
    }

    reports = {
      ami_type                 = "AL2023_x86_64_STANDARD"
      instance_types           = ["m6i.large"]
      post_bootstrap_user_data = "echo joined"
    }
  }
}
