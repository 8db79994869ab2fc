$names = 'HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'
$names | ForEach-Object { [Environment]::SetEnvironmentVariable($_, [Environment]::GetEnvironmentVariable($_), 'Machine') }
# A service sees a new machine variable only after a reboot, but its own at its next start.
$own = $names | ForEach-Object { "$_=$([Environment]::GetEnvironmentVariable($_))" }
Set-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\containerd Environment -Type MultiString -Value $own
Restart-Service containerd -Force
netsh.exe winhttp set proxy @SERVER@ @BYPASS@
