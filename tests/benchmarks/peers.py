"""peers.py TOOL MODEL OUT [KIND]: optimizes a model with another tool, in the peers' environment.

The tools are called through their functions: their commands spend much of the time on a report.
KIND is the model type that onnxruntime.transformers asks for.
"""

import sys


def onnxsim(source, target):
    import onnx
    from onnxsim import simplify

    onnx.save(simplify(source)[0], target)


def onnxslim(source, target):
    import onnx
    from onnxslim import slim

    onnx.save(slim(source), target)


def onnxscript(source, target):
    import onnx_ir
    from onnxscript.optimizer import optimize

    onnx_ir.save(optimize(_loaded(source)), target)


def optimize_for_ort(source, target):
    import onnx_ir
    from onnxscript.rewriter import ort_fusions

    model, _ = ort_fusions.optimize_for_ort(_loaded(source))
    onnx_ir.save(model, target)


def ort_transformers(source, target, kind):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(source, model_type=kind).save_model_to_file(target)


def _loaded(source):
    """With its weights, which would otherwise stay in a file beside the source."""
    import onnx_ir

    return onnx_ir.external_data.load_to_model(onnx_ir.load(source))


if __name__ == "__main__":
    tool, *arguments = sys.argv[1:]
    globals()[tool](*arguments)
