Invoke-WebRequest "$env:AGENT_URL/windows.exe" -OutFile "$env:ProgramFiles\agent.exe" -UseBasicParsing
