"""Seeded random bags, written by hand or by other libraries in each format of one file."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import milsri_jax as ms
from milsri_jax.pipeline.inputs import Inputs

IDS = ["007", "7", "=1+1", "<script>", "it's, here", "NA"]


def random_rows(seed):
    """Rows of instances, with a bag's not adjacent."""
    rng = np.random.default_rng(seed)
    bag = rng.permutation(np.repeat(range(len(IDS)), rng.integers(1, 6, len(IDS))))
    x = rng.normal(size=(len(bag), 3)).round(3) * (rng.random((len(bag), 3)) > 0.2)
    frame = pd.DataFrame({"video": np.array(IDS)[bag], "label": (bag + seed) % 2})
    return frame.join(pd.DataFrame(x, columns=[*"fgh"]))


def quoted(text):
    return "'" + text.replace("'", "\\'") + "'"


def flat_arff(frame, path):
    head = "% a comment\n@RELATION r\n  @Attribute 'my key' string\n"
    head += "".join(f"@attribute {name} REAL\n" for name in "fgh") + "@attribute y {0,1}\n\n@DATA\n"
    rows = (f"{quoted(r.video)}, {r.f},{r.g},{r.h},{r.label}\n" for r in frame.itertuples())
    path.write_text(head + "".join(rows), newline="\r\n")


def relational_arff(frame, path):
    lines = ["@relation r", "@attribute id string", "@attribute bag relational"]
    lines += [
        *(f"\t@attribute {n} numeric" for n in "fgh"),
        "  @end bag",
        "@attribute y {0,1}",
        "@data",
    ]
    for video, own in frame.groupby("video", sort=False):
        bag = "\\n".join(",".join(map(str, row)) for row in own[[*"fgh"]].to_numpy())
        lines.append(f'{quoted(video)},"{bag}",{own["label"].iloc[0]}')
    path.write_text("\n".join(lines))


def workbook(frame, path):
    book = openpyxl.Workbook()
    book.active.append(["These are notes", "and no table"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], list(frame), *frame.to_numpy().tolist()):
        sheet.append(row)
    for cell in sheet["A"]:
        cell.data_type = "s"
    book.save(path)


def parquet_of_lists(frame, path):
    embedded = frame[["video", "label"]].assign(embedding=frame[[*"fgh"]].to_numpy().tolist())
    embedded.astype({"video": "category", "label": bool}).set_index("video").to_parquet(path)


WRITERS = {
    "d.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "d.tsv": lambda frame, path: frame.to_csv(path, sep="\t", header=False, index=False),
    "d.parquet": lambda frame, path: frame.set_axis(frame.index**2).to_parquet(path),
    "lists.parquet": parquet_of_lists,
    "d.XLSX": workbook,
    "flat.arff": flat_arff,
    "relational.arff": relational_arff,
}


def assert_same(data, frame, ids=None):
    groups = [own for _, own in frame.groupby("video", sort=False)]
    assert list(data.ids) == (ids or [own["video"].iloc[0] for own in groups])
    assert data.bags.lengths.tolist() == [*map(len, groups)]
    assert data.labels.ravel().tolist() == [own["label"].iloc[0] > 0 for own in groups]
    np.testing.assert_allclose(data.bags.features, pd.concat(groups)[[*"fgh"]], rtol=1e-6)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("seed", range(4))
def test_every_table_gives_the_same_bags(tmp_path, name, seed):
    WRITERS[name](frame := random_rows(seed), tmp_path / name)
    assert_same(ms.load(tmp_path / name), frame)


def write_svm(frame, path, base):
    lines, bags = ["# a first line"], pd.factorize(frame["video"])[0]
    for number, (bag, row) in enumerate(zip(bags, frame.itertuples(), strict=True)):
        pairs = (f"{i}:{v}" for i, v in enumerate((row.f, row.g, row.h), base) if v)
        lines.append(f"{number}:{bag}:{2 * row.label - 1:+} {' '.join(pairs)} ")
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("base", [0, 1])
def test_svm_files_count_from_either_base_and_a_model_settles_missing_ends(tmp_path, base):
    frame, ids = random_rows(base), [*"012345"]
    data = ms.load(write_svm(frame, tmp_path / "d.svm", base))
    assert_same(data, frame, ids)
    sparse, model = frame.assign(f=0.0, h=0.0), Inputs.of(data)
    assert_same(ms.load(write_svm(sparse, tmp_path / "e.svm", base), model=model), sparse, ids)


@pytest.mark.parametrize("with_label_column", [True, False])
def test_a_cell_array_loses_only_a_column_of_labels(tmp_path, with_label_column):
    frame, cells = random_rows(0), np.empty((len(IDS), 2), object)
    for row, (_, own) in enumerate(frame.groupby("video", sort=False)):
        cells[row, 0] = own[[*"fgh", "label"][: 3 + with_label_column]].to_numpy()
        cells[row, 1] = own["label"].iloc[0]
    scipy.io.savemat(tmp_path / "d.mat", {"data": cells})
    assert_same(ms.load(tmp_path / "d.mat"), frame, [*"012345"])


@pytest.mark.parametrize("name", [*WRITERS, "d.svm"])
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, name):
    WRITERS.get(name, lambda *a: write_svm(*a, 1))(random_rows(0), path := tmp_path / name)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=25):
        path.write_bytes(whole[:place] + rng.choice([b"", b'"', b",x"]) + whole[place + 9 :])
        try:
            ms.load(path)
        except ValueError as error:
            refused += str(error).startswith(f"Cannot read {path}")
    assert refused > 5


def test_several_label_columns_are_events(read):
    data = read(
        "video,fall,fight,f\na,1,1,0.5\na,1,1,0.7\nb,0,yes,1.5\n", label_column="fall,fight"
    )
    assert (data.feature_names, data.summary()["positives"]) == (("f",), {"fall": 1, "fight": 2})


def test_labels_in_a_workbook_keep_numbers_and_text_apart(read, tmp_path):
    workbook(pd.DataFrame({"video": ["007", "7"], "label": [1, 0]}), tmp_path / "l.xlsx")
    assert read("video,f\n7,0.5\n007,1.5\n", tmp_path / "l.xlsx").labels.tolist() == [[0], [1]]


@pytest.mark.parametrize(("last", "dim", "events"), [("{0,1}", 1, 1), ("numeric", 2, 0)])
def test_a_flat_arff_may_have_a_numeric_bag_and_no_class(tmp_path, last, dim, events):
    head = f"@attribute obj numeric\n@attribute f real\n@attribute y {last}\n@data\n"
    (tmp_path / "d.arff").write_text(head + "5,0.5,1\n6,0.25,0\n7,0.1,0\n")
    data = ms.load(tmp_path / "d.arff")
    assert (data.ids, data.bags.dim, len(data.events)) == (("5", "6", "7"), dim, events)
