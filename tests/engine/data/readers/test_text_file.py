"""Decoding of text files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine.errors import InputError
from tests.support.readers import force_block_parsing, read_content


def test_null_bytes_do_not_join_digits():
    table = read_content(b"x,y\n1,2\n2,3\0\0\0\x004\n3,\0\0\x005\n4,6\0\0\n5,7\n")
    assert_array_equal(table.columns[1].values, [2, np.nan, np.nan, 6, 7])


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_undecodable_labels_remain_distinct(monkeypatch, encoding):
    force_block_parsing(monkeypatch)
    content = b"x,who\n" + b"1,a\x81\n2,a\x8d\n" * 50
    assert len(read_content(content, encoding=encoding).columns[1].labels) == 2


def test_detected_encoding_is_reported():
    assert read_content("x,µ\n1,2\n3,4\n".encode("utf-16-le")).resolved_options.encoding == "utf-16-le"


def test_utf_8_after_long_ascii_prefix_is_decoded():
    assert read_content("x,unit\n" + "1,m\n" * 60_000 + "2,µm\n").columns[1].labels == ("m", "µm")


def test_encoding_can_be_specified():
    assert read_content("x,Масса\n1,2\n".encode("cp1251"), encoding="cp1251").columns[1].name == "Масса"


@pytest.mark.parametrize(
    ("encoding", "expected_message"),
    [("klingon", "no known encoding"), ("hex", "no known encoding"), ("utf-16", "utf-16|encoding")],
)
def test_invalid_encoding_is_rejected(encoding, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_content("x,y\n1,2\n", encoding=encoding)
