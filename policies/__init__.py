"""The policy file, and the shipped policies."""

import os

# Unless it finds this as it loads, onnxruntime keeps a device id and uploads each session's use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
