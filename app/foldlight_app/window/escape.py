"""What the Escape key does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.editing.bar import EditBar
from foldlight_app.panels.find_bar import FindBar
from foldlight_app.state.session import Session
from foldlight_app.window.activity import Activity
from foldlight_app.window.banner import Banner
from foldlight_app.window.pages import Pages
from foldlight_app.window.presentation import Presentation
from foldlight_passes.data.view import Highlight


@dataclass
class Escape:
    """Each press ends one thing, the most urgent first. The main window owns this."""

    session: Session
    activity: Activity
    pages: Pages
    searches: Sequence[FindBar]
    presentation: Presentation
    banner: Banner
    edit_bar: EditBar

    @command(Menu.EDIT, "Dismiss", "Escape", needs=nothing)
    def dismiss(self) -> None:
        """Cancel the running work, close the search, or clear the selection and the highlight"""
        search = next((search for search in self.searches if search.isVisible()), None)
        if self.activity.offers_cancel:
            self.activity.cancel()
        elif search:
            search.dismiss()
        elif self.edit_bar.form:
            self.edit_bar.dismiss()
        elif self.pages.hides_the_model:
            self.pages.show_graph()
        elif self.presentation.is_on:
            self.presentation.end()
        elif self.session.selection or self.session.module:
            self.session.select([])
        else:
            self.banner.hide()
            self.session.choose_pass(None)
            self.session.costing.colour_by(None)
            self.session.show_overlay(self, Highlight())
