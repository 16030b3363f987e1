"""Gives a screen its keys, its menu, its palette and its help, all from the actions that its parts can carry out."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from string import ascii_letters
from typing import Any

from textual.actions import SkipAction
from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from kattr_tui.actions import ACTIONS, OWNERS, THINGS, Action
from kattr_tui.background import guarded, is_alive
from kattr_tui.keys import action_for, keys_of, shown_keys
from kattr_tui.session import Session
from kattr_tui.widgets.menu import MOVING_LETTERS, Entry, Menu, Page, act_on


class Acting(Screen[Any]):
    """A screen has the actions for which the owner that it names has a method `action_…`.

    An owner may also have `offers(action)`, to keep one that is of no use just now out of the menu.
    """

    session: Session
    thing = ""  # the page of the menu that the latest action was for

    def owners(self) -> Mapping[str, object]:
        raise NotImplementedError

    def focused_owners(self) -> Sequence[str]:
        raise NotImplementedError

    def focused_thing(self) -> str:
        raise NotImplementedError

    def name_of(self, thing: str) -> str:
        """Returns what the actions on a page of the menu would act on, or "" if there is nothing to name."""
        return ""

    def own_entries(self, thing: str) -> Sequence[Entry]:
        """Returns the entries of a page that are no actions, such as the charts of a view."""
        return ()

    def bind_keys(self) -> None:
        """Binds every action's keys, which are known only once the config file is read."""
        keys = dict.fromkeys(each for action in ACTIONS for each in keys_of(action))
        for binding in Binding.make_bindings(Binding(each, f"key({each!r})") for each in keys):
            # Textual's keymap cannot move a key that several actions share, and screens have no public `bind`.
            bound = self._bindings.key_to_bindings
            bound[binding.key] = [binding, *bound.get(binding.key, [])]

    def actions(self) -> list[Action]:
        owners = self.owners()
        return [each for each in ACTIONS if hasattr(owners.get(each.owner), f"action_{each.method}")]

    def action_of(self, pressed: str) -> Action | None:
        return action_for(pressed, self.actions(), self.focused_owners())

    def commands(self) -> Iterator[SystemCommand]:
        """Yields the actions for the command palette."""
        for action in self.actions():
            where = OWNERS[action.owner] + (f" · key {shown_keys(action)}" if keys_of(action) else "")
            yield SystemCommand(action.title, where.replace("[", "\\["), partial(self.carry_out, action))

    async def action_key(self, pressed: str) -> None:
        action = self.action_of(pressed)
        if action is None:
            raise SkipAction  # so that a dialog's own binding gets the key
        await self.carry_out(action)

    async def carry_out(self, action: Action, thing: str = "") -> None:
        if action.owner != "views":
            await self.session.wait_for_changes()
        if is_alive(self):  # or else the app has closed meanwhile
            self._call(action, thing or self.focused_thing())

    def action_menu(self) -> None:
        pages = [page for thing in THINGS if (page := self._page(thing)).entries]
        if pages:
            self.app.push_screen(Menu(pages, self.focused_thing()), act_on)

    def _call(self, action: Action, thing: str) -> None:
        self.thing = thing
        with guarded(self):
            getattr(self.owners()[action.owner], f"action_{action.method}")(*action.call[1:])

    def _page(self, thing: str) -> Page:
        letters = _letters(thing, tuple(map(keys_of, ACTIONS)))
        entries = [*self.own_entries(thing)]
        for action in self.actions():
            offers = getattr(self.owners()[action.owner], "offers", lambda action: True)
            if action in letters and offers(action):
                detail = action.title.partition(": ")[2]
                entries.append(Entry(letters[action], action.label, detail, partial(self._call, action, thing)))
        name = self.name_of(thing)
        return Page(thing, f"{thing}: {name}" if name else thing, entries)


@cache
def _letters(thing: str, _keys: object) -> dict[Action, str]:
    """Gives each action of a page a letter: its key if that is one, or else a free one from its label.

    Actions that are not offered count too, so that a letter always means the same.
    """
    actions = [each for each in ACTIONS if thing in each.things.split()]
    letters: dict[Action, str] = {}

    def give(action: Action, wanted: str) -> None:
        free = (
            each
            for each in wanted
            if each.isalnum() and each.isascii() and each not in (*MOVING_LETTERS, *letters.values())
        )
        if action not in letters and (letter := next(free, "")):
            letters[action] = letter

    for action in actions:
        give(action, "".join(each for each in keys_of(action) if len(each) == 1))
    for action in actions:
        give(action, action.label[0].lower())
    for action in actions:
        initials = "".join(word[0] for word in action.label.lower().split() if len(word) > 3)
        give(action, initials + action.label[0].upper() + action.label.lower() + ascii_letters)
    return letters
