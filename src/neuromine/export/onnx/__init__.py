"""A model as an ONNX graph, from the source's columns to the prediction columns."""

from neuromine.errors import NeuromineError
from neuromine.model import Model


def onnx_bytes(model: Model, label: str) -> bytes:
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise NeuromineError(
            'Writing ONNX needs the onnx package. In neuromine\'s folder: pip install ".[onnx]"'
        ) from error
    from neuromine.export.onnx.scoring import scoring_graph

    return scoring_graph(model).serialized(label)
