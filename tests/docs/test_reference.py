"""The reference, the docstrings and the keywords that editors see all follow the code."""

import argparse
import importlib
import inspect
import subprocess
import sys
import textwrap

import pytest

import modelport
from modelport import cli
from modelport.api.keywords import ConvertKeywords
from modelport.api.request import all_options
from tests.docs.pages import ROOT

REFERENCE = ROOT / "docs/reference"
COMPAT = ["skl2onnx", "onnxmltools", "onnxmltools.utils", "tf2onnx.convert", "x2paddle.convert"]


def test_the_generated_files_are_current():
    """In a child process, where no test has registered anything."""
    check = """
        import runpy
        for path, content in runpy.run_path("docs/generate.py")["FILES"].items():
            assert path.read_text("utf-8") == content(), f"{path} is out of date. Run: make docs"
    """
    command = [sys.executable, "-c", textwrap.dedent(check)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_each_option_is_a_keyword():
    assert list(inspect.signature(modelport.convert).parameters) == ["source", *all_options()]
    assert ConvertKeywords.__optional_keys__ == all_options().keys()


def test_each_command_and_flag_is_in_the_reference():
    text = "".join((REFERENCE / name).read_text("utf-8") for name in ("commands.md", "options.md"))
    [commands] = [a for a in cli.parser()._actions if isinstance(a, argparse._SubParsersAction)]
    for name, parser in commands.choices.items():
        assert f"`modelport {name}" in text
        flags = [flag for action in parser._actions for flag in action.option_strings]
        assert [flag for flag in flags if f"`{flag}" not in text and flag != "-h"] == []


@pytest.mark.parametrize("name", modelport.__all__)
def test_a_public_name_loads_and_is_in_the_reference(name):
    assert getattr(modelport, name).__name__ == name
    assert f"`{name}`" in (REFERENCE / "python.md").read_text("utf-8")


def public_functions():
    members = [getattr(modelport, name) for name in modelport.__all__]
    members += [member for name, member in vars(modelport.Model).items() if name[0] != "_"]
    return [member for member in members if inspect.isfunction(member)]


@pytest.mark.parametrize("function", public_functions(), ids=lambda function: function.__name__)
def test_a_public_function_describes_its_arguments(function):
    code = function.__code__
    names = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self"}
    assert function.__doc__
    assert [name for name in names if f"{name}:" not in function.__doc__] == []


@pytest.mark.parametrize("name", ["Inspection", "Port", "Summary", "Unsupported", "Verification"])
def test_a_public_record_describes_its_fields(name):
    record = getattr(modelport, name)
    assert [
        field for field in record.__annotations__ if f"    {field}:" not in record.__doc__
    ] == []


@pytest.mark.parametrize("name", COMPAT)
def test_the_old_tools_functions_have_docstrings(name):
    module = importlib.import_module(f"modelport.compat.{name}")
    functions = [
        function
        for key, function in inspect.getmembers(module, inspect.isfunction)
        if key[0] != "_" and function.__module__.startswith(module.__name__)
    ]
    assert functions
    assert [function.__name__ for function in functions if not function.__doc__] == []


@pytest.mark.slow
def test_a_type_checker_sees_the_keywords_and_the_lazy_names(tmp_path):
    """In strict mode, mypy also fails on an `ignore` that has no error to hide."""
    program = """
        from typing import assert_type

        import modelport

        model = modelport.convert("m", opset=17, inputs={"x": ["N", 3]}, int8="weights")
        assert_type(model, modelport.Model)
        assert_type(model.save("m.onnx", opset=13), modelport.Summary)
        assert_type(model.inputs[0], modelport.Port)
        assert_type(modelport.verify("m", "m.onnx", rename="a=b"), modelport.Verification)
        assert_type(modelport.inspect("m", signature="serve"), modelport.Inspection)
        assert_type(modelport.Builder().input("x", "float32", [1]), modelport.Val)
        modelport.convert("m", opsett=17)  # type: ignore[call-arg]
        modelport.convert("m", opset="17")  # type: ignore[arg-type]
        modelport.inspect("m", opset=17)  # type: ignore[call-arg]
        modelport.covert("m")  # type: ignore[attr-defined]
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
