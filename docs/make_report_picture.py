"""Renews images/report.png. It needs Chromium on the path, and what `make test` installs."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import modelport

ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs/images/report.png"
WIDTH, HEIGHT, COLOURS = 980, 1000, 32


def photograph(page, picture):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        sys.exit("Put Chromium on the PATH.")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += ["--hide-scrollbars", "--disable-lcd-text", f"--window-size={WIDTH},{HEIGHT}"]
    flags += [f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={picture}"]
    subprocess.run([browser, *flags, page.as_uri()], check=True, capture_output=True, timeout=120)


def main():
    with tempfile.TemporaryDirectory() as folder:
        page, picture = Path(folder, "report.html"), Path(folder, "report.png")
        images = ROOT / "examples/images.npy"
        modelport.convert(ROOT / "examples/stripes", int8="static", data=images, report=page)
        photograph(page, picture)
        with Image.open(picture) as full:
            full.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
