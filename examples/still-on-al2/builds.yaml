apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: ci
  region: eu-west-1
  version: "1.32"
managedNodeGroups:
  - name: builds
    amiFamily: AmazonLinux2
    instanceType: c6i.2xlarge
    preBootstrapCommands:
      - mkdir -p /var/cache/builds
