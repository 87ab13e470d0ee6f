"""Installs a client in a new project, following docs/clients.md, and builds a program that uses it."""

import shutil
import subprocess
import sys
from pathlib import Path

from local_server import ROOT


def _copy_client(language: str, project: Path) -> Path:
    """Copies the client without build artifacts, since installation writes to its source directory."""
    build_artifacts = shutil.ignore_patterns("node_modules", "dist", "__pycache__")
    return Path(
        shutil.copytree(ROOT / "tools/clients" / language, project / "checkout", ignore=build_artifacts)
    )


def _install_python_program(program: Path, project: Path) -> list[str]:
    python = str(project / "venv/bin/python")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", _copy_client("python", project)], check=True)
    # Isolated mode can import only the installed package.
    return [python, "-I", str(program)]


def _install_typescript_program(program: Path, project: Path) -> list[str]:
    checkout = _copy_client("typescript", project)
    (project / "package.json").write_text('{"type": "module"}')
    shutil.copy(program, project / "program.ts")
    quiet_options = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"]
    archive = subprocess.check_output(["npm", "pack", "--silent", checkout], cwd=project, text=True).strip()
    subprocess.run(["npm", "install", f"./{archive}", *quiet_options], cwd=project, check=True)
    types = ["--typeRoots", str(checkout / "node_modules/@types"), "--types", "node", "--skipLibCheck"]
    options = ["--strict", "--module", "nodenext", "--target", "es2025", *types]
    subprocess.run([checkout / "node_modules/.bin/tsc", *options, "program.ts"], cwd=project, check=True)
    return ["node", str(project / "program.js")]


def install_client_program(program: Path, project: Path) -> list[str]:
    """Returns the command that runs `program`, a .py or .ts file. `project` is an empty directory."""
    return (_install_python_program if program.suffix == ".py" else _install_typescript_program)(
        program, project
    )
