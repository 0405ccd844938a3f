"""Serving the page, with Gradio's defaults changed wherever they would expose an image."""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Mount, Route

from lesion_demo import GRACE_SECONDS
from lesion_demo.catalogue import Catalogue
from lesion_demo.labelling import LabelTask, labelling
from lesion_demo.loopback import OwnPageOnly, is_loopback
from lesion_demo.page import HEAD, ROUTES, build_page
from lesion_demo.routes import STATIC, build_routes
from lesion_demo.visitors import VisitorStore, private_folder
from lesion_edge import UsageError

LOOPBACK = "127.0.0.1"
_MAX_WAITING = 64
# Gradio's routes that take or serve files. The page uses none of them.
_CLOSED = ("upload", "file", "component_server", "process_recording")
# A closed terminal sends SIGHUP, or SIGBREAK on Windows.
_STOPS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
# A theme's own fonts would be fetched from Google.
_THEME = gr.themes.Base(
    primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]
).set(body_text_color_subdued="*neutral_600", body_text_color_subdued_dark="*neutral_400")


def serve(
    host: str,
    port: int | None,
    models: Sequence[Path],
    examples: Path | None,
    browser: bool = False,
    grace_seconds: float = GRACE_SECONDS,
    task: LabelTask | None = None,
) -> None:
    """Until it is interrupted or terminated, or its terminal is closed."""
    if task and not is_loopback(host):
        raise UsageError(
            f"--label writes to disk and has no login, so it listens on {LOOPBACK} only; "
            "to label from another computer, forward the port with ssh -L"
        )
    for stop in _STOPS:
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, _interrupt_once)
    with suppress(KeyboardInterrupt), private_folder() as folder, ExitStack() as closing:
        os.environ["GRADIO_TEMP_DIR"] = str(folder / "gradio")
        catalogue, store = Catalogue.load(models, examples), VisitorStore(folder, grace_seconds)
        session = closing.enter_context(labelling(task, catalogue)) if task else None
        routes = Mount(f"/{ROUTES}", build_routes(catalogue, store, session))
        guards = [Middleware(OwnPageOnly)] if session else []
        closed = (Route(f"/gradio_api/{name}{{_:path}}", Response(None, 403)) for name in _CLOSED)
        page = build_page(catalogue, grace_seconds, bool(session)).queue(max_size=_MAX_WAITING)
        closing.callback(page.close, verbose=False)
        closing.callback(store.close)
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            inbrowser=browser,
            quiet=True,
            prevent_thread_lock=True,
            run_history=False,
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
            footer_links=[],
            theme=_THEME,
            css_paths=[STATIC / "style.css", STATIC / "editor.css"],
            head=HEAD,
            app_kwargs={"routes": [routes, *closed], "middleware": guards},
        )
        print(f"The demo is at {address} until you press Ctrl-C", flush=True)
        while True:
            time.sleep(1)


def serve_space(folder: Path) -> None:
    """Serve a staged folder. Only on Hugging Face does it listen beyond this computer."""
    host = "0.0.0.0" if os.environ.get("SPACE_ID") else LOOPBACK
    examples = folder / "examples"
    serve(host, None, sorted(folder.glob("models/*")), examples if examples.is_dir() else None)


def _interrupt_once(*_: object) -> None:
    """A second signal, which a closing terminal often sends, must not stop the deleting."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
