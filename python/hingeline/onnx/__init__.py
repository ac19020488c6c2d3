"""Linear models as ONNX graphs. Importing this module also teaches skl2onnx to convert them."""

from hingeline.extras import require

require("onnx", "onnx", "skl2onnx")

from hingeline.onnx.export import to_onnx  # noqa: E402

__all__ = ["to_onnx"]
