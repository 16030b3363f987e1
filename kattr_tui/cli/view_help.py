"""The help of `kattr view`, which has a page for each view."""

import click

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.options import fields_of
from kattr.engine.views import VIEWS
from kattr.engine.views.view import View
from kattr_tui.cli.help_pages import example_epilog
from kattr_tui.cli.options import reworded

_NAMED_VIEW = "kattr.view"
_OF_SOME_VIEWS = {*fields_of(Parameters), "models", "words"} - {"known_only"}


class ViewCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click handles --help before any argument, so the view's name is read ahead of it.
        typed, _, _ = self.make_parser(ctx).parse_args([*args])
        ctx.meta[_NAMED_VIEW] = VIEWS.get(str(typed.get("name")).lower())
        return super().parse_args(ctx, args)

    def get_help(self, ctx: click.Context) -> str:
        view = ctx.meta.get(_NAMED_VIEW)
        if view is None:
            return super().get_help(ctx)
        page = _page_of(view, self.params)
        return click.Context(page, ctx.parent, f"{ctx.info_name} {view.name}").get_help()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Views"):
            formatter.write_dl([(view.name, view.question) for view in VIEWS.values()])
        common = [each for each in self.params if each.name not in _OF_SOME_VIEWS]
        click.Command(self.name, params=common).format_options(ctx, formatter)


def _page_of(view: View, parameters: list[click.Parameter]) -> click.Command:
    """Returns a command that serves only as one view's help. The real one still accepts every option."""
    left_out = {"name", *_unused_by(view)}
    shown = [each for each in parameters if each.name not in left_out]
    if view.by_token:
        shown = [reworded(each, ["subject", "all"], "all") if each.name == "at" else each for each in shown]
    sets = view.examples[: 1 if view.of_one_set else 2]
    example = example_epilog(" ".join(["kattr view", view.name, *sets]))
    text = f"{view.question}\n\nWith no sets, it uses its built-in examples."
    return click.Command(view.name, params=shown, help=text, epilog=example)


def _unused_by(view: View) -> set[str]:
    unused = _OF_SOME_VIEWS - {*view.uses}
    if view.name == "overview":
        unused.remove("words")
    if view.across_models:
        unused.add("model")
    if view.experiment:
        unused |= {"known_only", "method", "at", "baseline"}
    return unused
