import gzip
import io
import json
import os
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from recordings.files import TEST, TRAIN, X, Y, assert_as_the_estimator, idx, libsvm, saved, table, text
from scipy import sparse
from scipy.io import savemat, wavfile
from sklearn.datasets import dump_svmlight_file

from prizma.checkpoint import Reading
from prizma.host.scaling import Scaling
from prizma.recordings.gather import Recordings
from prizma.spec.config import Config


def test_several_files_in_several_formats(run, put):
    first = put("a.csv.gz", gzip.compress(text(table(slice(100))).encode()))
    second = put("b.npz", saved(np.savez_compressed, X=np.asfortranarray(X[100:200]), y=Y[100:200].astype(float)))
    assert_as_the_estimator(
        run, first, second, put("c", libsvm(slice(200, 300), zero_based=False)), "--test", "test.csv"
    )


@pytest.mark.parametrize("options", [{"zero_based": False}, {"zero_based": True, "comment": "a, b"}])
def test_libsvm(run, put, options):
    assert_as_the_estimator(run, put("a", libsvm(TRAIN, **options)), "--test", put("b", libsvm(TEST, **options)))


def test_archives_that_hold_their_own_test_rows(run, put):
    assert_as_the_estimator(run, put("a.npz", saved(np.savez, X=X, y=Y, is_test=np.arange(400) >= 300)))
    keras = saved(np.savez, x_train=X[TRAIN], y_train=Y[TRAIN], x_test=X[TEST], y_test=Y[TEST])
    assert_as_the_estimator(run, put("b.npz", keras))


def test_idx(run, put):
    put("a-labels-idx1-ubyte", idx(Y[TRAIN].astype("u1"), 8))
    images = put("a-images-idx3-ubyte", idx(X[TRAIN].reshape(-1, 5, 1).astype(">f8"), 14))
    assert_as_the_estimator(run, images, "--test", "test.csv")
    assert "would overwrite" in run(images, "--save", "a-labels-idx1-ubyte", fails=True)


def test_npy_is_a_table_with_no_header(run, put):
    rows = np.column_stack([X, Y])
    assert_as_the_estimator(run, put("a.npy", saved(np.save, rows[TRAIN])), "--test", "test.csv")
    gap = put("b.npy", saved(np.save, np.vstack([rows[TRAIN], [1, np.nan, 1, 1, 1, 1]])))
    assert "row 301, column 2 is nan" in run(gap, fails=True)
    assert_as_the_estimator(run, gap, "--gaps", "skip", "--test", "test.csv")


def test_arff(run, put):
    attributes = "".join(f"@ATTRIBUTE '{name} x'\tREAL\n" for name in "abcde")
    head = f"% Notes\n@RELATION r\n@attribute at date 'HH:mm'\n{attributes}@attribute pose {{0, 1, 2}}\n\n@data\n"
    a, b = (head + text(["'10:30'", *row] for row in table(part)[1:]) for part in (TRAIN, TEST))
    words = put("a.arff", a + "% A gap\n?,1,?,3,4,5,1\n"), "--ignore", "at", "--test", put("b.arff", b)
    assert "row 313, column 3 ('b x') is empty" in run(*words, fails=True)
    assert_as_the_estimator(run, *words, "--gaps", "skip")


def test_standard_input_and_pipes(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text(table()).encode()))))
    reader, writer = os.pipe()
    os.write(writer, text(table(TEST)).encode())
    os.close(writer)
    assert_as_the_estimator(run, "-", "--test", f"/dev/fd/{reader}")
    os.close(reader)


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")


OTHER_FORMATS = {
    "Excel .xlsx": saved(workbook),
    "Parquet": b"PAR1\x15\x04",
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "MATLAB": saved(savemat, {"X": X}),
    "WAV": saved(wavfile.write, 8000, X),
    "JSON": json.dumps(X.tolist()).encode(),
    "UTF-16": text(table()).encode("utf-16"),
    "binary data": np.arange(9, 99, dtype="<i4").tobytes(),
}


@pytest.mark.parametrize("kind", OTHER_FORMATS)
def test_a_format_that_is_not_read_is_named(run, put, kind):
    assert kind in run(put("a.csv", OTHER_FORMATS[kind]), fails=True)


def test_libsvm_with_a_gap_and_a_cut_last_line(run, put):
    name = put("a", libsvm(TRAIN, zero_based=False) + b"1 1:nan 2:1\n2 1:0.5 2:")
    assert "--gaps skip" in run(name, fails=True)
    assert_as_the_estimator(run, name, "--gaps", "skip", "--test", "test.csv")


def test_wide_sparse_rows_are_never_held_whole(put):
    rows = sparse.random(3000, 4096, 0.002, "csr", random_state=0).multiply(1000).rint()
    name = put("a", saved(lambda file: dump_svmlight_file(rows, np.arange(3000) % 2, file)))
    config = Config.preset("sensor", features=4096, classes=2)
    tracemalloc.start()
    with Recordings.read([Path(name)], [], Reading()) as recordings:
        scaling = Scaling.from_strips(config, recordings.calibration_strips())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.toarray().nbytes / 2
    assert np.array_equal(scaling.unit, Scaling.calibrate(config, rows.toarray()).unit)
