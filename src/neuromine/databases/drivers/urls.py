"""A server's URL, and keeping its password out of sight."""

import re
from contextlib import suppress
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from neuromine.errors import NeuromineError

_SECRET_KEY = r"\w*(?:pass|pwd|secret|token)\w*"
_SECRET = re.compile(rf"{_SECRET_KEY}\s*=\s*(?:\{{((?:[^}}]|}}}})*)\}}|'([^']*)'|([^;]+))", re.I)
# Around a stray @, part of the password would be taken for the host, and be shown.
_STRAY_AT = re.compile(r":.*@.*@|\?.*=.*@", re.S)


def parse_url(text: str) -> sa.URL:
    scheme, _, rest = text.partition("://")
    with suppress(sa.exc.ArgumentError, ValueError):  # their messages quote the text
        url = sa.make_url(text)
        place = f"{url.host} {url.database}"
        if not _STRAY_AT.search(rest) and not re.search("[@=;]", place):
            return url
    raise NeuromineError(
        f"The database's URL is not of the form {scheme.partition('+')[0]}://user:password@host:"
        "port/name?option=value. In a password or an option, write @ as %40."
    )


def shown(url: sa.URL) -> str:
    """Without the password, and without the options, any of which may hold another."""
    bare = sa.URL.create(
        url.get_backend_name(), url.username, None, url.host, url.port, url.database
    )
    return bare.render_as_string()


def without_passwords(message: str, url: sa.URL) -> str:
    found = {url.password or ""}
    for key, values in url.normalized_query.items():
        for value in values:
            found |= {value} if re.fullmatch(_SECRET_KEY, key, re.I) else set()
            found |= {"".join(groups) for groups in _SECRET.findall(value)}
    spellings = {spell(secret) for secret in found - {""} for spell in (str, quote, quote_plus)}
    for secret in sorted(spellings, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
