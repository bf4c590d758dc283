"""Signing a browser in and out. The token travels in a form's body, so it is in no address or history."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from monitor.web import access
from monitor.web.site import CurrentSite, FormFields

router = APIRouter(include_in_schema=False)


@router.post("/login")
async def sign_in(request: Request, site: CurrentSite, fields: FormFields) -> RedirectResponse:
    http, token, wanted = site.config.http, fields.get("token", ""), fields.get("next", "")
    # A browser takes `//host` and `/\host` for another site.
    wanted = wanted if re.fullmatch(r"/(?![/\\])[ -~]*", wanted) else "/"
    if not access.of_token(token, http):
        return RedirectResponse(f"/login?{urlencode({'next': wanted, 'failed': 1})}", 303)
    response = RedirectResponse(wanted, 303)
    response.set_cookie(
        access.COOKIE,
        access.session(token, int(site.now()) + access.SESSION_SECONDS),
        max_age=access.SESSION_SECONDS,
        httponly=True,
        samesite="lax",  # the link in a page must work from a chat
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/logout")
async def sign_out() -> RedirectResponse:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(access.COOKIE)
    return response
