"""Opens a saved estimator. A pickle runs code, so it is opened only when the user trusts it."""

from __future__ import annotations

import json
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import ZipFile

import numpy as np

from modelport.core.errors import ModelportError, listing, missing_package, printable, quoted
from modelport.sources.sklearn.upgrades import upgrade

# Classes and functions that only hold or compute numbers, and that skops does not trust by itself.
_PLAIN_DATA = (
    "numpy.dtype",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_matrix",
    "sklearn._loss.",
    "sklearn.calibration._",
    "sklearn.cluster._bisect_k_means._BisectingTree",
    "sklearn.cluster._kmeans._kmeans_single_lloyd",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.gaussian_process.kernels.",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.metrics._dist_metrics.",
    "sklearn.metrics._scorer.",
    "sklearn.model_selection._split.",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)
# A search keeps the function that it was scored with.
_METRICS = tuple(f"sklearn.metrics._{name}" for name in ("classification", "ranking", "regression"))


def load(path: Path, trust: bool) -> tuple[Any, str | None]:
    """The estimator, and the release that saved it if that is not the installed one."""
    with path.open("rb") as file:
        is_skops = file.read(2) == b"PK"
    if not is_skops and not trust:
        raise ModelportError(
            f"{quoted(path)} is a pickle, and opening one runs the code in it. "
            "If you trust its author, add --trust."
        )
    library = _library("skops.io" if is_skops else "joblib")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            estimator = _from_skops(library, path, trust) if is_skops else library.load(path)
        except ModelportError:
            raise
        except Exception as error:  # a pickle can raise anything
            raise _failure(path, error, _other_release(caught)) from error
    if not any(hasattr(estimator, name) for name in ("fit", "predict", "transform")):
        raise ModelportError(f"{quoted(path)} holds a {type(estimator).__name__}, not an estimator")
    if release := _other_release(caught):
        upgrade(_parts(estimator), release)
    return estimator, release


def _other_release(caught: list[warnings.WarningMessage]) -> str | None:
    """scikit-learn names the release that saved a file only in its warning that it is another."""
    stated = (getattr(warning.message, "original_sklearn_version", None) for warning in caught)
    return next((str(release) for release in stated if release), None)


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise missing_package(name.partition(".")[0], "scikit-learn") from error


def _from_skops(skops: ModuleType, path: Path, trust: bool) -> Any:
    types = skops.get_untrusted_types(file=path)
    if not trust and (foreign := [name for name in types if not _is_plain_data(name)]):
        raise ModelportError(
            f"{quoted(path)} holds {listing(foreign)}, which could run code. "
            "If you trust its author, add --trust."
        )
    _check_output_counts(path)
    estimator = skops.load(path, trusted=types)
    _check_trees(estimator)
    return estimator


def _check_output_counts(path: Path) -> None:
    """A tree's constructor reserves memory for its outputs before it checks their number."""
    entries: list[dict[str, Any]] = []

    def kept(entry: dict[str, Any]) -> dict[str, Any]:
        entries.append(entry)
        return entry

    with ZipFile(path) as archive:
        json.loads(archive.read("schema.json"), object_hook=kept)
        most = max(info.file_size for info in archive.infolist())
    trees = [entry for entry in entries if entry.get("__loader__") == "TreeNode"]
    # Entries with one id stand for one value, and skops takes it from the first that it meets.
    ids = {tree["__reduce__"]["args"]["content"][2].get("__id__") for tree in trees}
    literals = [entry for entry in entries if entry.get("__loader__") == "JsonNode"]
    if any(int(entry["content"]) > most for entry in literals if entry.get("__id__") in ids):
        raise ValueError("a tree claims more outputs than it holds")


def _check_trees(root: Any) -> None:
    """scikit-learn's compiled code follows a tree's indices unchecked, as for its importances."""
    for item in _parts(root):
        if type(item).__module__ == "sklearn.tree._tree" and not _is_sound(item):
            raise ValueError("a tree points outside itself")


def _parts(root: Any) -> list[Any]:
    """Every object that an estimator holds, once."""
    found, seen = [root], {id(root)}
    for item in found:
        inner = [*getattr(item, "__dict__", {}).values()] if not callable(item) else []
        if isinstance(item, (list, tuple, dict)):
            inner += item.values() if isinstance(item, dict) else item
        elif isinstance(item, np.ndarray) and item.dtype == object:
            inner += item.flat
        found += {id(part): part for part in inner if id(part) not in seen}.values()
        seen.update(map(id, inner))
    return found


def _is_sound(tree: Any) -> bool:
    if not 0 < tree.node_count == tree.capacity:
        return False
    forks = tree.children_left != -1
    children = np.r_[tree.children_left[forks], tree.children_right[forks]]
    limits = ((children, tree.node_count), (tree.feature[forks], tree.n_features))
    return all(np.all((indices >= 0) & (indices < limit)) for indices, limit in limits)


def _is_plain_data(name: str) -> bool:
    """Only a class that a listed module defines itself, not whatever that module imports."""
    module, _, attribute = name.rpartition(".")
    if name in _PLAIN_DATA:
        return True
    if module in _METRICS:
        metric = getattr(import_module("sklearn.metrics"), attribute, None)
        return getattr(metric, "__module__", None) == module
    if not name.startswith(_PLAIN_DATA) or "tests" in module:
        return False
    kind = getattr(import_module(module), attribute, None)
    return isinstance(kind, type) and kind.__module__ in (module, "_loss")


def _failure(path: Path, error: Exception, release: str | None) -> ModelportError:
    if isinstance(error, ModuleNotFoundError) and error.name == "sklearn":
        return missing_package("scikit-learn")
    hint = "It is damaged, or was saved by another version of scikit-learn."
    if isinstance(error, (ImportError, AttributeError)):
        hint = "Its classes must be importable, in the versions that saved it."
    if release:
        hint = f"It was saved by scikit-learn {quoted(release)}: convert it with that installed."
    cause = printable(f"{type(error).__name__}: {error}"[:300])
    return ModelportError(f"{quoted(path)} cannot be loaded ({cause}). {hint}")
