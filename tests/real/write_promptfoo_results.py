"""Write promptfoo results with promptfoo itself, against a scripted server on loopback.

Run: python write_promptfoo_results.py PROMPTFOO FOLDER [RUN...]
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SECRET = "sk-not-a-real-key"


def reply_to(model, prompt):
    if model != "judge" and "RUBRIC" not in prompt and "CRITERION" not in prompt:
        return None if "Crash" in prompt and model == "small" else f"{model} says hello"
    if "broken" in prompt:
        return "I cannot say."
    if "CRITERION" in prompt:
        return "1"
    passed = "RUBRIC any" in prompt or "large says" in prompt
    return json.dumps({"pass": passed, "score": 0.9 if passed else 0.2, "reason": "Scripted."})


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = reply_to(request["model"], json.dumps(request["messages"]))
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        body = {"choices": [choice]} if text else {"error": {"message": "Scripted failure."}}
        self.send_response(200 if text else 400)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def case(question, *assertions):
    return {"vars": {"question": question}, "assert": list(assertions)}


def rubric(value, **more):
    return {"type": "llm-rubric", "value": f"RUBRIC {value}", **more}


def best(value):
    return {"type": "select-best", "value": f"CRITERION {value}"}


JUDGE = {"id": "openai:chat:judge", "config": {"apiKey": SECRET}}
PLAIN = {
    "prompts": ["{{question}}"],
    "providers": ["openai:chat:small", {"id": "openai:chat:large", "label": "big"}],
    "defaultTest": {"options": {"provider": JUDGE}},
    "tests": [
        case("One", rubric("any")),
        case("Two", rubric("size")),
        case("Three", {"type": "assert-set", "assert": [rubric("any"), rubric("size")]}),
        case("Four", rubric("any")),
    ],
}
MIXED = PLAIN | {
    "tests": [
        case("One", rubric("any"), {"type": "contains", "value": "absent"}),
        case("Two", rubric("broken")),
        case("Three", rubric("size", provider="openai:chat:large")),
        case("Crash", rubric("any")),
        case("Five", best("style")),
        case("Six", best("broken")),
    ],
}
PROMPTS = {
    "prompts": [{"raw": f"{w}: {{{{question}}}}", "label": w} for w in ("Tersely", "Fully")],
    "providers": ["openai:chat:large"],
    "tests": [case("One", rubric("any"))],
}
RUNS = {"plain": (PLAIN, []), "mixed": (MIXED, []), "prompts": (PROMPTS, ["--repeat", "2"])}


def main(program, folder, *names):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in names or RUNS:
            with tempfile.TemporaryDirectory() as home:
                _run(
                    program,
                    *RUNS[name],
                    Path(home),
                    server.server_port,
                    Path(folder, f"{name}.json"),
                )
        server.shutdown()


def _run(program, config, flags, home, port, out):
    (home / "config.json").write_text(json.dumps(config))
    off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    environment = {f"PROMPTFOO_DISABLE_{each}": "1" for each in off} | {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1",
        "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
    }
    command = [program, "eval", "-c", "config.json", "--no-cache", "-o", "results.json", *flags]
    subprocess.run(command, cwd=home, env=environment, check=True, timeout=300)
    out.write_bytes((home / "results.json").read_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
