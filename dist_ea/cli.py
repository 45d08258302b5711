"""The `dist-ea` command."""

import json
import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

from typer import Argument, Context, Option, Typer

from dist_ea import api
from dist_ea.errors import InputError, cause_of, quoted
from dist_ea.terminal import is_first_rank, is_under_torchrun

if TYPE_CHECKING:
    from dist_ea.config import Settings

app = Typer(
    help="Find the entities that two knowledge graphs have in common.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[
    str, Option(metavar="DIR", help="The run folder: a path, or a URL such as s3://bucket/run.")
]
Model = Annotated[
    Literal["none", "roadea", "daea"] | None, Option(help="A graph model to train. Default: none.")
]
Match = Annotated[Literal["collective", "nearest"] | None, Option(help="Default: collective.")]
Encoder = Annotated[
    str | None,
    Option(metavar="NAME", help="A Hugging Face name or folder, a word-vector file, or none."),
]
Config = Annotated[str | None, Option(metavar="FILE", help="Settings in YAML.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="One setting, as roadea.gate=false."),
]
Threshold = Annotated[float | None, Option(help="The lowest confidence of a link.")]
Many = Annotated[bool | None, Option("--many", help="Let an entity have several partners.")]
Workers = Annotated[int | None, Option(help="Actors and ranks with --ray; otherwise threads.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS|local", help="Run on Ray's actors and ranks.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Default: auto.")]

_SECONDS_FOR_FIRST_RANK = 20
_SETTING_OF_OPTION = {
    **{name: name for name in ("model", "match", "threshold", "many")},
    "encoder": "encoder.name",
    **{name: f"runtime.{name}" for name in ("workers", "ray", "device")},
    **{name: f"benchmark.{name}" for name in ("fold", "without", "candidates", "seed_share")},
    **{name: f"benchmark.{name}" for name in ("remove_relations", "remove_attributes")},
    **{name: f"benchmark.{name}" for name in ("partial", "reverse")},
}


@app.command()
def align(
    context: Context,
    source: Annotated[str, Argument(help="RDF, tab-separated triples or a CSV table.")],
    target: Annotated[str, Argument(help="The graph to look for partners in.")],
    out: Out,
    seeds: Annotated[str | None, Option(metavar="FILE", help="Known links: two columns.")] = None,
    validation: Annotated[
        str | None,
        Option(metavar="FILE", help="Links to stop training by. Default: a tenth of the seeds."),
    ] = None,
    non_matches: Annotated[
        str | None, Option(metavar="FILE", help="Pairs known to differ: two columns.")
    ] = None,
    model: Model = None,
    match: Match = None,
    encoder: Encoder = None,
    config: Config = None,
    changes: Changes = None,
    threshold: Threshold = None,
    many: Many = None,
    workers: Workers = None,
    ray: Ray = None,
    device: Device = None,
) -> None:
    """Align two graphs."""
    settings = _settings(locals())
    known = {"seeds": seeds, "validation": validation, "non_matches": non_matches}
    api.align(source, target, out=out, settings=settings, **known)


@app.command()
def benchmark(
    context: Context,
    dataset: Annotated[str, Argument(help="A folder of OpenEA, DBP15K or `generate`.")],
    out: Out,
    fold: Annotated[str | None, Option(metavar="K|all", help="Default: 1.")] = None,
    without: Annotated[
        list[str] | None, Option(metavar="attributes|relations|names", help="May be repeated.")
    ] = None,
    remove_relations: Annotated[
        float | None, Option(metavar="K", help="Remove K% of the relation triples.")
    ] = None,
    remove_attributes: Annotated[
        float | None, Option(metavar="K", help="Remove K% of the attribute triples.")
    ] = None,
    candidates: Annotated[
        Literal["all", "test"] | None, Option(help="Targets to rank among. Default: all.")
    ] = None,
    seed_share: Annotated[
        float | None, Option(metavar="F", help="Draw this share of all links as seeds.")
    ] = None,
    partial: Annotated[
        bool | None, Option("--partial/--complete", help="Whether gold links are missing.")
    ] = None,
    reverse: Annotated[
        bool | None, Option("--reverse", help="Take the second graph as the source.")
    ] = None,
    model: Model = None,
    match: Match = None,
    encoder: Encoder = None,
    config: Config = None,
    changes: Changes = None,
    threshold: Threshold = None,
    many: Many = None,
    workers: Workers = None,
    ray: Ray = None,
    device: Device = None,
) -> None:
    """Align a benchmark and score it on its test links."""
    metrics = api.benchmark(dataset, out=out, settings=_settings(locals()))
    _print({name: metrics[name] for name in metrics if not name.startswith(("by_", "folds"))})


@app.command()
def evaluate(
    run: Annotated[str, Argument(metavar="DIR", help="The folder of a finished run.")],
    gold: Annotated[str, Argument(help="The true links: two columns.")],
    partial: Annotated[
        bool, Option("--partial", help="Judge only links that touch a gold link.")
    ] = False,
) -> None:
    """Score a run against gold links."""
    _print(api.evaluate(run, gold, partial=partial))


@app.command()
def generate(
    entities: Annotated[int, Option(metavar="N", min=1, help="About this many in each graph.")],
    out: Annotated[str, Option(metavar="DIR", help="A new or empty folder.")],
    random_seed: Annotated[int, Option(min=0, help="Another number gives another pair.")] = 0,
) -> None:
    """Make up two graphs, with seeds and gold links."""
    api.generate(entities=entities, out=out, random_seed=random_seed)


def main(arguments: Sequence[str] | None = None, defaults: dict[str, Any] | None = None) -> None:
    try:
        app(arguments, prog_name="dist-ea", obj=defaults)
    except InputError as error:
        # All ranks meet the same fault. The others wait, or torchrun would end the first too soon.
        if is_under_torchrun() and os.environ["LOCAL_RANK"] != "0":
            time.sleep(_SECONDS_FOR_FIRST_RANK)
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {cause_of(error)}" if error.filename else repr(error))


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(1)


def _settings(options: dict[str, Any]) -> "Settings":
    from dist_ea.config import load_settings, parse_yaml
    from dist_ea.store import located

    changes = {}
    for change in options["changes"] or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set {quoted(change)}: expected KEY=VALUE")
        changes[key.strip()] = parse_yaml(value, f"--set {key}")
    for option, key in _SETTING_OF_OPTION.items():
        if options.get(option) is not None:
            changes[key] = options[option]
    file = None if options["config"] is None else located(options["config"])
    return load_settings(file, changes, options["context"].obj)


def _print(metrics: dict[str, Any]) -> None:
    if is_first_rank():
        rounded = json.loads(json.dumps(metrics), parse_float=lambda text: round(float(text), 4))
        print(json.dumps(rounded, indent=2))
