"""Validates the requests to `POST /predict`, and describes them in an OpenAPI document."""

import json
from typing import Any

from starlette.exceptions import HTTPException

from textsweep.classifier.answer_rows import Top, column_types
from textsweep.classifier.predictor import Predictor
from textsweep.data.frames import Given
from textsweep.serving.answers import EMPTY_TEXT, NO_KNOWN_WORD, WARNING
from textsweep.serving.rows import model_columns
from textsweep.system.errors import UserError, listing

MAX_REQUEST_BYTES, MAX_REQUEST_ROWS = 4_000_000, 10_000
_USAGE = 'Send {"texts": ["..."]}, or {"rows": [{"COLUMN": "..."}]}.'
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}
_ERROR_RESPONSES = {
    "400": "The body is not JSON",
    "401": "The token is missing or wrong",
    "408": "The body did not arrive in time",
    "413": "The request is too large",
    "422": "The request is JSON, but is not valid for this model",
    "503": "The model calls another service, which has failed or has reached its limit",
}


def read_request(body: bytes, predictor: Predictor) -> tuple[Given, Top]:
    """Validate a request, and return its texts or its columns, and its `top`."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        raise HTTPException(400, f"The body is not JSON. {_USAGE}") from None
    if not isinstance(request, dict) or ("texts" in request) == ("rows" in request):
        raise UserError(_USAGE)
    if unknown := request.keys() - {"texts", "rows", "top"}:
        raise UserError(f"A request cannot have the key {listing(sorted(unknown))}. {_USAGE}")

    key, top = "texts" if "texts" in request else "rows", request.get("top")
    if not isinstance(items := request[key], list):
        raise UserError(f"'{key}' must be a list. {_USAGE}")
    if len(items) > MAX_REQUEST_ROWS:
        raise HTTPException(
            413, f"A request may have at most {MAX_REQUEST_ROWS:,} {key}. Send fewer {key}."
        )
    kind, noun = (str | None, "a string") if key == "texts" else (dict, "an object")
    for index, value in enumerate(items):
        if not isinstance(value, kind):
            raise UserError(f"{key}[{index}] must be {noun}. {_USAGE}")
    if top is not None and type(top) is not int:
        raise UserError("'top' must be a whole number.")
    if key == "rows" and items:
        return model_columns(predictor, items), top
    return items, top


def openapi(predictor: Predictor, *, needs_token: bool) -> dict[str, Any]:
    """Return the OpenAPI document of the server for this model."""
    target = predictor.target
    example_row = dict.fromkeys(predictor.text_columns, "A text.")
    example_row |= {column.name: column.typical for column in predictor.scorer.features}
    request_schema = _object_schema(
        texts=_array_schema({"type": ["string", "null"]}),
        rows=_array_schema(
            _object_schema(**{name: {} for name in (*example_row, *predictor.fields)})
        ),
        top={
            "type": "integer",
            "minimum": 0,
            "description": "Return only this many of the most probable labels",
        },
    )
    columns = column_types(predictor)
    if target.item_columns:
        columns = {"row": int, **target.item_columns, **columns}
    answer_schema = _object_schema(
        **{name: {"type": _JSON_TYPES[kind]} for name, kind in columns.items()}
    )
    if target.rule.gives_answers:  # an unmapped reply has no class
        answer_schema["properties"]["predicted"]["type"] = [
            _JSON_TYPES[columns["predicted"]],
            "null",
        ]
    answer_schema["properties"][WARNING] = {
        "type": "string",
        "enum": [EMPTY_TEXT, NO_KNOWN_WORD],
        "description": "Present only if the text is empty, or has no word that the model knows",
    }
    error_schema = _object_schema(error={"type": "string"})
    predict = {
        "summary": "Return a prediction for each text",
        "requestBody": _json_content(
            request_schema,
            example={"rows": [example_row]} if len(example_row) > 1 else {"texts": ["A text."]},
        ),
        "responses": {
            "200": {"description": "The predictions, in the order of the request"}
            | _json_content(_object_schema(predictions=_array_schema(answer_schema))),
            **{
                code: {"description": reason} | _json_content(error_schema)
                for code, reason in _ERROR_RESPONSES.items()
            },
        },
        "security": [{"token": []}] if needs_token else [],
    }
    health = {
        "summary": "Check that the server is running",
        "responses": {"200": {"description": "The server is running"}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "A textsweep model", "version": predictor.digest[:12]},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _array_schema(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _json_content(schema: dict[str, Any], **extra_keys: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **extra_keys}}}
