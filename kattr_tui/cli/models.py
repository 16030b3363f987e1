import click

from kattr.prompts.display import size_text
from kattr_tui.cli.options import Invocation, device_option, setting_options, workspace_options
from kattr_tui.cli.output import print_json, print_result, print_rows
from kattr_tui.text import memory_fit_text


@click.group(invoke_without_command=True)
@setting_options("model", "precision", hidden=["model"])
@device_option
@workspace_options
def models(call: Invocation) -> None:
    """List recent and downloaded models, or pin one afresh."""
    if click.get_current_context().invoked_subcommand:
        return
    found = call.lab.models()
    if call.json:
        return print_json({"models": [vars(each) for each in found]})
    rows = [
        {"model": each.name, "size": size_text(each.size) if each.size else "", "memory": memory_fit_text(each)}
        | {"used": "lately" if each.recent else ""}
        for each in found
    ]
    print_rows(rows, "No model has been used or downloaded yet.")


@models.command()
@click.argument("name", required=False)
@setting_options("model")
@workspace_options
def pin(call: Invocation, name: str | None) -> None:
    """Have a name mean its newest commit on the hub from now on."""
    pinned = call.lab.pin(name)
    print_result(call.json, pinned._asdict(), pinned.sentence)
