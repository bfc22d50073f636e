"""The public surface as lines of text. `python -m tests.releases.surface` prints it."""

import inspect

import typer

import voirdire
import voirdire.cluster
from voirdire.cli.app import app
from voirdire.config import Sweep
from voirdire.metrics import exposition
from voirdire.metrics.status_update import RequestStats
from voirdire.serve import app as serve_app
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.routes import Handlers, create_api
from voirdire.tables.schema import SCHEMAS


def surface():
    return {
        *_commands(typer.main.get_command(app), "command voirdire"),
        *_fields(Sweep.model_json_schema(), "config "),
        *_fields(voirdire.Report.model_json_schema(mode="serialization"), "report "),
        *_fields(serve_app.Arguments.model_json_schema(), "serve-args "),
        *(f"column {table}.{name}" for table, schema in SCHEMAS.items() for name in schema.names),
        *_routes(),
        *_metrics(),
        *_python(),
    }


def _commands(command, path):
    yield path
    for parameter in command.params:
        if parameter.param_type_name == "option":
            yield from (f"{path} {flag}" for flag in parameter.opts)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{path} {name}")


def _fields(schema, path, document=None):
    """The path of every field that a JSON Schema allows, and each value of its enumerations."""
    document = document or schema
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        # The report's fields are listed once, and not again under each route that returns it.
        if target.get("title") != "Report":
            yield from _fields(target, path, document)
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path.rstrip('.')}={value}"
    for name, field in schema.get("properties", {}).items():
        yield f"{path}{name}"
        yield from _fields(field, f"{path}{name}.", document)
    for part in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from _fields(part, path, document)


def _routes():
    handlers = Handlers(None, None, None, None)
    document = create_api(Sweep(), ServiceLimits(), None, handlers, RequestStats()).openapi()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for kind, body in bodies.items():
                yield f"{route} {kind}"
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                prefix = f"{route} {kind} " if kind in ("request", "200") else "route error "
                yield from _fields(schema, prefix, document)


def _metrics():
    yield from (f"metric voirdire_{name}" for name in (*exposition.GAUGES, *exposition.HISTOGRAMS))
    yield from (f"metric voirdire_{name}_total" for name in exposition.COUNTERS)


def _python():
    names = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (voirdire, voirdire.cluster)
        for name in module.__all__
    }
    names |= {f"voirdire.Report.{n}": getattr(voirdire.Report, n) for n in ("overall", "tables")}
    for name in ("application", "Gateway", "Live", "Analyst"):
        names[f"voirdire.serve.app.{name}"] = getattr(serve_app, name)
    for name, value in names.items():
        yield f"python {name}"
        if inspect.isfunction(value):
            for position, parameter in enumerate(inspect.signature(value).parameters.values()):
                yield f"python {name}({parameter.name}=)"
                if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                    yield f"python {name}({position}: {parameter.name})"


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
