function imds($Path) {
  $token = Invoke-RestMethod -Method Put -Headers @{ 'X-aws-ec2-metadata-token-ttl-seconds' = '60' } http://169.254.169.254/latest/api/token
  Invoke-RestMethod -Headers @{ 'X-aws-ec2-metadata-token' = $token } "http://169.254.169.254/latest/meta-data/$Path"
}
$labels = @()
function Add-Label($Key, $Command) {
  $value = "$(& ([scriptblock]::Create($Command)))".Trim()
  if ($LASTEXITCODE -or $value -notmatch '^([A-Z0-9]([-A-Z0-9_.]{0,61}[A-Z0-9])?)?$') { throw "The label $Key came out as '$value'." }
  $script:labels += "$Key=$value"
}
#@LABELS@
Set-Content "$env:ProgramFiles\nodesmith\kubelet-flags" "--node-labels=$($labels -join ',')"
