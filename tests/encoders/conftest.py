import numpy as np
import pytest

from openworld.encoders import codec_for, create_encoder


class Fitted:
    """A kind's codec and a fitted encoder, used together as a world uses them."""

    def __init__(self, kind, items=(), labels=None, *, encoder=None, columns=None):
        self.codec = codec_for(kind)
        self.encoder, self.trained = create_encoder(kind, encoder, columns).fit(self.pack(items), labels)

    def pack(self, items):
        packed = self.codec.pack(items)
        assert packed.errors == {}
        return packed.contents

    def vectors(self, items):
        encoded = self.encoder.encode(self.pack(items))
        assert encoded.errors == {}
        return encoded.vectors

    def errors(self, items):
        return self.encoder.encode(self.pack(items)).errors

    def distance(self, one, other):
        return float(np.linalg.norm(np.subtract(*self.vectors([one, other]))))


@pytest.fixture(scope="session")
def fit():
    return Fitted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def refusal():
    """Why a codec refuses one item, having checked that the good items around it go through."""

    def reason(kind, good, bad):
        packed = codec_for(kind).pack([good, bad, good])
        assert list(packed.errors) == [1]
        assert packed.contents[0] == packed.contents[2]
        assert len(packed.contents[1].decode()) <= 10_000
        assert "\n" not in packed.errors[1]
        return packed.errors[1]

    return reason
