"""What the gateway and the Flask application tell each other about one request."""

from dataclasses import dataclass

from flask import request

KEY = "bootfit.exchange"


@dataclass
class Exchange:
    """The application may be called three times: on the headers alone, on the body, and after a wait."""

    headers_only: bool = False
    most_bytes: int | None = None
    """Set by the application when it will take the body."""
    fault: Exception | None = None
    """Why the body could not be kept."""
    awaited: str | None = None
    """The job that the application asked to wait for, for up to `seconds`."""
    seconds: float = 0

    @property
    def lacks_body(self) -> bool:
        """The request is then answered before it reaches its route."""
        return self.headers_only or self.fault is not None


def exchange() -> Exchange | None:
    """None on a plain WSGI server, such as Flask's test client."""
    found: Exchange | None = request.environ.get(KEY)
    return found
