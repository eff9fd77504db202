"""Trading a key, or the link that `serve` prints, for a cookie."""

import re

from flask import Blueprint, Response, request

from bootfit.service.dashboard.pages import go_to, page
from bootfit.service.http.access import COOKIE
from bootfit.service.http.routing import whole_service
from bootfit.store.keys import SIGN_IN_SECONDS, Keys

routes = Blueprint("sign_in", __name__)

_OWN_PAGE = re.compile(r"/(?:\w[\w/.?=&%-]*)?", re.ASCII)


@routes.get("/sign-in")
def form() -> Response:
    if not (whole_service().settings.require_key or _keys().ever_made()):
        return go_to("datasets.home")
    if "token" in request.args and request.method == "GET":  # A HEAD must not use the link up.
        return _follow_link(request.args["token"])
    return _form()


@routes.post("/sign-in")
def enter() -> Response:
    return _sign_in(request.form.get("key", "").strip()) or _form("That key is unknown or revoked.")


@routes.post("/sign-out")
def leave() -> Response:
    response = go_to("sign_in.form")
    if token := request.cookies.get(COOKIE):
        _keys().sign_out(token)
        response.delete_cookie(COOKIE, path=_cookie_path())
    return response


def _follow_link(token: str) -> Response:
    key = whole_service().sign_in_links.redeem(token)
    if key and (response := _sign_in(key)):
        return response
    if _keys().signed_in(request.cookies.get(COOKIE, "")):
        return _go_on()
    return _form("That link has been used, or has expired.")


def _sign_in(key: str) -> Response | None:
    if not (token := _keys().sign_in(key)):
        return None
    response = _go_on()
    # Behind a TLS proxy the request itself is plain, but the browser's Origin is not.
    secure = request.is_secure or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, token, SIGN_IN_SECONDS, path=_cookie_path(), secure=secure, httponly=True, samesite="Lax"
    )
    return response


def _cookie_path() -> str:
    """Under a path prefix, the host's other applications are not sent the cookie."""
    return request.script_root or "/"


def _go_on() -> Response:
    wanted = request.args.get("next", "/")
    path = wanted if _OWN_PAGE.fullmatch(wanted) else "/"
    return Response(status=303, headers={"Location": request.script_root + path})


def _form(refusal: str | None = None) -> Response:
    return page("sign_in.html", 403 if refusal else 200, refusal=refusal, local=not _keys().ever_made())


def _keys() -> Keys:
    return Keys(whole_service().database)
