if (Test-Path "$PSScriptRoot\signal.sent") { exit }
while (-not (Test-Path "$PSScriptRoot\post.ended") -and [Environment]::TickCount -lt @DEADLINE@000) { Start-Sleep 1 }
$status = if (Test-Path "$PSScriptRoot\@SUCCESS_FILE@") { 0 } else { @STATUS_ON_FAILURE@ }
Set-Content "$PSScriptRoot\signal.sent" $status
"Signalling status $status. A node that the autoscaler added later is refused, which does no harm."
@SEND_SIGNAL@
exit 0
