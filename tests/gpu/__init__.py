"""The GPU backends on stand-ins for the driver and for TensorRT, and on a real GPU if asked."""
