"""Reading the models of torch, ONNX and scikit-learn."""

from tqnn.models.importers._importers import import_model, read_model, read_onnx
