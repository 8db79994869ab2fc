# What a Windows node has and PowerShell on Linux lacks. Tasks are left for the test to run.
function Add-Event($Name) { Add-Content "$env:RECORD/events" $Name }
function New-ScheduledTaskAction([Parameter(Mandatory)]$Execute, $Argument) { "$Execute $Argument" }
function New-ScheduledTaskTrigger([switch]$AtStartup) { if ($AtStartup) { 'at-startup' } }
function Register-ScheduledTask {
  [CmdletBinding()]
  param($TaskName, $Action, [ValidateSet('at-startup')]$Trigger, [ValidateSet('SYSTEM')]$User, $RunLevel, [switch]$Force)
  Set-Content "$env:RECORD/$TaskName.task" $Action
}
function Start-ScheduledTask([Parameter(Mandatory)]$TaskName) {
  Copy-Item "$env:RECORD/$TaskName.task" "$env:RECORD/$TaskName.started"
}
function Get-CimInstance([Parameter(Mandatory)]$ClassName, $Filter) {
  if ((Get-Content "$env:RECORD/events") -contains 'bootstrap') {
    @{ PathName = 'host.exe kubelet kubelet.exe --hostname-override=ip-10-0-0-1.internal --v=1' }
  }
}
function Get-SSMParameter([ValidateSet('/nodes/secret')]$Name, [bool]$WithDecryption) {
  if (Test-Path "$env:RECORD/inspects-tls") {
    $isTrusted = Select-String -Quiet '^trust ' "$env:RECORD/events"
    if (-not $isTrusted -or -not [Net.WebRequest]::DefaultWebProxy.Address) { throw 'SSM is out of reach.' }
  }
  @{ Value = if ($WithDecryption) { 'decrypted' } else { 'encrypted' } }
}
function Invoke-WebRequest($Uri, $OutFile, [switch]$UseBasicParsing) {
  Add-Event "download $(Split-Path -Leaf $Uri)"
  Set-Content $OutFile $Uri
}
function Read-S3Object($BucketName, $Key, $File) { Invoke-WebRequest "$BucketName/$Key" $File }
function Set-Service($Name, $StartupType) { Add-Event "$StartupType $Name" }
function Start-Service($Name) { Add-Event "start $Name" }
function Restart-Service($Name, [switch]$Force) { Add-Event "restart $Name" }
function Set-ItemProperty($Path, $Name, $Type, $Value) { Add-Event "registry $($Value[0])" }
function Import-Certificate($FilePath, [ValidateSet('Cert:\LocalMachine\Root')]$CertStoreLocation) {
  Add-Event "trust $((Get-Item $FilePath).Name)"
}
