"""Runs the examples of a page as a reader would, from top to bottom in one folder."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from modelport import ModelportError, cli
from tests.docs.given import GIVEN
from tests.docs.outputs import matches
from tests.docs.pages import FENCE, ROOT, Block, name_of
from tests.plugins import without_plugins

COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)


def renewed(page, folder):
    """The text of the page, with the real output wherever it shows another."""
    for name in ("examples", "tests/catalog"):
        shutil.copytree(ROOT / name, folder / name)
    GIVEN.get(name_of(page), lambda folder: None)(folder)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    variables = {"__name__": "__main__"}
    with chdir(folder), importing_from(folder), without_plugins():
        return FENCE.sub(lambda found: run_block(found, variables), page.read_text("utf-8"))


def run_block(found, variables):
    block = Block(**found.groupdict())
    if block.kind == "file":
        Path(block.title).write_text(block.text, "utf-8")
    elif block.kind == "console":
        return f"```console\n{COMMAND.sub(run_command, block.text)}```\n"
    elif block.kind == "python":
        with redirect_stdout(io.StringIO()) as printed:
            exec(block.text, variables)
        output = chosen(block.output or "", printed.getvalue())
        shown = f'\n```text title="Output"\n{output}```\n' if output else ""
        return f"```python\n{block.text}```\n{shown}"
    return found[0]


def run_command(found):
    line = found["line"].replace("\\\n", "")
    program, *arguments = shlex.split(line)
    if program != "modelport":
        printed = subprocess.check_output(line, shell=True, text=True)
    elif os.environ.get("RECORD"):  # so that the times on the page include the start-up
        printed = run_in_child(arguments)
    else:
        printed = run_here(arguments)
    return f"$ {found['line']}\n{chosen(found['shown'], printed)}"


def run_in_child(arguments):
    command = [sys.executable, "-m", "modelport", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout + (done.stderr if done.returncode else "")


def run_here(arguments):
    """This spares each command the imports, which would take longer than all the examples."""
    with redirect_stdout(io.StringIO()) as printed, without_plugins():
        try:
            cli.run(arguments)
        except ModelportError as error:
            with redirect_stderr(printed):
                cli.display.show_error(error)
    return printed.getvalue()


def chosen(shown, printed):
    if matches(shown, printed):
        return shown
    return "".join(f"{line.rstrip()}\n" for line in printed.splitlines())


@contextmanager
def importing_from(folder):
    """Python finds modules in the folder, as it does for a reader, until the page ends."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            top = folder / name.partition(".")[0]
            if (top.is_dir() or top.with_suffix(".py").is_file()) and top.name != "tests":
                del sys.modules[name]
