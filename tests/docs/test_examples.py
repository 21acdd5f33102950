"""The manual's examples print what their pages say. `python -m tools.examples` renews a page."""

import pytest

from tools import examples

PAGE = """\
```python
raise AssertionError("a block with no output is only shown")
```

```python
x = 6
print(x * 7)
```

```output
41
```

```python
from matplotlib import pyplot

pyplot.plot([0, x])
```

![A line](line.png)
"""


@pytest.mark.parametrize("page", examples.pages(), ids=lambda page: page.stem)
def test_page_shows_what_its_examples_give(page):
    for example, printed, figure in examples.run(page):
        assert printed == (example["output"] or "")
        has_picture = bool(example["picture"]) and (page.parent / example["picture"]).exists()
        assert has_picture == (figure is not None)


def test_renewing_mends_an_output_and_draws_a_picture(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE)
    examples.renew(page)
    assert page.read_text() == PAGE.replace("41", "42")
    assert (tmp_path / "line.png").read_bytes().startswith(b"\x89PNG")
