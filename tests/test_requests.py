"""What is refused before a row is read."""

import pandas as pd
import pytest

from neuromine import NeuromineError


@pytest.mark.parametrize("engine", ["local", "sql"])
def test_a_nested_frame_needs_a_name(mine, engine):
    rows = pd.DataFrame({"id": [1, 2], "y": [0, 1]})
    with pytest.raises(NeuromineError, match="Name the nested table"):
        mine.train("m", rows, "y", nested=rows, engine=engine, progress=False)
