"""A job as a program would submit it."""

import json
import shlex

from bootfit.contract.spec import Spec
from bootfit.home import Home
from bootfit.service.http.access import Caller


def as_curl(spec: Spec, address: str, caller: Caller, home: Home) -> str:
    key = f"$(cat {shlex.quote(str(home.key_file))})" if caller.has_local_key else "$BOOTFIT_KEY"
    lines = [
        f"curl {shlex.quote(f'{address}/v1/jobs?wait=60')}",
        *[f'-H "Authorization: Bearer {key}"'] * (caller.name is not None),
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(_fields(spec), ensure_ascii=False))}",
    ]
    return " \\\n  ".join(lines)


def as_python(spec: Spec, address: str, caller: Caller) -> str:
    needs_key = caller.name is not None and not caller.has_local_key
    fields = _fields(spec)
    arguments = [f"client.dataset({fields.pop('dataset')!r})"]
    if spec.formula is not None:
        arguments.append(repr(fields.pop("formula")))
    arguments += [f"{name}={value!r}" for name, value in fields.items()]
    key = ", key=os.environ['BOOTFIT_KEY']" * needs_key
    return "\n".join(
        [
            *["import os"] * needs_key,
            "import bootfit",
            "",
            f"client = bootfit.Client({address!r}{key})",
            "result = client.fit(",
            *(f"    {each}," for each in arguments),
            ")",
            "print(result)",
        ]
    )


def _fields(spec: Spec) -> dict[str, object]:
    """The count stays, since its default depends on the kind of job. Replicate weights draw nothing."""
    if spec.replicate_weights:
        return spec.model_dump(exclude_defaults=True, exclude={"scheme", "replicates", "seed"})
    return spec.model_dump(exclude_defaults=True) | {"replicates": spec.replicates}
