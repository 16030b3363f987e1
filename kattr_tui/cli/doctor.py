import click

from kattr.engine.lab.health import Checkup, machine_checks, workspace_checks
from kattr.prompts.errors import KattrError
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line
from kattr_tui.config import check_app_choices, read_config, shown_config_path


@click.command()
@workspace_options
def doctor(call: Invocation) -> None:
    """Check the versions, devices, memory, disk and workspace."""
    checks = [*machine_checks(), *workspace_checks(call.given.get("workspace")), _config_check()]
    healthy = not any(each.problem for each in checks)
    if call.json:
        print_json({"ok": healthy, "checks": [vars(each) | {"ok": not each.problem} for each in checks]})
    else:
        for each in checks:
            print_line(f"{'✗' if each.problem else '✓'} {each.name:<10}{each.detail}")
            if each.problem:
                print_line(f"{'':12}{each.problem}")
    if not healthy:
        raise click.exceptions.Exit(1)


def _config_check() -> Checkup:
    try:
        check_app_choices(read_config())
    except (KattrError, OSError) as error:
        return Checkup("config", shown_config_path(), str(error))
    return Checkup("config", shown_config_path())
