- id: nodesmith
  name: nodesmith check
  description: Finds commands and settings that would not reach an EKS node, or would run out of order
  # The whole repository, since a change to a template shows only in the Terraform that fills it in.
  entry: nodesmith check .
  pass_filenames: false
  language: rust
  types: [text]
- id: nodesmith-sync
  name: nodesmith sync
  description: Fails while a file that a preset writes is stale, and says what applying it would do
  # The whole repository, since a change to a base or a script reaches presets that did not change.
  entry: nodesmith sync --check .
  pass_filenames: false
  language: rust
  types: [text]
