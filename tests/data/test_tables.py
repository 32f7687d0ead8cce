"""A table gives the same data however it was saved, or an error that names the cause."""

import re

import numpy as np
import pytest

CLEAN = "video,label,f1,f2\na,1,0.5,-2\na,1,1.5,3\nb,0,2.5,4\nc,0,3.5,5\n"
FEATURES = [[0.5, -2], [1.5, 3], [2.5, 4], [3.5, 5]]

SAVED = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "   "),
    "padded cells": lambda text: text.replace(",", " , "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r'"\1,\2"', text),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "empty rows": lambda text: "\n" + text.replace("\nb", "\n\n,,,\nb") + ",,,\n",
    "title": lambda text: "Export of May,,,\n\n" + text,
    "title with a quote": lambda text: '"Draft\n' + text,
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "trailing separators below line one": lambda text: text.replace("\n", ",\n").replace(
        ",\n", "\n", 1
    ),
    "typeset minus": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_table_is_saved_changes_nothing(read, form, header):
    data = read(SAVED[form](CLEAN if header else CLEAN.partition("\n")[2]))
    assert data.bags.features.tolist() == FEATURES
    assert data.ids == ("a", "b", "c")
    assert data.labels.tolist() == [[True], [False], [False]]
    assert data.feature_names == (("f1", "f2") if header else None)


def test_a_row_of_headings_above_the_header_is_skipped(read):
    assert read("About,About,Motion,Motion\n" + CLEAN).feature_names == ("f1", "f2")


def test_true_and_false_are_features_even_among_empty_rows(read):
    data = read("video,f1,f2\na,1,True\n\na,2,FALSE\n")
    assert data.bags.features.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5", "", "line 4, 'f1' is empty"),
        ("2.5", "nan", "line 4, 'f1' is 'nan'"),
        ("2.5", "inf", "line 4, 'f1' is 'inf'"),
        ("2.5", "#DIV/0!", "line 4, 'f1' is '#DIV/0!'"),
        ("2.5,4", '2.5,"1,066"', "line 4, 'f2' is '1,066'.*no thousands separator"),
        ("2.5,4", "2.5,4,7", "line 4 has more than the 4 values"),
        ("0.5,-2", "0.5,-2,7", "line 2 has more than the 4 values"),
        ("b,0,2.5,4", "b,0,2.5", "line 4, 'f2' is empty"),
        ("b,0", '"b,0', "quotation mark"),
        ("f1,f2", "f1", "header on line 1 has 3 names"),
        (CLEAN, "video,label,f1\n", "no rows"),
        (CLEAN, "", "no table"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(read, old, new, message):
    with pytest.raises(ValueError, match=f"shots.csv: .*{message}"):
        read(CLEAN.replace(old, new))


def test_a_long_line_far_down_is_reported_by_its_place_in_the_file(read):
    with pytest.raises(ValueError, match="line 303 has more"):
        read("Title\nvideo,f1,f2\n" + "a,0.5,1.5\n" * 300 + "a,1,2,3\n")


def test_a_point_among_decimal_commas_is_not_guessed_at(read):
    with pytest.raises(ValueError, match=r"line 3, 'f2' is '1\.066'"):
        read("video;f1;f2\na;0,5;900\na;1,5;1.066\n")


def test_one_plain_decimal_comma_settles_the_doubtful_ones(read):
    np.testing.assert_allclose(read("video;f1\na;1,066\na;0,5\n").bags.features, [[1.066], [0.5]])


def test_a_decimal_comma_holds_in_a_long_column_with_one_odd_cell(read):
    rows = ["a;0,25;1,5"] * 300_000 + ["b;\N{MINUS SIGN}0,5;1,5"]  # parsed in several parts
    data = read("\n".join(["video;f;g", *rows]))
    assert set(data.bags.features[:, 0].tolist()) == {0.25, -0.5}
