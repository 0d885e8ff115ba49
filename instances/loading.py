"""One way in for every model: a built-in's name or a file's path."""

import dataclasses
import os
import re
from typing import Any

from instances.domains.parameters import Parameter, typed_values
from instances.domains.registry import built_in_named
from instances.errors import InputError, naming
from instances.files import FilePath
from instances.formats.storage import read_model
from instances.limits import MAX_HORIZON
from instances.models.base import Model

# A file's name has a suffix, and a drive's letter is too short to match.
_BUILT_IN = re.compile(r"([\w -]{2,})(?::(.*))?", re.DOTALL)
_HORIZON = Parameter("the horizon", int, None, "", 1, MAX_HORIZON)
_DISCOUNT = Parameter("the discount", float, None, "", 0, 1)


def load(source: FilePath, horizon: int | None = None, discount: float | None = None, **parameters: Any) -> Model:
    """A model from a .dpomdp, .pomdp or .json file, gzipped or not, or a built-in from `decplan list`.

    A built-in takes its parameters as keywords, or in its name as `chain:agents=5,seed=1`.
    `horizon` and `discount` replace the model's own.
    """
    horizon, discount = _HORIZON.checked(horizon), _DISCOUNT.checked(discount)
    if isinstance(source, str) and (found := _BUILT_IN.fullmatch(source)):
        typed = typed_values(found[2] or "")
        if repeated := typed.keys() & parameters.keys():
            raise InputError(f"the parameter {min(repeated)!r} is given twice")
        return _built_in(found[1], typed | parameters, horizon, discount)
    if parameters:
        raise InputError(f"only built-ins take parameters such as {min(parameters)!r}; {os.fspath(source)} is a file")
    return read_model(source).with_settings(horizon, discount)


def _built_in(name: str, given: dict[str, Any], horizon: int | None, discount: float | None) -> Model:
    built_in = built_in_named(name)
    # Like a file's own, a horizon or discount in the name gives way to the argument.
    own_horizon = _HORIZON.checked(given.pop("horizon", built_in.horizon))
    own_discount = _DISCOUNT.checked(given.pop("discount", 1.0))
    with naming(built_in.name):
        values = built_in.values(given)
        model = built_in.build(horizon or own_horizon, values)
    shown = [f"{key}={values[key]}" for key in given if isinstance(values[key], int | float | str)]
    title = built_in.name + ":" * bool(shown) + ",".join(shown)
    return dataclasses.replace(model, name=title, discount=own_discount if discount is None else discount)
