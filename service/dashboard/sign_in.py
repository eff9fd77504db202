"""Trading a key for a cookie."""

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
    return page("sign_in.html") if _keys().ever_made() else go_to("datasets.home")


@routes.post("/sign-in")
def enter() -> Response:
    if not (token := _keys().sign_in(request.form.get("key", "").strip())):
        return page("sign_in.html", 403, refused=True)
    wanted = request.args.get("next", "/")
    response = Response(status=303, headers={"Location": wanted if _OWN_PAGE.fullmatch(wanted) else "/"})
    # Behind a TLS proxy the request itself is plain, but the browser's Origin is not.
    secure = request.is_secure or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, SIGN_IN_SECONDS, secure=secure, httponly=True, samesite="Lax")
    return response


@routes.post("/sign-out")
def leave() -> Response:
    response = go_to("sign_in.form")
    if token := request.cookies.get(COOKIE):
        _keys().sign_out(token)
        response.delete_cookie(COOKIE)
    return response


def _keys() -> Keys:
    return Keys(whole_service().database)
