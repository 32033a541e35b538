"""Rows learned per CPU second on one core: the golden model beside scikit-learn's MLP, in one run."""

import time

from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from prizma import PrizmaClassifier
from prizma.golden_model.streams import joined, structured_permuted


def rate(make, rows, classes):
    """The best of three passes, after one to warm up."""
    seconds = []
    for _ in range(4):
        model, start = make(), time.process_time()
        model.partial_fit(*rows, classes=classes)
        seconds.append(time.process_time() - start)
    return len(rows.labels) / min(seconds[1:])


def compare(preset, **shape):
    stream = structured_permuted(1000, **shape)
    rows, classes, sample = joined(stream.train), range(stream.classes), stream.sample(2000, 0)
    ours = rate(lambda: PrizmaClassifier(preset).calibrate(sample), rows, classes)
    peer = rate(lambda: MLPClassifier((48,), "tanh", solver="sgd", batch_size=128), rows, classes)
    print(f"| `{preset}` | {len(rows.labels):,} x {stream.features} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.2f} |")


if __name__ == "__main__":
    print("| Preset | Rows | Golden model | MLP | Ratio |\n|---|---:|---:|---:|---:|")
    with threadpool_limits(1):
        compare("paper", epochs=15)
        compare("paper")
        compare("sensor", features=32, classes=7)
        compare("image", features=784, classes=10, rows=2000)
