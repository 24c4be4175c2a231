"""The Run menu."""

from __future__ import annotations

from foldlight_app.actions.conditions import a_step, a_valid_model
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.kernels.pane import KernelPane, selected_group
from foldlight_app.panels.run import RunPanel
from foldlight_app.state.session import Session
from foldlight_app.widgets.style import Icon


def _another_device(session: Session) -> bool:
    return a_valid_model(session) and session.run_options.device != "cpu"


def _a_group(session: Session) -> bool:
    return a_valid_model(session) and bool(selected_group(session))


class Running:
    """The commands that run the model. The panels do the work, and show the results."""

    def __init__(self, panel: RunPanel, kernels: KernelPane) -> None:
        self._panel = panel
        self._kernels = kernels

    @command(
        Menu.RUN, "&Run and Compare with the Original", "F5", needs=a_valid_model, icon=Icon.RUN
    )
    def check(self) -> None:
        """Run the original and the present model, and compare their outputs and times"""
        self._panel.check()

    @command(Menu.RUN, "Compare the &Device with the CPU", needs=_another_device)
    def check_device(self) -> None:
        self._panel.check_device()

    @command(Menu.RUN, "&Profile", "Ctrl+F5", needs=a_valid_model)
    def profile(self) -> None:
        """Measure the time of each node, and show it as a heat map and a table"""
        self._panel.profile()

    @command(Menu.RUN, "Profile with onnxruntime's Opti&mizations", needs=a_valid_model)
    def profile_optimized(self) -> None:
        """Measure the time of each kernel that onnxruntime runs in production"""
        self._panel.profile(optimize=True)

    @command(Menu.RUN, "&Tune", "Ctrl+Shift+F5", needs=a_valid_model)
    def tune(self) -> None:
        """Try the ways to optimize the model, and keep those that measure faster"""
        self._panel.tune()

    @command(Menu.RUN, "Measure the Fused &Group", needs=_a_group, starts_section=True)
    def measure_group(self) -> None:
        """Compile the selected group as separate loops and as one, and time both"""
        self._kernels.measure()

    @command(Menu.RUN, "Time &All Groups", needs=a_valid_model)
    def measure_groups(self) -> None:
        """List the fused groups with the time that each would save"""
        self._kernels.measure_all()

    @command(Menu.RUN, "Find the First &Bad Step", needs=a_step, starts_section=True)
    def find_bad_step(self) -> None:
        """Search the history for the step that changed the outputs"""
        self._panel.find_bad_step()

    @command(Menu.RUN, "Find Where the Device &Diverges", needs=_another_device)
    def find_divergence(self) -> None:
        self._panel.find_divergence()

    @command(Menu.RUN, "Save the &Outputs…", needs=a_valid_model, starts_section=True)
    def save_outputs(self) -> None:
        """Save the outputs of the last run as a .npz file"""
        self._panel.saving.save_outputs()
