"""Requests to the BioModels service: redirects, retries, time-outs and a limit on size."""

import json
import os
import time
from typing import Self, TypeVar
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel

from viaspace.errors import UserError
from viaspace.reading.limits import MAX_BYTES, beyond

T = TypeVar("T", bound=BaseModel)
ADDRESS = "https://www.biomodels.org"
CONNECT_SECONDS, SILENT_SECONDS, WHOLE_SECONDS = 10.0, 60.0, 600.0  # answers can take 25 s
PAUSES = (0.5, 1.0, 2.0)
LONGEST_PAUSE = 30.0


class Unavailable(UserError):
    """The service gave no usable answer; a cached copy may do instead."""


class NotFound(UserError):
    """The service has no such model, revision or file."""


class _TryAgain(Exception):
    def __init__(self, reason: str, wait: float = 0.0) -> None:
        self.reason, self.wait = reason, wait


class Service:
    """A connection, in a `with` block. One that is not `patient` tries each request once."""

    def __init__(self, patient: bool = True) -> None:
        self.address = (os.environ.get("VIASPACE_BIOMODELS_URL") or ADDRESS).rstrip("/")
        self._pauses = PAUSES if patient else ()
        self._client = httpx.Client(
            follow_redirects=True,
            timeout=httpx.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS),
            headers={"User-Agent": "viaspace"},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def answer(self, shape: type[T], path: str, **query: object) -> T:
        content = self.content(path, **query, format="json")
        try:
            return shape.model_validate(json.loads(content))
        except (ValueError, RecursionError):
            what = "an HTML page" if content.lstrip().startswith(b"<") else "something else"
            raise self.unavailable(f"it answered {path} with {what} instead of its data") from None

    def content(self, path: str, **query: object) -> bytes:
        url = f"{self.address}{path}?{urlencode(query, quote_via=quote)}"
        pauses = iter(self._pauses)
        while True:
            try:
                return self._once(url)
            except _TryAgain as setback:
                if (pause := next(pauses, None)) is None:
                    raise self.unavailable(setback.reason) from None
                time.sleep(min(max(pause, setback.wait), LONGEST_PAUSE))

    def unavailable(self, reason: str) -> Unavailable:
        return Unavailable(
            f"BioModels ({self.address}) cannot be used: {reason}. Try again later, or download the model "
            "in a browser and give its file."
        )

    def _once(self, url: str) -> bytes:
        try:
            with self._client.stream("GET", url) as response:
                self._check(response)
                content, deadline = bytearray(), time.monotonic() + WHOLE_SECONDS
                for piece in response.iter_bytes():
                    content += piece
                    if len(content) > MAX_BYTES:
                        raise beyond(url, f"{MAX_BYTES // 10**6} MB")
                    if time.monotonic() > deadline:
                        raise self.unavailable(f"its answer took over {WHOLE_SECONDS:g} s")
                return bytes(content)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            raise self.unavailable(str(error).rstrip(".")) from None
        except httpx.TimeoutException:
            raise _TryAgain("it timed out") from None
        except httpx.RequestError as error:
            raise _TryAgain(f"it cannot be reached ({error})") from None

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if status == httpx.codes.NOT_FOUND:
            raise NotFound(f"BioModels has nothing at {response.url}. Check VIASPACE_BIOMODELS_URL, if set.")
        if status == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error:
            wait = response.headers.get("Retry-After", "")
            raise _TryAgain(f"it answered with status {status}", float(wait) if wait.isdecimal() else 0.0)
        if status == httpx.codes.FORBIDDEN:
            raise self.unavailable("it refuses this network (status 403)")
        if not response.is_success:
            raise self.unavailable(f"it answered with status {status}")
