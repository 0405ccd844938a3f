"""A labelling session: a folder of photos, the data set that they go to, and its models."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lesion_demo.catalogue import Catalogue
from lesion_demo.editing import Canvas, describe_classes, describe_label
from lesion_demo.label_queue import Queue
from lesion_demo.label_training import Training, can_train
from lesion_demo.protocol import EditedLabel, Refusal
from lesion_edge import ImageError, Region, ReviewedSet, Segmenter, UsageError, find_photos
from lesion_edge.commands import locked, note, write_atomically

MIN_TO_TRAIN = 2
_MODELS, _ROUND = "models", "round-"
_CHOICE_FILE = ".pre-label-model"


class LabelTask(NamedTuple):
    photos: Path
    out: Path
    train_options: Sequence[str] = ()


class Labelling:
    """Threads may share it."""

    def __init__(self, task: LabelTask, paths: Sequence[Path], catalogue: Catalogue) -> None:
        self.task, self.can_train = task, can_train()
        self._data, self._lock = ReviewedSet(task.out, task.photos, paths), threading.RLock()
        self.queue = Queue(task.photos, paths)
        self._mark_saved()
        self.training: Training | None = None
        self.models = {model.name: model.segmenter.folder for model in catalogue.models}
        self.models |= {folder.name: folder for folder in self._rounds().values()}
        choice = catalogue.preferred.name
        with suppress(FileNotFoundError):
            stored = (task.out / _CHOICE_FILE).read_text("utf-8")
            choice = stored if stored in ("", *self.models) else choice
        self._use(choice)

    def choose_model(self, name: str) -> None:
        """No name means no pre-labels."""
        if name not in ("", *self.models):
            raise Refusal(f"The demo no longer has the model {name}: reload the page.")
        with self._lock:
            self._use(name)
            write_atomically(self.task.out / _CHOICE_FILE, name.encode())

    def open(self, photo_id: str) -> dict[str, object]:
        """What was accepted for the photo, or else its pre-label."""
        path = self.queue.photo(photo_id).path
        with self._lock:
            regions, source = self._data.read(path), "Reviewed"
            model, name = self._model, self.model_name
        if regions is None:
            regions, source = self._pre_label(model, name, path) if model else ([], "")
        return describe_label(regions, self._data.classes) | {"source": source}

    def accept(self, canvas: Canvas, label: EditedLabel) -> None:
        photo = self.queue.photo(label.photo.id)
        with self._lock:
            self._data.save(photo.path, canvas.regions(label.lesions, self._data.classes))
            self._mark_saved()  # with any copies of it
            self.queue.mark_reviewed([photo])

    def add_class(self, name: str) -> dict[str, object]:
        with self._lock:
            added = self._data.class_named(name)
            return {"value": added.value, "classes": describe_classes(self._data.classes)}

    def train(self) -> None:
        with self._lock:
            if self.training and self.training.is_running:
                return
            out = self.task.out / _MODELS / f"{_ROUND}{max(self._rounds(), default=0) + 1}"
            keep = ["--keep-classes"] if len(self._data.classes) > 1 else []
            arguments = [str(self.task.out.absolute()), *keep, *self.task.train_options]
            self.training = Training(arguments, out, lambda: self._adopt(out))

    def stop_training(self) -> None:
        if self.training:
            self.training.stop()

    def _mark_saved(self) -> None:
        self.queue.mark_reviewed([p for p in self.queue.waiting() if p.path in self._data])

    def _adopt(self, folder: Path) -> None:
        self.models = self.models | {folder.name: folder}
        self.choose_model(folder.name)

    def _use(self, name: str) -> None:
        self._model = Segmenter(self.models[name], threads=1) if name else None
        self.model_name = name
        self.queue.rank(self._model)

    def _rounds(self) -> dict[int, Path]:
        """The models that were trained here, by number."""
        folders = (self.task.out / _MODELS).glob(f"{_ROUND}*")
        numbers = {folder.name.removeprefix(_ROUND): folder for folder in folders}
        return dict(sorted((int(n), folder) for n, folder in numbers.items() if n.isdecimal()))

    def _pre_label(self, model: Segmenter, name: str, path: Path) -> tuple[list[Region], str]:
        try:
            result = model(path)
        except ImageError as error:
            return [], f"No pre-label from {name}: {error.reason}"
        with self._lock:
            # A model with one class, which calls it lesion, does not say which of the set's it is.
            is_generic = [each.name for each in result.classes] == ["lesion"]
            classes = {
                each: self._data.classes[0] if is_generic else self._data.class_named(each.name)
                for each in result.classes
            }
        regions = [replace(r, lesion_class=classes[r.lesion_class]) for r in result.regions]
        found = f"confidence {result.confidence:.2f}" if regions else "which found no lesion"
        return regions, f"Pre-labelled by {name}, {found}"


@contextmanager
def labelling(task: LabelTask, catalogue: Catalogue) -> Iterator[Labelling]:
    """As the only writer of the data set."""
    out = task.out.resolve()
    if task.photos.resolve().is_relative_to(out):
        raise UsageError(f"--out must not hold the photos, which stay as they are: {task.out}")
    found = find_photos(task.photos, lambda folder: note(f"{folder} cannot be read"), note)
    if not (paths := [path for path in found if not path.resolve().is_relative_to(out)]):
        raise UsageError(f"{task.photos}: no images found")
    with locked(task.out):
        session = Labelling(task, paths, catalogue)
        try:
            yield session
        finally:
            session.stop_training()
            session.queue.close()
