"""The page's layout. Each part is a template, which the script of the same name brings to life."""

from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from lesion_demo import markup, models_view
from lesion_demo.batch_view import COLUMNS
from lesion_demo.catalogue import Catalogue, Model
from lesion_demo.preview import Preview
from lesion_demo.protocol import MAX_BATCH_FILES, MAX_FILE_MB
from lesion_demo.routes import STATIC
from lesion_edge import Size, decode

ROUTES = "lesion"
# All at once, and while Gradio's own scripts load.
HEAD = "".join(
    f'<link rel="modulepreload" href="{ROUTES}/static/{path.name}">' for path in STATIC.glob("*.js")
)
_THUMBNAIL_SIDE = 160


def build_page(catalogue: Catalogue, grace_seconds: float, is_labelling: bool) -> gr.Blocks:
    examples = [(key, path, _thumbnail(path)) for key, path in catalogue.examples.items()]
    with gr.Blocks(title="lesion-toolkit", analytics_enabled=False, fill_width=True) as page:
        _part(
            "page", grace_seconds=grace_seconds, max_file_mb=MAX_FILE_MB, is_labelling=is_labelling
        )
        if is_labelling:
            with gr.Tab("Label"):
                _part("label")
        with gr.Tab("Compare"):
            _part("compare", examples=examples)
        with gr.Tab("Inside"):
            _part("stages")
        with gr.Tab("Batch"):
            _part("batch", models=catalogue.models, columns=COLUMNS, max_files=MAX_BATCH_FILES)
        with gr.Tab("Models") as tab:
            _models_tab(tab, [*catalogue.models, *catalogue.prompt_models])
    return page


def _models_tab(tab: gr.Tab, models: Sequence[Model]) -> None:
    overview = _html(models_view.render(models), "models")
    again = gr.Button("Time them again", size="md", elem_id="time-again")
    gr.on(
        [tab.select, again.click],
        lambda: models_view.render(models, is_timed=True),
        outputs=overview,
        show_progress="minimal",
        api_name="models",
    )
    for model in models:
        if model.card:
            with gr.Accordion(f"{model.name}: accuracy and limits", open=False):
                gr.Markdown(model.card.read_text("utf-8", "replace"))


def _part(name: str, **values: object) -> None:
    script = f"new URL('{ROUTES}/static/{name}.js', document.baseURI)"
    mount = f"import({script}).then((part) => part.mount(element))"
    _html(markup.render(name, **values), name, mount)


def _html(value: str, name: str, script: str | None = None) -> gr.HTML:
    return gr.HTML(
        value, js_on_load=script, apply_default_css=False, elem_classes="own", elem_id=name
    )


def _thumbnail(path: Path) -> str:
    return Preview(decode(path, Size(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)), _THUMBNAIL_SIDE).url
