"""Frozen embeddings, cached by the image's content and the model's weights."""

import hashlib
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import torch
from torch import Tensor

from tams import processes
from tams.console import say
from tams.errors import TamsError
from tams.files import cache_folder
from tams.hardware import Hardware
from tams.models.inference import ReadPixels, feature_batches
from tams.models.network import Network

# Raise this when decoding or the network's arithmetic changes.
CACHE_VERSION = 1


class EmbeddingCache:
    """One SQLite file a model: runs can share it, and a killed one leaves only whole batches."""

    def __init__(self, network: Network, hardware: Hardware) -> None:
        self.network, self.hardware = network, hardware
        described = (CACHE_VERSION, network.image_size, hardware.precision, hardware.device.type)
        key = hashlib.sha256(repr((*described, network.mean.tolist(), network.std.tolist())).encode())
        head = set(network.head.parameters())
        for name, tensor in network.state_dict(keep_vars=True).items():
            if tensor not in head:
                key.update(name.encode())
                key.update(tensor.detach().cpu().contiguous().numpy().data)
        self.path: Path = cache_folder() / "embeddings" / f"{key.hexdigest()[:32]}.sqlite"

    def embed(self, digests: Sequence[str], read: ReadPixels, description: str) -> Tensor:
        """A row for each digest. `read` gives the pixels at positions in `digests`."""
        try:
            return self._embed(digests, read, description)
        except (OSError, sqlite3.OperationalError) as error:
            raise TamsError(
                f"Cannot use the cache in {cache_folder()}: {error}. Make room, or set XDG_CACHE_HOME "
                "to another folder, then repeat the command with --resume."
            ) from None
        except sqlite3.DatabaseError:
            say(f"The cache {self.path} is damaged, and is being rebuilt.")
            self.path.unlink(missing_ok=True)
            return self._embed(digests, read, description)

    def _embed(self, digests: Sequence[str], read: ReadPixels, description: str) -> Tensor:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=600)) as database:
            database.execute("PRAGMA synchronous = OFF")  # a power cut costs the cache at worst
            database.execute("CREATE TABLE IF NOT EXISTS embeddings (digest TEXT PRIMARY KEY, vector, checksum)")
            features = torch.zeros(len(digests), self.network.width)
            missing = processes.on_main(lambda: self._fill(database, digests, features))
            for rows, batch in feature_batches(self.network, read, missing, self.hardware, description):
                features[list(rows)] = batch
                vectors = [vector.numpy().tobytes() for vector in batch]
                with database:
                    database.executemany(
                        "INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)",
                        [(digests[row], data, zlib.crc32(data)) for row, data in zip(rows, vectors, strict=True)],
                    )
        return processes.add_up(features)

    @staticmethod
    def _fill(database: sqlite3.Connection, digests: Sequence[str], features: Tensor) -> list[int]:
        """Copy what is cached and intact into `features`, and return the other rows."""
        missing = []
        for row, digest in enumerate(digests):
            query = "SELECT vector, checksum FROM embeddings WHERE digest = ?"
            data, checksum = database.execute(query, (digest,)).fetchone() or (None, None)
            if isinstance(data, bytes) and len(data) == features[row].nbytes and zlib.crc32(data) == checksum:
                features[row] = torch.frombuffer(bytearray(data), dtype=torch.float32)
            else:
                missing.append(row)
        return missing
