"""A stand-in Windows node: PowerShell on Linux, with stand-ins for what only Windows has."""

import os
import shlex
import shutil
import subprocess

from product import HERE, need

# The commands that we use, with their parameters. Windows PowerShell 5.1 has each, or we define it.
IN_5_1 = """Add-Content PassThru; ConvertFrom-Json; Get-CimInstance Filter; Join-Path; New-Object;
    Get-Content ErrorAction Tail; Get-SSMParameter Name WithDecryption; New-Item Force ItemType;
    New-ScheduledTaskAction Execute Argument; New-ScheduledTaskTrigger AtStartup; Out-Null;
    Out-String; Register-ScheduledTask TaskName Action Trigger User RunLevel Force;
    Select-Object Last; Set-Content; Start-ScheduledTask TaskName; Start-Sleep; Test-Path LiteralPath;
    Convert-Path LiteralPath; Invoke-WebRequest UseBasicParsing OutFile; Out-Host;
    Read-S3Object BucketName Key File; Restart-Service Force; Set-Service StartupType;
    Start-Service; Expand-Source; Install-Msi; Invoke-Step; Save-Url; Set-FileBytes;
    Start-Process Wait PassThru NoNewWindow RedirectStandardOutput RedirectStandardError;
    Where-Object"""


class Server:
    def __init__(self, folder):
        need("pwsh")
        self.folder = shutil.copytree(HERE / "windows", folder / "a node")
        self.files = self.folder / "ProgramFiles/nodesmith"
        self.environment = os.environ | {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "PSModulePath": str(self.folder / "modules"),
            "RECORD": str(self.folder),
            **{
                variable: str(self.folder / variable)
                for variable in ["ProgramFiles", "ProgramData"]
            },
        }
        (self.folder / "events").touch()

    def _run(self, *command):
        options = {"env": self.environment, "stdin": subprocess.DEVNULL, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def _run_tasks(self, pattern):
        for task in sorted(self.folder.glob(pattern)):
            self._run(*shlex.split(task.read_text().replace("\\", "/")))
        return self.read("events").splitlines()

    def launch(self, script):
        (self.folder / "user-data.ps1").write_text(script)
        self.result = self._run("powershell.exe", "-NonInteractive", self.folder / "user-data.ps1")
        return self._run_tasks("*.started")

    def reboot(self):
        before = len(self.read("events").splitlines())
        return self._run_tasks("*.task")[before:]

    def read(self, file):
        return (self.folder / file).read_bytes().decode()

    def logs(self):
        return self.result.stderr + "".join(log.read_text() for log in self.files.glob("*.log"))

    def faults_for_5_1(self):
        ours = [
            file
            for file in self.files.glob("*.ps1")
            if file.stem not in ("pre", "every-boot", "post", "step")
        ]
        files = [self.folder / "user-data.ps1", *ours]
        lines = self._run("pwsh", HERE / "windows/syntax.ps1", *files).stdout.splitlines()
        assert lines
        known = [set(command.split()) for command in IN_5_1.split(";")]
        return [line for line in lines if not any(set(line.split()) <= words for words in known)]
