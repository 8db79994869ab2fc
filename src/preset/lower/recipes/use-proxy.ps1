# Windows PowerShell reads neither the proxy variables nor WinHTTP's setting.
$url = [uri]$env:HTTPS_PROXY
$proxy = New-Object Net.WebProxy $url, $false, @DIRECT@
$user, $password = $url.UserInfo -split ':', 2
if ($user) { $proxy.Credentials = New-Object Net.NetworkCredential ([uri]::UnescapeDataString($user)), ([uri]::UnescapeDataString("$password")) }
[Net.WebRequest]::DefaultWebProxy = $proxy
