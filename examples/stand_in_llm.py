"""A stand-in for an LLM, for trying the guide "Replace a prompt" with no account and no cost.

It speaks OpenAI's chat interface on this machine, but is no language model. It looks the sample
tickets' phrases up, and replies "I'm not sure" to any other text.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sample_data import PROBLEMS

PORT = 5077


def reply(text: str) -> str:
    for team, phrases in PROBLEMS.items():
        if any(phrase in text for phrase in phrases):
            return json.dumps({"label": team})
    return "I'm not sure"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": reply(request["messages"][-1]["content"])}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
