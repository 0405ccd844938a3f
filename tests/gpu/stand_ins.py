"""Stand-ins for the NVIDIA driver and for TensorRT's runtime. No kernel runs on a GPU here."""

import ctypes
import inspect
import subprocess
import threading
from collections import Counter
from itertools import count
from types import SimpleNamespace

import numpy as np
import onnx.parser
import onnxruntime

NO_DEVICE, INVALID_VALUE, INVALID_CONTEXT, CAPTURE_INVALIDATED = 100, 1, 201, 901
_WITHOUT_CONTEXT = ("cuInit", "cuDevice", "cuDriver", "cuCtx")
_LIBRARY = """
void *(*lookup)(const char *);
int cuGetProcAddress_v2(const char *name, void **found) { *found = lookup(name); return 0; }
"""


def squaring(*shape):
    """A graph that gives the square of x as `y`, and its negative as `features`."""
    tensor = f"float{list(shape)}"
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18]>
        squaring ({tensor} x) => ({tensor} y, {tensor} features) {{
            y = Mul(x, x)
            features = Neg(x)
        }}
    """).SerializeToString()


def _put(address, value, kind=ctypes.c_size_t):
    kind.from_address(address).value = value


class StandInDriver:
    """`libcuda` as the real `cuda-bindings` calls it, with the rules that a runner could break.

    Work on a stream happens only when it is synchronised. Calls need a current context, and copies
    need memory of the right kind and size. Captured work is recorded, not run.
    """

    def __init__(self, folder):
        self.live, self._handles, self._thread = {}, count(1), threading.local()
        self.reset()
        self._functions = {
            name.encode(): self._exported(name) for name in dir(self) if name.startswith("cu")
        }
        path = folder / "stand-in-driver.so"
        compile_ = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
        subprocess.run(compile_, input=_LIBRARY, text=True, check=True)
        self.library = ctypes.CDLL(str(path))
        self._lookup = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(
            lambda name: ctypes.cast(self._functions.get(name), ctypes.c_void_p).value
        )
        pointer = ctypes.c_void_p.in_dll(self.library, "lookup")
        pointer.value = ctypes.cast(self._lookup, ctypes.c_void_p).value

    def reset(self, has_gpu=True):
        self.has_gpu, self.gpu, self.capability, self.version = has_gpu, "Stand-in GPU", 87, 13000
        self.calls, self.downloaded = Counter(), 0

    def launch(self, stream, work):
        stream = self.live[stream]
        (stream.queue if stream.captured is None else stream.captured).append(work)

    def _exported(self, name):
        method = getattr(self, name)

        def function(*arguments):
            self.calls[name] += 1
            if not (name.startswith(_WITHOUT_CONTEXT) or getattr(self._thread, "depth", 0)):
                return INVALID_CONTEXT
            try:
                return method(*arguments) or 0
            except KeyError:
                return INVALID_VALUE

        arguments = [ctypes.c_size_t] * len(inspect.signature(method).parameters)
        return ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(function)

    def _create(self, out, **fields):
        self.live[handle := next(self._handles)] = SimpleNamespace(**fields)
        _put(out, handle)

    def _allocate(self, out, size, kind):
        memory = np.full(size, 0xFF, np.uint8)
        self.live[memory.ctypes.data] = SimpleNamespace(memory=memory, kind=kind)
        _put(out, memory.ctypes.data)

    def _destroy(self, handle):
        del self.live[handle]

    def _copy(self, kinds, target, source, size, stream):
        ends = self.live[target], self.live[source]
        if [(end.kind, end.memory.size) for end in ends] != [(kind, size) for kind in kinds]:
            return INVALID_VALUE

        def copy():
            self.downloaded += size * (kinds[0] == "pinned")
            ends[0].memory[:] = ends[1].memory

        return self.launch(stream, copy)

    cuMemFree = cuMemFreeHost = cuStreamDestroy = cuGraphDestroy = cuGraphExecDestroy = _destroy

    def cuInit(self):
        return 0 if self.has_gpu else NO_DEVICE

    def cuDriverGetVersion(self, out):
        _put(out, self.version, ctypes.c_int)

    def cuDeviceGet(self, out):
        _put(out, 0, ctypes.c_int)

    def cuDeviceGetName(self, out):
        ctypes.memmove(out, self.gpu.encode(), len(self.gpu) + 1)

    def cuDeviceGetAttribute(self, out, attribute):
        parts = dict(zip((75, 76), divmod(self.capability, 10), strict=True))
        _put(out, parts[attribute & 0xFFFFFFFF], ctypes.c_int)

    def cuDevicePrimaryCtxRetain(self, out):
        _put(out, 1)

    def cuCtxPushCurrent(self):
        self._thread.depth = getattr(self._thread, "depth", 0) + 1

    def cuCtxPopCurrent(self):
        self._thread.depth -= 1

    def cuMemAlloc(self, out, size):
        self._allocate(out, size, "device")

    def cuMemHostAlloc(self, out, size):
        self._allocate(out, size, "pinned")

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        return self._copy(("device", "pinned"), target, source, size, stream)

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        return self._copy(("pinned", "device"), target, source, size, stream)

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        return self._copy(("device", "device"), target, source, size, stream)

    def cuStreamCreate(self, out):
        self._create(out, queue=[], captured=None, is_spoilt=False)

    def cuStreamSynchronize(self, handle):
        stream = self.live[handle]
        while stream.queue:
            stream.queue.pop(0)()
        return 0 if stream.captured is None else CAPTURE_INVALIDATED

    def cuStreamBeginCapture(self, handle):
        self.live[handle].captured = []

    def cuStreamEndCapture(self, handle, out):
        stream = self.live[handle]
        work, stream.captured = stream.captured, None
        return CAPTURE_INVALIDATED if stream.is_spoilt else self._create(out, work=work)

    def cuGraphInstantiateWithFlags(self, out, graph):
        self._create(out, work=self.live[graph].work)

    def cuGraphLaunch(self, graph, stream):
        self.live[stream].queue.extend(self.live[graph].work)


class StandInTensorRT:
    """The `tensorrt` module. An engine is an ONNX graph, which ONNX Runtime runs on the CPU."""

    __version__ = "10.3.0"
    ILogger, TensorIOMode = object, SimpleNamespace(INPUT="input", OUTPUT="output")

    def __init__(self, driver):
        self.driver, self.damage = driver, lambda outputs: outputs
        self.can_run = self.can_be_captured = True
        self.contexts, self.clock, self.seconds_for = 0, 0, lambda plan: 1

    def Runtime(self, logger):
        return self

    def deserialize_cuda_engine(self, plan):
        try:
            return StandInEngine(self, plan)
        except onnxruntime.capi.onnxruntime_pybind11_state.InvalidProtobuf:
            return None

    def context_for(self, engine):
        return StandInContext(engine)

    def nptype(self, dtype):
        return {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}[dtype]


class StandInEngine:
    def __init__(self, trt, plan):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # That rewrite is ONNX Runtime's own, and ruins biases when the scales are FP16.
        self.trt, as_written = trt, ["WeightBiasQuantization"]
        self.session = onnxruntime.InferenceSession(plan, options, disabled_optimizers=as_written)
        self.seconds = trt.seconds_for(plan)
        self.inputs = [tensor.name for tensor in self.session.get_inputs()]
        self.tensors = {t.name: t for t in self.session.get_inputs() + self.session.get_outputs()}
        self.num_io_tensors = len(self.tensors)

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_shape(self, name):
        return self.tensors[name].shape

    def get_tensor_dtype(self, name):
        return self.tensors[name].type

    def get_tensor_mode(self, name):
        return "input" if name in self.inputs else "output"

    def create_execution_context(self):
        self.trt.contexts += 1
        return self.trt.context_for(self)


class StandInContext:
    def __init__(self, engine):
        self.engine, self.arrays, self.has_run = engine, {}, False

    def set_tensor_address(self, name, address):
        trt, tensor = self.engine.trt, self.engine.tensors[name]
        memory = trt.driver.live[address].memory
        self.arrays[name] = memory.view(trt.nptype(tensor.type)).reshape(tensor.shape)

    def execute_async_v3(self, stream_handle):
        trt = self.engine.trt
        stream = trt.driver.live[stream_handle]
        if stream.captured is not None and not (trt.can_be_captured and self.has_run):
            stream.is_spoilt = True
            return False
        self.has_run = True
        trt.driver.launch(stream_handle, self._run)
        return trt.can_run

    def _run(self):
        engine = self.engine
        engine.trt.clock += engine.seconds
        names = [name for name in self.arrays if name not in engine.inputs]
        outputs = engine.session.run(names, {name: self.arrays[name] for name in engine.inputs})
        for name, array in engine.trt.damage(dict(zip(names, outputs, strict=True))).items():
            self.arrays[name][...] = array
