param($Stage, [int]$Seconds)
$ErrorActionPreference = 'Stop'
$file = Join-Path $PSScriptRoot $Stage
try {
#@ENVIRONMENT@
  $arguments = "-NoProfile -NonInteractive -ExecutionPolicy Bypass @POWERSHELL_ARGUMENTS@"
  $process = Start-Process powershell.exe $arguments -PassThru -NoNewWindow -RedirectStandardOutput "$file.log" -RedirectStandardError "$file.errors.log"
  $null = $process.Handle # Without it the exit code is lost.
  if (-not $process.WaitForExit($(if ($Seconds) { $Seconds * 1000 } else { -1 }))) { $process.Kill(); $status = 124 } else { $status = $process.ExitCode }
} catch {
  Add-Content "$file.errors.log" $_
  $status = 1
}
if ($status) {
#@PREPARE_LINE_NUMBER@
  $message = "nodesmith: $Stage failed with status $status@AT_LINE_PHRASE@ (124 is a time-out); see $file.errors.log"
#@SHOW_LOG_TAIL@
  Add-Content (Join-Path $PSScriptRoot nodesmith.log) $message -PassThru
  try { $port = New-Object IO.Ports.SerialPort COM1, 115200; $port.Open(); $port.WriteLine($message); $port.Close() } catch { "No console: $_" }
}
exit $status
