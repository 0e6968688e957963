"""The HTTP interface. Nothing that a request holds is logged."""

import asyncio
import hmac
import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import resources
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from textsweep.classifier.answer_rows import Top
from textsweep.classifier.answering import paid_meter
from textsweep.classifier.fallback import last_model
from textsweep.classifier.input_columns import read_documents
from textsweep.classifier.predictor import Predictor
from textsweep.plugin.calls import AnswersError
from textsweep.serving.answers import Answerer
from textsweep.serving.batching import Batcher, Outcome
from textsweep.serving.connections import SECONDS_FOR_A_BODY
from textsweep.serving.requests import MAX_REQUEST_BYTES, openapi, read_request
from textsweep.system.errors import UserError
from textsweep.system.terminal import say
from textsweep.text.documents import Documents

_THREADS = 4  # so that a slow request holds up no other
_THREADS_THAT_WAIT = 128  # with a paid model, most threads only wait for its reply


def make_app(predictor: Predictor, token: str | None = None) -> Starlette:
    """Return the ASGI application. With a token, requests must carry it as a bearer token."""
    answerer = Answerer(predictor)
    threads = ThreadPoolExecutor(_THREADS if answerer.is_shareable else 1)
    if meter := paid_meter(last_model(predictor).scorer):
        meter.is_announced = True  # when the server starts
        threads = ThreadPoolExecutor(_THREADS_THAT_WAIT)
    can_batch = answerer.can_batch()
    is_quick = can_batch and answerer.is_quick()
    batcher = Batcher(partial(_respond, answerer), threads, is_enabled=can_batch, is_quick=is_quick)
    openapi_document = openapi(predictor, needs_token=token is not None)
    page = (resources.files(__package__) / "docs.html").read_text(encoding="utf-8")

    def check_token(request: Request) -> None:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if token and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(credentials.encode("latin-1"), token.encode())
        ):
            advice = "Send the header 'Authorization: Bearer TOKEN', with the server's token."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})

    async def predict(request: Request) -> Response:
        check_token(request)
        content = await batcher.response(await _read_body(request))
        return Response(content, media_type="application/json")

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def specification(request: Request) -> Response:
        check_token(request)  # the document reveals the labels and the columns
        return JSONResponse(openapi_document)

    async def docs(_: Request) -> Response:
        return HTMLResponse(page)

    routes = [Route("/predict", predict, methods=["POST"]), Route("/health", health)]
    routes += [Route("/openapi.json", specification), Route("/docs", docs), Route("/", docs)]
    return Starlette(routes=routes, exception_handlers={HTTPException: _error_response})


async def _read_body(request: Request) -> bytes:
    """Return the request's body, or raise an HTTP error if it is too large or too slow."""
    too_large = HTTPException(
        413, f"A request may have at most {MAX_REQUEST_BYTES:,} bytes. Send fewer texts."
    )
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_REQUEST_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request's body did not arrive in time.") from None
    return bytes(body)


def _respond(answerer: Answerer, bodies: Sequence[bytes]) -> list[Outcome]:
    """Return the JSON response or the HTTP error for each body. This runs in a worker thread."""
    outcomes: dict[int, Outcome] = {}
    requests_by_top: dict[Top, dict[int, Documents]] = defaultdict(dict)
    for position, body in enumerate(bodies):
        try:
            data, top = read_request(body, answerer.predictor)
            requests_by_top[top][position] = read_documents(answerer.predictor, data)
        except Exception as error:
            outcomes[position] = _http_error(error)
    for top, requests in requests_by_top.items():
        responses = _predictions(answerer, list(requests.values()), top)
        outcomes.update(zip(requests, responses, strict=True))
    return [outcomes[position] for position in range(len(bodies))]


def _predictions(answerer: Answerer, requests: Sequence[Documents], top: Top) -> list[Outcome]:
    """Answer valid requests together. If the model fails, only the request at fault fails."""
    try:
        by_request = answerer.answers_together(requests, top)
        return [json.dumps({"predictions": answers}) for answers in by_request]
    except Exception as error:
        if len(requests) == 1:
            return [_http_error(error)]
    return [_predictions(answerer, [documents], top)[0] for documents in requests]


def _http_error(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, AnswersError):
        return HTTPException(503, error.cause)
    if isinstance(error, UserError):
        return HTTPException(422, str(error))
    # Show only its type, since its message may quote a text.
    say(f"A request failed with {type(error).__name__}.", "red")
    return HTTPException(
        500,
        "The model failed on this request. To see the error, run textsweep predict on the same "
        "texts.",
    )


async def _error_response(_: Request, error: Any) -> Response:
    # Escape to ASCII, since the message may quote a lone surrogate, which UTF-8 cannot encode.
    content = json.dumps({"error": error.detail})
    return Response(content, error.status_code, error.headers, "application/json")
