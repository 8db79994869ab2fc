if (Test-Path "$PSScriptRoot\signal.sent") { exit }
while (-not (Test-Path "$PSScriptRoot\post.ended") -and [Environment]::TickCount -lt @DEADLINE@000) { Start-Sleep 1 }
$status = if (Test-Path "$PSScriptRoot\@PROOF@") { 0 } else { @FAILURE@ }
Set-Content "$PSScriptRoot\signal.sent" $status
"Signalling status $status. A node that the autoscaler added later is refused, which does no harm."
@SEND@
exit 0
