$action = New-ScheduledTaskAction -Execute powershell.exe -Argument "-NoProfile -ExecutionPolicy Bypass -File `"$nodesmith\@FILE@`"@ARGUMENTS@"
Register-ScheduledTask -TaskName nodesmith-@NAME@ -Action $action -Trigger (New-ScheduledTaskTrigger -AtStartup) -User SYSTEM -RunLevel Highest -Force | Out-Null
