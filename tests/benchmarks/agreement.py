"""On real models: each verdict against what the pass does, and a sample of the remedies."""

import random

from foldlight_passes import Workspace
from foldlight_passes.explain.lineage import survivors
from tests.benchmarks.measuring import heading, line
from tests.benchmarks.models import ALL


def main(path_of):
    heading("Model", "Nodes", "Foldable", "Wrong verdicts", "No cause", "Remedies tried", "Failed")
    for path in map(path_of, ALL):
        with Workspace(path) as workspace:
            forecast = workspace.explainer.forecast
            nodes, foldable = forecast.nodes, set(filter(forecast.is_foldable, forecast.nodes))
            roots = {node: forecast.roots(node) for node in nodes if node not in foldable}
            causeless = sum(
                any(root.code == "switched-off" for root in found) for found in roots.values()
            )
            hopeful = [
                node for node, found in roots.items() if not any(root.is_data for root in found)
            ]
            sample = random.Random(0).sample(
                hopeful, min(len(hopeful), 1 if len(nodes) > 2000 else 4)
            )
            offers = [
                (node, remedy) for node in sample for remedy in workspace.explain(node.id).remedies
            ]
            failed = 0
            workspace.optimize(["fold-constants"])
            gone = {node for node in nodes if not node.alive}
            workspace.optimize(["fold-constants", "inline-ifs"])
            gone |= {node for node in nodes if node.kind == "If"} - survivors(
                workspace.stepper.model
            )
            left = workspace.node_count
            for node, remedy in offers:
                workspace.jump(0)
                workspace.stepper.set_options(remedy.steps)
                workspace.optimize(["fold-constants", "inline-ifs"])
                failed += (
                    node in survivors(workspace.stepper.model)
                    or left - workspace.node_count != remedy.folds
                )
            line(
                path.stem,
                len(nodes),
                len(foldable),
                len(gone ^ foldable),
                causeless,
                len(offers),
                failed,
            )
