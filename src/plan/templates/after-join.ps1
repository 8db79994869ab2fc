if (Test-Path "$PSScriptRoot\post.started") { exit }
& "$PSScriptRoot\run.ps1" wait-for-node @JOIN_LIMIT@
if ($LASTEXITCODE) { exit $LASTEXITCODE }
Set-Content "$PSScriptRoot\post.started" ''
& "$PSScriptRoot\run.ps1" post @LIMIT@
exit $LASTEXITCODE
