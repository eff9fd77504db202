"""A spec's calls, checked against the functions that are named."""

from collections.abc import Mapping

from bootfit.contract.spec import FunctionCall, Spec
from bootfit.errors import SpecError, did_you_mean
from bootfit.settings import NamedFunction

_TYPES = {"number": float, "text": str, "boolean": bool}


def entry_for(call: FunctionCall, named: Mapping[str, NamedFunction]) -> NamedFunction:
    if call.function not in named:
        hint = "BOOTFIT_FUNCTIONS names each function and its workspaces, for the API and for every worker."
        cause = f"There is no function {call.function!r:.80} here. {did_you_mean(call.function, named)}"
        raise SpecError(cause.strip(), hint=hint)
    entry = named[call.function]
    if call.version not in (None, entry.version):
        cause = f"The job is for version {call.version:.80} of {call.function}, but this is {entry.version}."
        raise SpecError(cause, hint="Leave version out, and give every worker the API's BOOTFIT_FUNCTIONS.")
    for name, value in (call.arguments or {}).items():
        if name not in entry.arguments:
            hint = f"It takes {', '.join(entry.arguments) or 'none'}."
            raise SpecError(f"{call.function} has no argument {name!r:.80}.", hint=hint)
        if not isinstance(value, _TYPES[kind := entry.arguments[name]]):
            raise SpecError(f"In {call.function}, {name} must be of the type {kind}, not {value!r:.80}.")
    return entry


def with_versions(spec: Spec, named: Mapping[str, NamedFunction]) -> Spec:
    """Every worker must then have the same ones."""
    calls = {
        name: call.model_copy(update={"version": entry_for(call, named).version})
        for name, call in spec.functions.items()
    }
    return spec.model_copy(update={"derived": {**(spec.derived or {}), **calls}}) if calls else spec
