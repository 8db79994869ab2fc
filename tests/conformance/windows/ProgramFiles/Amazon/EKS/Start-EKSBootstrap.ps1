[CmdletBinding()]
param(
  [Parameter(Mandatory)][string]$EKSClusterName, [string]$APIServerEndpoint, [string]$Base64ClusterCA,
  [string]$DNSClusterIP, [string]$ServiceCIDR, [string]$KubeletExtraArgs, [string]$KubeProxyExtraArgs,
  [string[]]$ExcludedSnatCIDRs
)
$PSBoundParameters | ConvertTo-Json | Set-Content "$env:RECORD/parameters"
Add-Event bootstrap
