- id: nodesmith
  name: nodesmith check
  description: Finds commands and settings that would not reach an EKS node, or would run out of order
  # The whole repository, since a change to a template shows only in the Terraform that fills it in.
  entry: nodesmith check .
  pass_filenames: false
  language: rust
  types: [text]
