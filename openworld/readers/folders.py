"""Which files of a folder or a ZIP hold items, and which class each one's place gives it."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath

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
_SPLIT = re.compile(r"(seg_)?(train(ing)?|test(ing)?|val|valid(ation)?|dev|eval)([ _-]?(set|data|images))?")
_MASKS = re.compile(r"ground[ _-]?truth|gt|masks?|annotations?")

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
        _note(
            folder,
            "files of other kinds",
            "Passed over {} of another kind",
            sorted({*files} - {*data}, key=lambda file: file.name),
        )
        _note(folder, "masks", "Passed over {} holding masks", [file for file in data if file in masks])
        data = [file for file in data if file not in masks]
        for done, file in enumerate(data):
            file.class_name = _class_of(_folders(file.name.removeprefix(wrapper)), tree)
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
                name, size = path.relative_to(root).as_posix(), path.stat().st_size
                yield Source(name, partial(Path.open, path, "rb"), folder.options, size=size, path=path)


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
    parts = {name for name in names if _SPLIT.fullmatch(name)}
    return bool(parts) and all(_MASKS.fullmatch(name) for name in names - parts)


def _class_of(path: Folders, tree: dict[Folders, set[str]]) -> str | None:
    """The folder below train or test, or else the topmost."""
    splits = [depth for depth in range(len(path)) if _is_split(tree[path[:depth]])]
    names = [*path[splits[0] + 1 :], *path[: splits[0]]] if splits else path
    return read_name(names[0], "label") if names else None


def _masks(files: Sequence[Source], tree: dict[Folders, set[str]]) -> set[Source]:
    """Images in a folder such as ground_truth beside train and test, and x_mask.png or x.png beside x.jpg."""
    images = {file: PurePosixPath(file.name.lower()) for file in files if file.format == "image"}
    stems = {str(path.with_suffix("")) for path in images.values()}
    jpegs = {str(path.with_suffix("")) for path in images.values() if path.suffix in (".jpg", ".jpeg")}

    def is_mask(file: Source) -> bool:
        stem, path = str(images[file].with_suffix("")), _folders(file.name)
        named = stem.endswith("_mask") and stem.removesuffix("_mask") in stems
        beside = (tree[path[:depth]] for depth, name in enumerate(path) if _MASKS.fullmatch(name.lower()))
        in_folder = any(_is_split(names) or "images" in names for names in beside)
        return named or in_folder or (images[file].suffix == ".png" and stem in jpegs)

    return set(filter(is_mask, images))
