"""Gives the user's code a world in which libraries take stand-ins. Nothing global is patched.

Each function is copied, with globals and builtins that adapt whatever they hand out.
"""

from __future__ import annotations

import builtins
import datetime
import dis
import inspect
import re
import sys
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from itertools import pairwise, starmap
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas

from modelport.sources.sklearn.authorship import is_own, package_of
from modelport.sources.sklearn.tracing import constants, of_numpy, of_pandas, of_python
from modelport.sources.sklearn.tracing.session import IS_TRACED, TRACED, current, refuse
from modelport.sources.sklearn.tracing.symbolic import StandIn, holds_stand_in

__all__ = ["World", "of_pandas", "of_python"]  # importing those registers their functions

# A function of these that has no traced version must not be given a stand-in.
_GUARDED = {"numpy", "pandas", "scipy", "sklearn", "math", "re", "datetime", "time"}
_PREDICTING = ("transform", "predict", "predict_proba", "decision_function", "score_samples")
_CLOCKS = ("now", "today", "utcnow")
_DATES = (datetime.date, datetime.datetime, np.datetime64, pandas.Timestamp)
_BUILTINS = (bool, float, int, len, max, min, str)


class Twin:
    """A library's function or class, which gives way to its traced version for stand-ins."""

    def __init__(self, real: Any, traced: Callable[..., Any] | None = None) -> None:
        self.real_, self.traced_ = real, traced or TRACED.get(id(real))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        names_now = any(isinstance(x, str) and x in _CLOCKS for x in arguments[:1])
        if self.real_ in (time.time, time.time_ns) or (
            names_now and self.real_ in (*_DATES, pandas.to_datetime)
        ):
            _refuse_clock()
        # A frame without data is about to get columns.
        is_empty = self.real_ is pandas.DataFrame and not arguments and not keywords
        if not is_empty and not holds_stand_in([arguments, keywords], 5):
            return self.real_(*real(arguments), **{k: real(v) for k, v in keywords.items()})
        if self.traced_ is None and not isinstance(self.real_, np.ufunc):
            refuse(f"`{getattr(self.real_, '__name__', self.real_)}` is not supported")
        return (self.traced_ or self.real_)(*arguments, **keywords)

    def __getitem__(self, key: Any) -> Any:
        if self.traced_ is None or not holds_stand_in(key):
            return self.real_[real(key)]
        return self.traced_(key if isinstance(key, tuple) else [key])

    def __getattr__(self, name: str) -> Any:
        if name in _CLOCKS:
            return _refuse_clock
        if self.real_ is str and inspect.ismethoddescriptor(getattr(str, name, None)):
            return lambda text, *more: getattr(text, name)(*more)
        if name == "dtype" and isinstance(self.real_, type) and self.real_ is not pandas.Series:
            return np.dtype(self.real_)  # by which NumPy and pandas take it for a type
        return getattr(self.real_, name)

    def __instancecheck__(self, instance: Any) -> bool:
        return _isinstance(instance, self.real_)

    def __eq__(self, other: object) -> bool:
        return bool(self.real_ == real(other))

    def __hash__(self) -> int:
        return hash(self.real_)

    def __or__(self, other: Any) -> Any:
        return self.real_ | real(other)


def real(thing: Any) -> Any:
    if type(thing) in (tuple, list):
        return type(thing)(map(real, thing))
    return thing.real_ if isinstance(thing, (Twin, Wrapped, constants.Keyed)) else thing


def _isinstance(instance: Any, kinds: Any) -> bool:
    if isinstance(instance, StandIn):
        return issubclass(instance.real_, real(kinds))
    return isinstance(real(instance), real(kinds))


class Wrapped:
    """A module or an object whose attributes are adapted. What is set on it stays here."""

    def __init__(self, real: Any, world: World, after: type | None = None) -> None:
        vars(self).update(real_=real, world_=world, after_=after)

    def __getattr__(self, name: str) -> Any:
        thing, world = self.real_, self.world_
        order = type(thing).__mro__
        order = order[order.index(self.after_) + 1 :] if self.after_ else order
        owner = next((kind for kind in order if name in vars(kind)), None)
        if owner is None or (name in getattr(thing, "__dict__", ()) and not self.after_):
            return world.adapted(getattr(thing, name))
        member, whole = vars(owner)[name], world.adapted(thing)
        if is_own(owner) and isinstance(member, FunctionType):
            return MethodType(world.adapted(member), whole)
        if is_own(owner) and isinstance(member, property):
            return world.adapted(member.fget)(whole)
        found = getattr(super(self.after_, thing) if self.after_ else thing, name)
        if name in _PREDICTING and callable(found):
            kind = next(k for k in order if not is_own(k)) if is_own(type(thing)) else None
            return Twin(found, lambda X: current().convert(thing, name, X, kind))
        if isinstance(thing, re.Pattern) and callable(found):
            return Twin(found, partial(TRACED.get(id(getattr(re, name)), _unknown), thing))
        return world.adapted(found)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__getattr__("__call__")(*arguments, **keywords)

    def __getitem__(self, key: Any) -> Any:
        return self.world_.adapted(self.real_[key])


def _unknown(*_: Any) -> None:
    refuse("this method of a pattern is not supported")


class _Globals(dict[str, Any]):
    def __init__(self, original: dict[str, Any], world: World) -> None:
        super().__init__({IS_TRACED: True, "__builtins__": world.builtins})
        self.update({key: original.get(key) for key in ("__name__", "__package__", "__spec__")})
        self.original, self.world = original, world

    def __missing__(self, name: str) -> Any:
        return self.world.adapted(self.original[name])


class World:
    """The adapted things of one trace. Each is adapted once, so that `is` still holds."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Any]] = {}
        self.builtins = vars(builtins) | {x.__name__: self.adapted(x) for x in _BUILTINS}
        self.builtins |= {
            "isinstance": _isinstance,
            "type": self._type,
            "super": self._super,
            "__import__": lambda *more, **named: self.adapted(__import__(*more, **named)),
        }

    def _type(self, thing: Any) -> Any:
        return self.adapted(thing.real_ if isinstance(thing, StandIn) else type(real(thing)))

    def _super(self, kind: type | None = None, instance: Any = None) -> Any:
        if kind is None:
            frame = sys._getframe(1)
            kind, instance = (
                frame.f_locals["__class__"],
                frame.f_locals[frame.f_code.co_varnames[0]],
            )
        return Wrapped(real(instance), self, kind)

    def adapted(self, thing: Any) -> Any:
        if isinstance(thing, (str, int, float, StandIn, Twin, Wrapped)):
            return thing
        if isinstance(thing, (pandas.Index, pandas.Series)) and current().route is not None:
            return constants.Keyed(thing)
        if id(thing) not in self._known:
            self._known[id(thing)] = thing, thing  # for whatever refers to itself
            self._known[id(thing)] = thing, self._adapt(thing)
        return self._known[id(thing)][1]

    def for_single_values(self, function: Any) -> Any:
        """A function that traced code has made holds that code's own dicts and sets."""
        if not isinstance(function, FunctionType) or IS_TRACED not in function.__globals__:
            return function if isinstance(function, FunctionType) else self.adapted(function)
        cells = tuple(
            CellType(self._fresh(cell.cell_contents)) for cell in function.__closure__ or ()
        )
        copy = FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, cells
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy

    def _fresh(self, thing: Any) -> Any:
        """Adapted anew, since it may have changed."""
        return self._adapt(thing) if type(thing) in (dict, set, list) else self.adapted(thing)

    def _adapt(self, thing: Any) -> Any:
        kind = type(thing)
        if id(thing) in TRACED:
            return Twin(thing)
        if kind in (dict, OrderedDict):
            return constants.Dict({key: self.adapted(value) for key, value in thing.items()})
        if kind in (list, tuple):
            return (constants.List if kind is list else tuple)(map(self.adapted, thing))
        if kind in (set, frozenset):
            return (constants.Set if kind is set else constants.FrozenSet)(thing)
        if kind is np.ndarray:
            return thing.view(constants.Vector) if thing.ndim == 1 else thing
        if kind is partial:
            return partial(*self.adapted((thing.func, *thing.args)), **self.adapted(thing.keywords))
        if thing is np.vectorize:
            return lambda *more, **settings: self.adapted(np.vectorize(*more, **settings))
        if kind is np.vectorize:
            return Twin(thing, partial(of_numpy.vectorized, self.adapted(thing.pyfunc)))
        if kind is MethodType and (is_own(thing.__func__) or hasattr(thing.__self__, "fit")):
            if thing.__name__ in _PREDICTING:
                return getattr(self.adapted(thing.__self__), thing.__name__)
            if is_own(thing.__func__):
                return MethodType(self.adapted(thing.__func__), self.adapted(thing.__self__))
        if kind is FunctionType and is_own(thing):
            return self._function(thing)
        if isinstance(thing, ModuleType):
            return Wrapped(thing, self) if is_own(thing) or package_of(thing) in _GUARDED else thing
        if isinstance(thing, type):
            return Twin(thing) if thing in _DATES else thing
        if isinstance(thing, re.Pattern) or hasattr(kind, "fit") or self._is_helper(thing):
            return Wrapped(thing, self)
        if getattr(thing, "__objclass__", None) is str:
            return getattr(self.adapted(str), thing.__name__)
        return Twin(thing) if callable(thing) and package_of(thing) in _GUARDED else thing

    @staticmethod
    def _is_helper(thing: Any) -> bool:
        """An object of the user's that is nothing but attributes and methods."""
        special = ("__len__", "__iter__", "__add__", "__index__", "__enter__")
        return is_own(type(thing)) and not any(hasattr(thing, name) for name in special)

    def _function(self, function: FunctionType) -> Any:
        if IS_TRACED in function.__globals__:
            return function
        # scikit-learn wraps `transform`, to turn its result into a frame.
        if str(function.__globals__.get("__name__")).startswith("sklearn."):
            return self.adapted(inspect.unwrap(function, stop=lambda f: f is not function))
        cells = [CellType() for _ in function.__closure__ or ()]
        copy = FunctionType(
            _adapted_code(function.__code__),
            _Globals(function.__globals__, self),
            closure=tuple(cells),
        )
        self._known[id(function)] = function, copy
        copy.__defaults__ = self.adapted(function.__defaults__)
        copy.__kwdefaults__ = self.adapted(function.__kwdefaults__)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.adapted(original.cell_contents)
        return copy


def _adapted_code(code: CodeType) -> CodeType:
    """Its literal sets, and the texts that it joins with, take traced values."""
    steps = pairwise(dis.get_instructions(code))
    joining = {
        one.arg for one, then in steps if one.opname == "LOAD_CONST" and then.argval == "join"
    }

    def adapted(place: int, value: Any) -> Any:
        if isinstance(value, frozenset):
            return constants.FrozenSet(value)
        if isinstance(value, str) and place in joining:
            return constants.Separator(value)
        return _adapted_code(value) if isinstance(value, CodeType) else value

    return code.replace(co_consts=tuple(starmap(adapted, enumerate(code.co_consts))))


def _refuse_clock(*_: Any, **__: Any) -> None:
    refuse("it reads the clock, which a graph cannot. Give it the date as a column")
