from typing import Any

import click

from shaderir.cli import options, streams


@click.command("passes")
@click.argument("names", nargs=-1)
@options.load_option
@options.format_option
def command(names: tuple[str, ...], form: str) -> None:
    """List the passes and pipelines, or describe some."""
    from shaderir.transforms.registry import available, find

    records = [_record(entry) for entry in (map(find, names) if names else available().values())]
    if form == "json":
        streams.write_json(streams.STANDARD, records)
    elif names:
        streams.write_text(streams.STANDARD, "\n".join(map(_description, records)))
    else:
        _list(records)


def _record(entry: Any) -> dict[str, Any]:
    from inspect import cleandoc

    from shaderir.transforms.registry import Pass, spell_step

    record = {"name": entry.name, "kind": type(entry).__name__.lower(), "doc": cleandoc(entry.doc)}
    if not isinstance(entry, Pass):
        return record | {"steps": [spell_step(step) for step in entry.steps]}
    plain = (bool, int, float, str, type(None))
    return record | {"options": {k: v if isinstance(v, plain) else repr(v) for k, v in entry.options.items()}}


def _description(record: dict[str, Any]) -> str:
    lines = [f"{record['name']} ({record['kind']})", *record["doc"].splitlines()]
    lines += [f"option {name}, by default {default}" for name, default in record.get("options", {}).items()]
    lines += [f"{number}. {step}" for number, step in enumerate(record.get("steps", ()), 1)]
    return "\n".join(f"  {line}".rstrip() for line in lines).lstrip() + "\n"


def _list(records: list[dict[str, Any]]) -> None:
    formatter = click.get_current_context().make_formatter()
    for kind, title in (("pipeline", "Pipelines"), ("pass", "Passes")):
        with formatter.section(title):
            formatter.write_dl(
                [(r["name"], r["doc"].partition("\n\n")[0]) for r in records if r["kind"] == kind]
            )
    formatter.write("\n`shaderir passes NAME` says more, with the options.\n")
    streams.write_text(streams.STANDARD, formatter.getvalue())
