"""Why the selected node is not folded, and what would let it fold."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QHideEvent,
    QPalette,
)
from PySide6.QtWidgets import (
    QFormLayout,
    QLineEdit,
    QWidget,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, Panel, button, clear, column, holder, label, row
from foldlight_app.widgets.markup import escape, link
from foldlight_passes.data.options import subject_and_value
from foldlight_passes.data.reports import Explanation, Link, Remedy, RootCause, Row
from foldlight_passes.data.steps import SetOption
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_viewer.wording import clip

_MOST_CAUSES, _MOST_LINKS = 8, 9


class WhyPanel(Panel):
    title = "Why"

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.page, self.remedies = Page(session, "Why"), column(spacing=1)
        self.setLayout(layout := column(self.page, self.remedies, None))
        layout.setStretch(0, 1000)
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        resized = self.page.document().documentLayout().documentSizeChanged
        resized.connect(self._fit_page, Qt.ConnectionType.QueuedConnection)
        self.page.chosen.connect(self._chosen)
        self._answer: Explanation | None = None
        session.opened.connect(self.refresh)

    def _fit_page(self) -> None:
        """So that the remedies follow the text directly."""
        self.page.setMaximumHeight(int(self.page.document().size().height()) + 4)

    def hideEvent(self, event: QHideEvent) -> None:
        self.engine.forget(Topic.WHY, Topic.WHY_REMEDIES)
        self.session.withdraw(self)
        self.invalidate()

    def refresh(self) -> None:
        session, nodes = self.session, self.session.nodes
        self.engine.forget(Topic.WHY, Topic.WHY_REMEDIES)
        session.withdraw(self)
        clear(self.remedies)

        def failed(error: FoldlightError) -> None:
            self.page.hint(str(error))

        if len(nodes) == 2:
            heading = f"<h3>{escape(clip(nodes[0].op))} and {escape(clip(nodes[1].op))}</h3>"
            self.engine.query(
                Topic.WHY,
                lambda api: api.explainer.explain_pair(first=nodes[0].id, second=nodes[1].id),
                then=partial(self._pair, heading),
                failed=failed,
            )
        elif nodes:
            self.page.hint("Tracing its inputs…")
            self.engine.query(
                Topic.WHY,
                lambda api: api.explainer.explain(node=nodes[-1].id, with_remedies=False),
                then=self._first,
                failed=failed,
            )
        else:
            self.page.hint(
                "Select a node to see why it is not folded.\n\nSelect two, with Ctrl and a "
                "click, to see why they are not fused or merged."
            )

    def _pair(self, heading: str, rows: list[Row]) -> None:
        self.page.put(
            heading
            + "".join(
                (
                    f"<h4>{escape(r.label)}</h4><p>{escape(r.text)} "
                    f"{link(r.target, 'Show' * bool(r.target))}</p>"
                )
                for r in rows
            )
        )

    def _first(self, answer: Explanation) -> None:
        self._write(answer, "Trying remedies…" if answer.causes else "")
        self._light(answer.causes)
        if answer.causes:
            self.engine.query(
                Topic.WHY_REMEDIES,
                lambda api: api.explainer.explain(node=answer.id, with_remedies=True),
                then=self._complete,
                idle=True,
            )

    def _complete(self, answer: Explanation) -> None:
        self._write(
            answer, "" if answer.remedies or answer.later else "No option would let it fold."
        )
        for remedy in answer.remedies[:3]:
            self.remedies.addWidget(self._offer(remedy))

    def _write(self, answer: Explanation, footer: str) -> None:
        same, self._answer = bool(self._answer and self._answer.id == answer.id), answer
        parts = [
            (
                f"<h3>{escape(clip(answer.op, 60))}</h3><p "
                f"class=muted>{escape(clip(answer.node, 200))}</p><p><b>{escape(answer.sentence)}"
                "</b></p>"
            )
        ]
        if answer.later:
            parts.append(f"<p class=good>{escape(answer.later)}</p>")
        if len(answer.inputs) > 1:
            parts.append("<h4>Its inputs</h4>")
            fixed = [entry for entry in answer.inputs if entry.is_constant]
            others = [entry for entry in answer.inputs if entry not in fixed]
            parts += [f"<p>{link(r.target, r.label)}: {escape(r.text)}</p>" for r in others[:30]]
            if fixed:
                parts.append(
                    f"<p>{', '.join(link(r.target, r.label) for r in fixed[:30])}: constant.</p>"
                )
        if answer.causes:
            parts.append(f"<h4>Root cause{'s' * (len(answer.causes) > 1)}</h4>")
        for index, cause in enumerate(answer.causes[:_MOST_CAUSES]):
            source = link(f"go{index}:{cause.source}", clip(cause.subject))
            chain = [source] * all(
                step.id != cause.source for step in cause.path[:1]
            ) + self._chain(index, cause.path)
            said = cause.code == "runtime-input" or cause.is_in_sentence
            parts.append(
                f"<p>{'' if said else escape(cause.message) + '<br>'}{' → '.join(chain)} "
                f"<span class=muted>({cause.code})</span></p>"
            )
        if len(answer.causes) > _MOST_CAUSES:
            parts.append(f"<p class=muted>and {len(answer.causes) - _MOST_CAUSES:,} more</p>")
        self.page.put("".join(parts) + f"<p class=muted>{footer}</p>", keep_place=same)

    def _chain(self, index: int, path: Sequence[Link]) -> list[str]:
        nodes = self.session.view.nodes
        links = [
            link(f"go{index}:{step.id}", clip(nodes[step.id].op if step.id in nodes else step.text))
            for step in path
        ]
        if len(links) > _MOST_LINKS:
            links[4:-4] = [f"{len(links) - 8:,} more"]
        return links

    def _light(self, causes: Sequence[RootCause]) -> None:
        view, roles = self.session.view, {}
        for cause in causes[:_MOST_CAUSES]:
            for node in (view.nodes[step.id] for step in cause.path if step.id in view.nodes):
                roles.update(
                    dict.fromkeys(
                        (node.id, *node.outputs * (node.id != cause.path[-1].id)), Role.CHAIN
                    )
                )
        roles.update((cause.source, Role.CAUSE) for cause in causes[:_MOST_CAUSES])
        if roles:
            self.session.show(self, Highlight("Why", roles))

    def _chosen(self, target: str) -> None:
        """A link of a chain goes there and lights that chain alone; the answer stays."""
        index, key = map(int, target.removeprefix("go").split(":"))
        if self._answer:
            self._light([self._answer.causes[index]])
            self.session.sought.emit((key,), True)

    def _offer(self, remedy: Remedy) -> QWidget:
        """Show a remedy, with a field for each value that the user may want to change."""
        form = QFormLayout()
        fields: dict[SetOption, QLineEdit] = {}
        for step in remedy.steps:
            subject, value = subject_and_value(step)
            if value:
                fields[step] = QLineEdit(value)
                form.addRow(label(clip(subject or step.name, 22)), fields[step])

        def as_edited(step: SetOption) -> SetOption:
            if step not in fields:
                return step
            subject, _ = subject_and_value(step)
            value = fields[step].text()
            return SetOption(step.name, f"{subject}={value}" if subject else value)

        def apply() -> None:
            self.session.apply(*map(as_edited, remedy.steps))

        text = label(remedy.message.replace("`", ""), wrap=True)
        text.setMinimumWidth(1)
        for field in fields.values():
            field.returnPressed.connect(apply)
            field.textEdited.connect(lambda: text.setEnabled(False))  # tried with another value
        controls = row(form if fields else None, button("Apply", apply))
        return holder(column(text, controls, margin=8, spacing=4))
