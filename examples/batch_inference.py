"""Classifies many digits on a Dask cluster, with one pickled session for all its workers.

    python batch_inference.py digits/digits.onnx images.npy

Without `--scheduler`, it starts two worker processes on this machine.
"""

import argparse
from pathlib import Path

import numpy as np
from distributed import Client

import glassine

BATCH = 256


def classify(images: np.ndarray, session: glassine.InferenceSession) -> np.ndarray:
    return session.run(["digit"], {"image": images})[0]


def classify_all(
    client: Client, session: glassine.InferenceSession, images: np.ndarray
) -> np.ndarray:
    # Sent once, so that each worker opens the model once, and not for every batch.
    shared = client.scatter(session, broadcast=True)
    batches = client.scatter([images[i : i + BATCH] for i in range(0, len(images), BATCH)])
    return np.concatenate(client.gather(client.map(classify, batches, session=shared)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies many digits on a Dask cluster.")
    parser.add_argument("model", type=Path)
    parser.add_argument("images", help="an .npy file of shape [n, 1, 8, 8]")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    args = parser.parse_args()

    # As bytes, so that the workers need not share this machine's files.
    session = glassine.InferenceSession(args.model.read_bytes(), threads=1)
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(args.scheduler) if args.scheduler else Client(**local) as client:
        print(*classify_all(client, session, np.load(args.images)))


if __name__ == "__main__":
    main()
