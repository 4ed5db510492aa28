import pytest

from viaspace.reading.text import decoded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["t,é\n1,2\n", '"Größe µM" = "A"', "Voë Tärä-Goçrödâ,0,12\n" * 4, "k = 1", ""]
)
def test_short_texts_keep_their_accents(text, encoding):
    assert decoded(text.encode(encoding), "file") == text
