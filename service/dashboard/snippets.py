"""A job as a program would submit it."""

import json
import shlex

from bootfit.spec import Spec


def as_curl(spec: Spec, address: str, *, needs_key: bool) -> str:
    lines = [
        f"curl {shlex.quote(f'{address}/v1/jobs?wait=60')}",
        *['-H "Authorization: Bearer $BOOTFIT_KEY"'] * needs_key,
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(_fields(spec), ensure_ascii=False))}",
    ]
    return " \\\n  ".join(lines)


def as_python(spec: Spec, address: str, *, needs_key: bool) -> str:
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
    """The count stays, since its default depends on the kind of job."""
    return spec.model_dump(exclude_defaults=True) | {"replicates": spec.replicates}
