"""Builds the wheel, and tries it in fresh environments outside the checkout."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = ROOT / "pyproject.toml"
CLAIM = "Programming Language :: Python :: 3."


def run(*command, **settings):
    subprocess.run(command, check=True, **settings)


def uv(*arguments):
    run(sys.executable, "-m", "uv", "--quiet", *arguments)


def interpreter(version, folder):
    """One that is installed, or conda-forge's. Without conda, uv downloads it."""
    find = [sys.executable, "-m", "uv", "python", "find", "--system", version]
    is_installed = subprocess.run(find, capture_output=True).returncode == 0
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if is_installed or conda is None:
        return version
    prefix = folder / f"python{version}"
    if not prefix.exists():
        run(conda, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"python={version}")
    return prefix


def try_out(title, version, folder, *installs):
    print(f"Python {version}, {title}", flush=True)
    place = Path(tempfile.mkdtemp(dir=folder))
    uv("venv", "--python", interpreter(version, folder), place / "venv")
    for arguments in installs:
        uv("pip", "install", "--python", place / "venv", *arguments)
    shutil.copytree(ROOT / "examples", place / "examples")
    run(place / "venv/bin/python", "-I", shutil.copy(ROOT / "tests/wheel/use.py", place), cwd=place)


def main(folder):
    classifiers = tomllib.loads(PROJECT.read_text("utf-8"))["project"]["classifiers"]
    oldest, *_, newest = (line.split()[-1] for line in classifiers if line.startswith(CLAIM))
    uv("build", "--out-dir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    jax = "jax>=0.10"  # to make a file for the extra of that name
    lowest = ["--resolution", "lowest-direct", "--all-extras", "-r", PROJECT, jax]
    try_out("without extras", oldest, folder, [wheel])
    try_out("each dependency at its lower bound", oldest, folder, lowest, [wheel])
    # Paddle has no build for the newest Python.
    try_out("the newest dependencies", newest, folder, [f"{wheel}[all,litert]", jax])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="modelport-wheel-") as name:
        main(Path(name))
