"""Objects' names, however they are spelt, also where only a file's name holds them."""

import re
import unicodedata
from pathlib import Path, PureWindowsPath

from lyatoolkit.core.constants import FilePath, Id

# The names that archives give their files. The group `name` is the object's.
ARCHIVE_FILES = [
    re.compile(r"hst_\d+_[a-z-]+_(?P<name>[^_]+)_.*cspec"),  # HASP
    re.compile(r"hst_(cos|stis)[a-z-]*_(?P<name>[^_]+?)(--\d+)?_.*cspec"),  # HSLA
    re.compile(r"hst_(?P<name>[^_]+?)(--\d+)?_aspec"),
    re.compile(r"hlsp_[^_]+_hst_[^_]+_(?P<name>[^_]+)_.*"),  # MAST's high-level products
    re.compile(r"(?P<name>.+)_coadd_[A-Za-z0-9]+_final_\w+"),  # the first HSLA
]
_ARM = re.compile(r"(?:^|[-_. ])(uvb|vis|nir|blue|red[lu]?|[fn]uv|g\d{3}[ml])(?=$|[-_. ])", re.IGNORECASE)
_SIGNS_IN_FILE_NAMES = {"P": "+", "M": "-", "D": "."}


def name_key(name: Id) -> str:
    """An object's name in capitals, without spaces or underscores, and with one encoding for each accent."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", str(name))).upper()


def loose_key(name: Id) -> str:
    """The same for spellings that differ more.

    Such are Mrk 106 and MRK-0106, PG 1116+215 and pg1116p215, or BR J0529-3526 and J0529-3526.
    A minus counts only between two numbers, and a plus always does, so PG1011-040 is not PG1011+040.
    """
    key = re.sub("[−–—]", "-", name_key(name))
    key = re.sub(r"(?<=\d)[PMD](?=\d)", lambda letter: _SIGNS_IN_FILE_NAMES[letter[0]], key)
    key = re.sub(r"(?<!\d)-|-(?!\d)|[\[\]]", "", key)
    key = re.sub(r"^\w*?J(?=\d{4,}(\.\d+)?[-+]\d)|^(?=\d{6}\.\d+[-+])", "J", key)  # the survey before a position
    key = re.sub(r"^(MKN|MARKARIAN)", "MRK", key)
    return re.sub(r"(?<=[A-Z])0+(?=\d+$)", "", key)  # the zeros that pad a catalogue's number


def file_stem(path: Path) -> str:
    """A file's name without its suffixes."""
    return Path(path.name.removesuffix(".gz")).stem


def is_archive_name(stem: str) -> bool:
    """Whether a file's name, without its suffixes, is one that an archive gives."""
    return any(pattern.fullmatch(stem) for pattern in ARCHIVE_FILES)


def name_in_file(path: Path) -> str:
    """The object that a file is named after, without what an archive or the name of an arm adds."""
    stem = file_stem(path)
    for pattern in ARCHIVE_FILES:
        found = pattern.fullmatch(stem)
        if found:
            return found["name"]
    name = _ARM.sub("", stem).strip("-_. ")
    if name == stem or any(letter.isdigit() for letter in name):
        return name
    return f"{folder_of(path).name}/{name}".rstrip("/")  # a word such as "spec" needs its folder to be a name


def folder_of(path: Path) -> Path:
    """The folder of a file's object, above any that only holds one arm."""
    folder = path.absolute().parent
    return folder.parent if _ARM.fullmatch(folder.name) else folder


def file_keys(path: FilePath) -> dict[str, str]:
    """A file's name, with and without its folder, whatever its case and whether or not it is gzipped."""
    named = PureWindowsPath(str(path).lower().removesuffix(".gz"))  # which takes either kind of slash
    return {"file": named.name, "folder_and_file": f"{named.parent.name}/{named.name}"}
