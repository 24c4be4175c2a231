"""The passes that a model can be given: the built-in ones, and those of the user's rule files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from foldlight_passes.data import options
from foldlight_passes.data.steps import SetOption
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import PASSES, UNGROUP
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, split_names, suggest


class PassList:
    """Finds passes by name, in the order that the model's options give. The Stepper owns it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.by_name = {pass_.name: pass_ for pass_ in PASSES}
        self.rule_files: list[Path] = []

    @property
    def all(self) -> list[Pass]:
        """Every pass, in the order in which they run."""
        first = [name for name in self._model.options.order if name in self.by_name]
        return [self.by_name[name] for name in dict.fromkeys([*first, *self.by_name])]

    @property
    def default(self) -> list[Pass]:
        """The passes that `optimize` runs unless it is told which."""
        return [pass_ for pass_ in self.all if pass_.default]

    def find(self, name: str) -> Pass:
        if not isinstance(name, str):
            raise FoldlightError(f"A pass is given by its name, not as {name!r}.")
        if name not in self.by_name:
            loaded = list(self.by_name)[len(PASSES) :]
            hint = f" Your files gave {listing(loaded)}." if loaded else ""
            raise FoldlightError(f"There is no pass '{name}'.{suggest(name, self.by_name)}{hint}")
        return self.by_name[name]

    def including_manual(self, name: str) -> Pass | None:
        """Find any pass that a history may name, which includes the one of the Ungroup command."""
        if name in self.by_name:
            return self.by_name[name]
        return UNGROUP if name == UNGROUP.name else None

    def choose(self, names: Iterable[str] | None) -> list[Pass]:
        """Find the passes of a list, or of a text such as `a,b`. None and `all` are the default."""
        if names is None:
            return self.default
        if isinstance(names, str):
            names = split_names(names)
        chosen: list[Pass] = []
        for name in names:
            if name == "all":
                chosen += self.default
            else:
                chosen.append(self.find(name))
        return chosen

    def add(self, pass_: Pass, rule_file: Path) -> None:
        """Add the pass of a user's file, or replace it if the file was loaded before."""
        self.by_name[pass_.name] = pass_
        if rule_file not in self.rule_files:
            self.rule_files.append(rule_file)

    def remove(self, name: str) -> None:
        """Take out the pass of a user's file. The file stays listed, since steps may need it."""
        self.by_name.pop(name, None)

    def with_known_names(self, step: SetOption) -> SetOption:
        """If the option lists passes or rules, check that they exist, and drop the spaces."""
        option = options.find_option(step.name)
        if option is options.SKIP:
            rule, _, _ = step.value.partition("=")
            rules = [rule.name for pass_ in self.by_name.values() for rule in pass_.rules]
            if rule not in rules:
                raise FoldlightError(f"There is no rule '{rule}'.{suggest(rule, rules)}")
        if option not in (options.DISABLE, options.ENABLE, options.ORDER):
            return step
        known = list(self.by_name)
        if option is not options.ORDER:
            known += [rule.name for pass_ in self.by_name.values() for rule in pass_.rules]
        names = split_names(step.value)
        if not names:
            raise FoldlightError(f"The option '{step.name}' names no pass or rule.")
        for name in names:
            if name not in known:
                raise FoldlightError(f"There is no pass or rule '{name}'.{suggest(name, known)}")
        return option.set_to(",".join(names))
