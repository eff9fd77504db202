"""What a model, a scheme or a design offers. A method goes with a job that offers all that it needs."""

from enum import Enum, auto

from bootfit.contract.spec import SchemeName, Spec


class Capability(Enum):
    ADDITIVE_ERRORS = auto()
    """The response is its fitted value plus an error, so new errors make a new response."""
    LINEAR_PREDICTIONS = auto()
    """A prediction is the linear predictor itself, so an effect is a contrast."""
    SMOOTH = auto()
    """The estimate moves smoothly with the rows' weights, so the jackknife is valid."""
    GEOMETRY = auto()
    """Near its estimate it is a least-squares fit of the rows, which gives the jackknife in closed form."""
    PIVOTS = auto()
    """Each replicate can find its own standard error."""
    CHECK_LOSS = auto()
    """The fit goes through some of the rows, so a tied response makes it move in steps."""
    ABSORPTION = auto()
    """Fixed effects can be absorbed without biasing the slopes."""
    CONDITIONAL = auto()
    """Absorbed effects drop out of the likelihood, so a prediction is relative to a reference row."""
    WHOLE_GROUPS = auto()
    """The likelihood has a term for each group, and none for a row, so a group has one weight."""
    CENSORING = auto()
    """The response is a time to an event."""
    RANDOM_EFFECTS = auto()
    LIKELIHOOD = auto()
    """The model fixes each row's variance, so differences of deviance need no scale."""
    BINARY = auto()
    """The response is an event, or a share of events."""
    INSTRUMENTS = auto()
    """Some terms are replaced by what instruments predict of them."""

    INDEPENDENT_UNITS = auto()
    """The scheme takes rows or clusters as independent, not as a series."""
    WHOLE_COPIES = auto()
    """A resample is a sample like the data, which can be resampled in its turn."""

    SHARED_DRAWS = auto()
    """A unit's draw does not depend on the fit, so several models can share it."""

    SUPPLIED_WEIGHTS = auto()
    """The replicates are a survey's own, and nothing else is known of how it was sampled."""

    UNCLUSTERED = auto()
    ONE_WAY = auto()
    """Rows or one kind of cluster are the independent units."""
    LAGGED_RESPONSE = auto()
    """The rows are one series, with a lag of the response among the terms."""


Capabilities = frozenset[Capability]
_LOST: dict[SchemeName | None, set[Capability]] = {
    "multinomial": {Capability.PIVOTS},
    "buckets": {Capability.PIVOTS, Capability.ADDITIVE_ERRORS, Capability.UNCLUSTERED},
}
"""What needs each row's own weight or residual, under the schemes that merge rows."""


def with_sampling(spec: Spec, offered: Capabilities) -> Capabilities:
    """What a model or a scheme still offers under the spec's clusters, and what those add."""
    if spec.is_two_way or spec.population or spec.replicate_weights:
        return offered - {Capability.PIVOTS, Capability.WHOLE_COPIES}
    offered |= {Capability.ONE_WAY} | (set() if spec.cluster else {Capability.UNCLUSTERED})
    return offered - _LOST.get(spec.scheme, set())
