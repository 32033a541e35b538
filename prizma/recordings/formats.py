"""Opens a file, and tells its format from the way that it starts."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prizma.errors import DataError
from prizma.recordings.libsvm import is_libsvm

_READ = {
    ".npz": rb"PK\x03\x04",
    ".npy": rb"\x93NUMPY",
    "WAV": rb"(?s)(RIFF|RIFX|RF64)....WAVE",
    "IDX": rb"\0\0[\x08\x09\x0b-\x0e]",
    "ARFF": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*)*+@relation\s",
}
_NOT_READ = {
    "UTF-16 or UTF-32 text": rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([\t-~]\0){8}|(\0[\t-~]){8}",
    "an Excel .xls workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1[\0-\x1f]",
    "Arrow or Feather": rb"ARROW1|FEA1",
    "HDF5": rb"\x89HDF",
    "a MATLAB .mat file": rb"MATLAB \d\.\d MAT-file",
    "FLAC, Ogg or MP3 audio": rb"fLaC|OggS|ID3[\2-\4]",
    "EDF or BDF": rb"0 {7}[ -~]{160}\d\d\.\d\d\.\d\d|\xffBIOSEMI",
    "an SQLite database": rb"SQLite format 3",
    "a Python pickle": rb"\x80[\2-\5]",
    "a PDF document": rb"%PDF-",
    "a PNG or JPEG image": rb"\x89PNG|\xff\xd8\xff",
    "a bzip2, xz, Zstandard or 7z archive": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf",
    "a tar archive": rb"(?s).{257}ustar",
    "JSON": rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{]|\[[^\]\n]*,[^\]\n]*\],?\s)',
    "XML or HTML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html)",
    "a Prizma checkpoint (which --resume takes)": rb"prizma checkpoint \d",
    "binary data": rb"[^\0\n]*\0",
}


def not_read(kind: str) -> DataError:
    return DataError(f"it is {kind}, which Prizma does not read as rows: convert it to CSV in UTF-8, or to .npz")


@contextmanager
def decompressed(file: Any) -> Iterator[Any]:
    file.seek(0)
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if zipped:
        with gzip.open(file) as content:
            yield content
    else:
        yield file


def format_of(file: Any) -> str:
    start = file.read(1 << 16)
    file.seek(0)
    for kind, pattern in (_READ | _NOT_READ).items():
        if re.match(pattern, start):
            if kind in _NOT_READ:
                raise not_read(kind)
            return kind
    return "LIBSVM" if is_libsvm(start) else "table"
