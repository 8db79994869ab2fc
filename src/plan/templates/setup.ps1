function Save-Url($Url, $Path) {
  [Net.ServicePointManager]::SecurityProtocol = 'Tls12'
  $ProgressPreference = 'SilentlyContinue'
  foreach ($left in 4..0) {
    try { Invoke-WebRequest -UseBasicParsing $Url -OutFile $Path; break } catch { if (-not $left) { throw }; Start-Sleep 5 }
  }
}

# Returns whether the file's bytes changed.
function Set-FileBytes($Path, [byte[]]$Bytes) {
  $old = if (Test-Path -LiteralPath $Path) { [Convert]::ToBase64String([IO.File]::ReadAllBytes((Convert-Path -LiteralPath $Path))) }
  [IO.File]::WriteAllBytes((New-Item -Force $Path).FullName, $Bytes)
  $old -cne [Convert]::ToBase64String($Bytes)
}

function Expand-Source($Archive, $Folder, $Strip) {
  $Folder = (New-Item -Force -ItemType Directory $Folder).FullName
  tar.exe -C $Folder -xf $Archive --strip-components $Strip
  if ($LASTEXITCODE) { throw "Cannot unpack into $Folder." }
}

function Install-Msi($Path) {
  # 1618: another installation is running. 3010: done, and a reboot is wanted.
  foreach ($left in 9..0) {
    $status = (Start-Process msiexec.exe "/i `"$Path`" /qn REBOOT=ReallySuppress ALLUSERS=1" -Wait -PassThru).ExitCode
    if ($status -ne 1618) { break }
    Start-Sleep 5
  }
  if ($status -notin 0, 3010) { throw "msiexec ended with $status on $Path." }
}

# Runs a script in a process of its own, and returns its exit code.
function Invoke-Step($Text) {
  $file = Join-Path $PSScriptRoot step.ps1
  [IO.File]::WriteAllText($file, $Text, [Text.Encoding]::UTF8)
  powershell.exe -NoProfile -NonInteractive -ExecutionPolicy Bypass -File $file | Out-Host
  $LASTEXITCODE
}
