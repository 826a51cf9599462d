"""Which files of a folder or a ZIP hold items, and which class each one's place gives it."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath

from openworld.encoders.choices import INSPECTION
from openworld.errors import OpenWorldError
from openworld.readers.source import Source, format_by_suffix
from openworld.readers.spelling import read_name
from openworld.wording import counted

_TABULAR = {"csv", "jsonl", "json", "parquet", "xlsx", "npy"}
_FORMATS = {
    "image": {"image", "npy"},
    "signal": {"wav", *_TABULAR},
    "text": {"auto", "lines", *_TABULAR},
    "log": {"auto", "lines", "jsonl"},
}
_SPLIT = r"(seg_)?(train(ing)?|test(ing)?|val|valid(ation)?|dev|eval)([ _-]?(set|data|images))?"
_PART = re.compile(rf"{_SPLIT}|data|images|imgs?")
_MASKS = re.compile(r"ground[ _-]?truth|gt|masks?|annotations?")
_MASK_NAME = re.compile(r"(.+)[_-](mask|gt|label)")
_GOOD = re.compile(r"good|ok|normal|(.+_)?free")  # what inspection sets call parts without a defect

Folders = tuple[str, ...]


def members(folder: Source, kind: str | None) -> Iterator[Source]:
    """The files that can hold items of this kind, each named by its path in the folder. A note counts the others."""
    with ExitStack() as stack:
        if folder.path and folder.path.is_dir():
            files, wrapper = list(_on_disk(folder, folder.path)), ""
        else:
            files, wrapper = _in_zip(folder, stack.enter_context(zipfile.ZipFile(stack.enter_context(folder.open()))))
        folder.class_name = read_name(wrapper.rstrip("/"), "label")
        files.sort(key=lambda file: file.name)
        data = _for_kind(files, kind)
        tree = _tree(data)
        masks = _masks(data, tree)
        others = sorted({*files} - {*data}, key=lambda file: file.name)
        _note(folder, "files of other kinds", "Passed over {} of another kind", others)
        _note(folder, "masks", "Passed over {} holding masks", [file for file in data if file in masks])
        data = [file for file in data if file not in masks]
        no_class = "" if _GOOD.fullmatch(wrapper.rstrip("/").lower()) else wrapper
        for file in data:
            file.class_name = _class_of(_folders(file.name.removeprefix(no_class)), tree)
        if _is_inspection_set(data, has_masks=bool(masks)):
            folder.encoder = INSPECTION
        for done, file in enumerate(data):
            if kind != "log" and file.name.lower().endswith((".txt", ".txt.gz")) and file.format == "auto":
                file.format = "document"
            file.notes, folder.members_read = folder.notes, done / len(data)
            yield file


def _note(folder: Source, topic: str, wording: str, files: Sequence[Source]) -> None:
    if files:
        folder.notes[topic] = f"{wording.format(counted(len(files), 'file'))}, such as {files[0].name}."


def _on_disk(folder: Source, root: Path) -> Iterator[Source]:
    # Class folders are often links, so the first level follows them; deeper ones could loop.
    for entry in root.iterdir():
        for path in entry.rglob("*") if entry.is_dir() else [entry]:
            if path.is_file():
                yield Source.from_path(path, folder.options, path.relative_to(root).as_posix())


def _in_zip(folder: Source, archive: zipfile.ZipFile) -> tuple[list[Source], str]:
    """Zipping a folder wraps its contents in one more, which need not be a class. Returns it if names keep it."""
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in entries):
        raise OpenWorldError(f"{folder.name} is protected by a password. Unpack it first.")
    paths = [entry.filename for entry in entries if _is_data(entry.filename)]
    tops = {path.partition("/")[0] for path in paths}
    wrapper = f"{tops.pop()}/" if len(tops) == 1 else ""
    cut = wrapper if any(path.count("/") > 1 for path in paths) else ""
    files = [
        Source(each.filename.removeprefix(cut), partial(archive.open, each), folder.options, size=each.file_size)
        for each in entries
    ]
    return files, "" if cut else wrapper


def _is_data(name: str) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in name.split("/"))
    return not hidden and "." in name.rpartition("/")[2] and format_by_suffix(name) not in (None, "folder")


def _for_kind(files: list[Source], kind: str | None) -> list[Source]:
    """Leaves out what lies beside the data, such as the README and the index of a photo folder."""
    files = [file for file in files if _is_data(file.name)]
    commonest = {format for format, _ in Counter(file.format for file in files).most_common(1)}
    wanted = commonest if kind is None else _FORMATS.get(kind, _TABULAR)
    return [file for file in files if file.format in wanted]


def _folders(name: str) -> Folders:
    return tuple(name.split("/")[:-1])


def _tree(files: Sequence[Source]) -> dict[Folders, set[str]]:
    """Each folder's subfolders, in lower case."""
    tree = defaultdict(set)
    for path in {_folders(file.name) for file in files}:
        for depth, name in enumerate(path):
            tree[path[:depth]].add(name.lower())
    return tree


def _is_split(names: set[str]) -> bool:
    """Whether sibling folders are the parts of a data set. Beside `car`, `train` is a class."""
    parts = {name for name in names if _PART.fullmatch(name)}
    return bool(parts) and all(_MASKS.fullmatch(name) for name in names - parts)


def _class_of(path: Folders, tree: dict[Folders, set[str]]) -> str | None:
    """The first folder after one such as train or images, or else the topmost."""
    is_part = [_is_split(tree[path[:depth]]) for depth in range(len(path))]
    first = is_part.index(True) if any(is_part) else 0
    depth = next((depth for depth in (*range(first, len(path)), *range(first)) if not is_part[depth]), None)
    return None if depth is None else read_name(path[depth], "label")


def _is_inspection_set(files: Sequence[Source], *, has_masks: bool) -> bool:
    """Good parts, with masks of the defects or with nothing but good parts to train on."""
    photos = [file for file in files if file.format == "image"]
    good = {file for file in photos if _GOOD.fullmatch(str(file.class_name).lower())}
    training = {file for file in photos if "train" in _folders(file.name.lower())} or {*photos}
    return bool(good) and (has_masks or training <= good)


def _masks(files: Sequence[Source], tree: dict[Folders, set[str]]) -> set[Source]:
    """Images in a folder such as ground_truth, x_mask.png beside x.jpg, and x.png where each PNG has such a twin."""
    images = {file: PurePosixPath(file.name.lower()) for file in files if file.format == "image"}
    stems = {str(path.with_suffix("")) for path in images.values()}
    jpegs = {path.with_suffix(".png") for path in images.values() if path.suffix in (".jpg", ".jpeg")}
    with_own_pngs = {path.parent for path in images.values() if path.suffix == ".png" and path not in jpegs}

    def is_mask(file: Source) -> bool:
        image, path = images[file], _folders(file.name)
        named = _MASK_NAME.fullmatch(str(image.with_suffix("")))
        in_folder = any(  # beside other classes, `mask` is one too
            _MASKS.fullmatch(name) and (not name.startswith("mask") or _is_split(tree[path[:depth]]))
            for depth, name in enumerate(image.parent.parts)
        )
        return in_folder or bool(named and named[1] in stems) or (image in jpegs and image.parent not in with_own_pngs)

    return set(filter(is_mask, images))
