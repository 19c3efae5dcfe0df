"""The lines of an OPB file that ask another question than its constraints do."""

import pytest

import threshproof as tp


def loaded(folder, lines):
    """Of the eight inputs, five meet the constraint: the four with x2, and x1 with x3."""
    path = folder / "m.opb"
    path.write_text(f"* #variable= 3 #constraint= 1\n{lines}\n+2 x1 +3 x2 +1 x3 >= 3 ;\n")
    return tp.load(path)


@pytest.mark.parametrize("start", ["* ", "*", "c ", "* c "])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p show 1 2 0", "a projection"),
        ("p  show x1 x2", "a projection"),
        ("p show 0", "a projection"),
        ("p show 1 2 3 4 0", "a projection"),
        ("ind 1 2 0", "a projection"),
        ("w 2 0.9", "a weight"),
        ("w -2 1", "a weight"),
        ("w ~x2 1/3", "a weight"),
        ("p weight 2 0.5 0", "a weight"),
        ("p weight", "a weight"),
        ("xor x1 x2 0", "an xor constraint"),
        ("MUST MULTIPLY BY 2**3", "a factor on the count"),
    ],
)
def test_a_comment_that_counters_obey_is_refused(tmp_path, start, line, cause):
    with pytest.raises(tp.InputError, match=f"m.opb: line 2: {cause}"):
        loaded(tmp_path, start + line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("min: +1 x3 -2 x1 x2 ;", "an objective"),
        ("max: 0 x1 +1 ~x2 ;", "an objective"),
        ("min: x1 ;", "an objective"),
        ("preserved: x1 x2 ;", "a projection"),
        ("* #variable= 3 #constraint= 2", "it announces 2 constraints, and has 1"),
    ],
)
def test_another_question_or_a_lost_constraint_is_refused(tmp_path, line, cause):
    with pytest.raises(tp.InputError, match=f"m.opb: line 2: {cause}"):
        loaded(tmp_path, line)


@pytest.mark.parametrize(
    "lines",
    [
        "* p show 3 1 2 0",
        "c ind 1 2 0\nc ind 3 0",
        "* w 2 1\n* p weight -2 1.0 0",
        "min: ;",
        "min: +0 x1 ;",
        "* w is the weight\n* independent of x1\n* show 3rd parties nothing",
    ],
)
def test_a_line_that_changes_nothing_is_read(tmp_path, lines):
    assert tp.bounds(loaded(tmp_path, lines))[1].count == (5, 5)
