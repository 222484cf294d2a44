"""An ordinary call of every public function and command, gathered from ``families/``.

A family's file may define:

- ``EXAMPLES``: each makes a function's arguments from a `Studies`, with as many labelled ones as it
  takes. A name may end in ``/variant``, for a second call. The contract test varies these calls.
- ``COMMANDS``: the arguments of each command that writes a table.
- ``RESTORING_OPTIONS`` and ``RESTORING_FLAGS``: what brings back a released answer where a default
  was corrected, and ``CHANGED_DEFAULTS``: the lines of ``api.txt`` that the correction replaced.
"""

import inspect
from functools import reduce
from importlib import import_module
from pathlib import Path

import genestats as gs

_FILES = sorted(Path(__file__).with_name("families").glob("*.py"))
_FAMILIES = [import_module(f"tests.api.families.{path.stem}") for path in _FILES]


def _gathered(name):
    return {key: value for each in _FAMILIES for key, value in getattr(each, name, {}).items()}


EXAMPLES, COMMANDS = _gathered("EXAMPLES"), _gathered("COMMANDS")
RESTORING_OPTIONS, RESTORING_FLAGS = _gathered("RESTORING_OPTIONS"), _gathered("RESTORING_FLAGS")
CHANGED_DEFAULTS = {line for each in _FAMILIES for line in getattr(each, "CHANGED_DEFAULTS", ())}


def function_of(name):
    return reduce(getattr, name.partition("/")[0].split("."), gs)


def run(name, arguments):
    """Call a function with its arguments by parameter."""
    parameters = inspect.signature(function_of(name)).parameters
    first = [key for key, item in parameters.items() if item.kind is item.POSITIONAL_ONLY]
    options = {key: value for key, value in arguments.items() if key not in first}
    return function_of(name)(*(arguments[key] for key in first), **options)


def arguments_of(name, studies):
    """Return an example's arguments by parameter."""
    function, (arguments, options) = function_of(name), EXAMPLES[name](studies)
    return dict(zip(inspect.signature(function).parameters, arguments, strict=False)) | options
