$ErrorActionPreference = 'Stop'
while ($true) {
  try {
    $service = (Get-CimInstance Win32_Service -Filter "Name='kubelet'").PathName
    $name = [regex]::Matches("$service", '--hostname-override="?([^ "]+)') | Select-Object -Last 1
    $config = Get-Content "$env:ProgramData\kubernetes\kubeconfig"
    $server = @($config -match '^\s*server:')[0] -replace '^\s*server:|[\s"]'
    $arguments = $config -match '^\s*- [^:]+$' -replace '^\s*- |["'']|\s+$'
    $token = (& "$env:ProgramFiles\Amazon\EKS\aws-iam-authenticator.exe" $arguments | Out-String | ConvertFrom-Json).status.token
    $node = curl.exe -fsS -m 10 --ssl-no-revoke --cacert "$env:ProgramData\Amazon\EKS\cluster_ca.crt" -H "Authorization: Bearer $token" "$server/api/v1/nodes/$($name.Groups[1].Value)"
    if ($name -and $LASTEXITCODE -eq 0@READY_CHECK@) { exit 0 }
  } catch { "Not yet: $_" }
  Start-Sleep 5
}
