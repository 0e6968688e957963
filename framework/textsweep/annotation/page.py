"""The web application of `textsweep label`, through which a person drives the labelling loop."""

import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from textsweep.annotation.label_file import Labels
from textsweep.annotation.loop import LabellingLoop, Question
from textsweep.data.annotators import PERSON, model_named_in
from textsweep.data.limits import MAX_CLASSES
from textsweep.data.spelling import as_seen
from textsweep.data.writing import as_json
from textsweep.system.errors import UserError, describe, listing

_SECONDS_RESERVED = 600  # for which a text that one tab shows is not offered to another
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; "
        "style-src 'unsafe-inline'; frame-ancestors 'none'"
    ),
}


class Action(BaseModel):
    """What the page asks for.

    Attributes:
        name: The kind of action.
        tab: Identifies the browser tab.
        row: The row to answer or to remove the answer of.
        text_id: Identifies the text that the page showed for that row.
        labels: The answer, or None to skip the text.
        was_answered: Whether the page believes that the row has an answer.
        previous: The answer that the page believes the row to have.
        show: A row to show next, in place of the one that the loop would choose.
        old_class: The class to rename.
        new_class: The class to add, or the new name.
    """

    name: Literal["next", "progress", "review", "answer", "remove", "add_class", "rename_class"]
    tab: str
    row: int = -1
    text_id: str = ""
    labels: Labels = None
    was_answered: bool = False
    previous: Labels = None
    show: int | None = None
    old_class: str = ""
    new_class: str = ""


class LabellingPage:
    """Carries out the page's actions, and refits in the background after each change."""

    def __init__(self, loop: LabellingLoop) -> None:
        self._loop, self._file = loop, loop.file
        self._shown: dict[str, tuple[int, float]] = {}  # each tab's row, and when it was shown
        self._refitter = ThreadPoolExecutor(1)
        self._needs_refit = threading.Event()
        self._pending_refit = self._refitter.submit(lambda: None)

    def close(self) -> None:
        """Wait for any refit to end."""
        self._refitter.shutdown()

    def respond(self, action: Action) -> dict[str, Any]:
        """Carry out an action, and return what the page should show.

        Raises:
            UserError: If the action is not valid, or would overwrite an answer that the page has
                not seen.
        """
        with self._file.locked():
            if action.name in ("answer", "remove"):
                self._change_answer(action)
            elif action.name in ("add_class", "rename_class"):
                self._change_classes(action)

            response: dict[str, Any] = {}
            if action.name == "review":
                response["review"] = self._review()
            elif action.name != "progress":
                response["question"] = self._question(action)
            if action.name not in ("progress", "review") and not self._needs_refit.is_set():
                self._needs_refit.set()
                self._pending_refit = self._refitter.submit(self._refit)
            notices, self._file.notices = self._file.notices, []
            return response | {"progress": self._progress(), "notices": notices}

    def _refit(self) -> None:
        self._needs_refit.clear()
        try:
            self._loop.refit()
        except UserError:
            pass  # an invalid file is reported by the page's next action
        except Exception as error:
            self._file.notices.append(
                f"Your answers are saved, but the model could not be updated: {describe(error)}"
            )

    def _change_answer(self, action: Action) -> None:
        self._check_row(action.row)
        if action.text_id != self._loop.text_id(action.row):
            raise UserError(
                "The input has changed since that text was shown, so your answer was not saved."
            )
        current = self._file.annotations.get(action.row)
        if (current is not None, current and current.labels) != (
            action.was_answered,
            action.previous,
        ):
            now = listing(current.labels or ["no label"]) if current else "no answer"
            raise UserError(
                f"That text was changed in another tab or program, and now has: {now}. Your answer "
                "was not saved. To change the text's label, open the review list."
            )
        if action.name == "remove":
            self._file.remove(action.row)
            return
        if unknown := [name for name in action.labels or () if name not in self._file.classes]:
            raise UserError(f"There is no class {listing(unknown)}. It may have been renamed.")
        if action.labels is not None and len(action.labels) != 1 and not self._file.is_multilabel:
            raise UserError("Each text takes exactly one label.")
        self._loop.record(action.row, action.labels, PERSON)

    def _change_classes(self, action: Action) -> None:
        if not as_seen(action.new_class).strip():
            raise UserError("A class needs a name.")
        if action.name == "add_class":
            if len(self._file.classes) >= MAX_CLASSES:
                raise UserError(f"There can be at most {MAX_CLASSES:,} classes.")
            self._file.add_classes({action.new_class: ""})
        elif action.old_class in self._file.classes:
            self._file.rename_class(action.old_class, action.new_class)
        else:
            raise UserError(f"There is no class {action.old_class}. It may have been renamed.")

    def _check_row(self, row: int) -> None:
        if not 0 <= row < len(self._loop.texts):
            raise UserError(f"The input has no row {row}. Reload the page.")

    def _question(self, action: Action) -> dict[str, Any] | None:
        question: Question | None
        if action.show is None:
            self._shown.pop(action.tab, None)
            recently = time.monotonic() - _SECONDS_RESERVED
            busy = [row for row, when in self._shown.values() if when > recently]
            question = self._loop.next_question(busy) or self._loop.next_question()
        else:
            self._check_row(action.show)
            question = self._loop.question_about(action.show)
        if question is None:
            return None
        self._shown[action.tab] = question.row, time.monotonic()
        answer = self._file.annotations.get(question.row)
        return question._asdict() | {
            "text": self._loop.texts[question.row],
            "text_id": self._loop.text_id(question.row),
            "was_answered": answer is not None,
            "previous": answer and answer.labels,
        }

    def _progress(self) -> dict[str, Any]:
        answers = [annotation.labels for annotation in self._file.annotations.values()]
        counts = Counter(name for labels in answers for name in labels or ())
        fit = self._loop.fit
        return {
            "file": str(self._file.path),
            "is_multilabel": self._file.is_multilabel,
            "texts": len(self._loop.texts),
            "labelled": len(answers) - answers.count(None),
            "skipped": answers.count(None),
            "classes": [(name, counts[name], text) for name, text in self._file.classes.items()],
            "scored_against": self._file.models_among(only_random=True),
            "random_rows": fit.random_rows if fit else 0,
            "curve": [estimate._asdict() for estimate in fit.curve] if fit else [],
            "is_refitting": not self._pending_refit.done(),
        }

    def _review(self) -> list[dict[str, Any]]:
        """Return the answers: the most disputed first, and then the newest."""
        disputes = self._loop.fit.disputes if self._loop.fit else {}
        rows = list(reversed(self._file.annotations))
        rows.sort(key=lambda row: -disputes[row][0] if row in disputes else float("inf"))
        return [
            {
                "row": row,
                "text": self._loop.texts[row],
                "labels": self._file.annotations[row].labels,
                "is_random": self._file.annotations[row].is_random,
                "model": model_named_in(self._file.annotations[row].labelled_by),
                "preferred": disputes[row][1] if row in disputes else None,
            }
            for row in rows
        ]


def make_app(page: LabellingPage, port: int) -> Starlette:
    """Return the ASGI application, which answers only its own page on this machine."""
    html = (resources.files(__package__) / "page.html").read_text(encoding="utf-8")
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    def guarded(endpoint: Callable[[Request], Awaitable[Response]]) -> Any:
        async def checked(request: Request) -> Response:
            # The Host check stops DNS rebinding, and the Origin check stops other sites' requests.
            host = request.headers.get("host", "")
            origin = request.headers.get("origin", f"http://{host}")
            if host not in hosts or origin != f"http://{host}":
                return _json({"error": f"Open this page at http://127.0.0.1:{port}."}, 403)
            return await endpoint(request)

        return checked

    async def show_page(_: Request) -> Response:
        return HTMLResponse(html, headers=_HEADERS)

    async def act(request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":
            return _json({"error": "Send JSON."}, 415)
        try:
            return _json(page.respond(Action.model_validate_json(await request.body())))
        except ValidationError:
            return _json({"error": "The request is not valid. Reload the page."}, 422)
        except UserError as error:
            return _json({"error": str(error)}, 409)
        except OSError as error:
            advice = "If the file is open in a spreadsheet, close it and try again."
            return _json({"error": f"Nothing was saved: {error}. {advice}"}, 500)

    routes = [Route("/", guarded(show_page)), Route("/action", guarded(act), methods=["POST"])]
    return Starlette(routes=routes)


def _json(content: dict[str, Any], status: int = 200) -> Response:
    body = as_json(content).encode(errors="replace")
    return Response(body, status, _HEADERS, "application/json")
